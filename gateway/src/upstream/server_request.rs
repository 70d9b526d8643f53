//! A server's request to a client, which is always answered.

use std::sync::Arc;

use wicket_decision::Chain;
use wicket_host::Call;
use wicket_protocol::{Object, Request, Response, RpcError};

use super::roots::Inquiry;
use super::transport::Transport;

/// A request from a server to a client. Dropping it answers with an error, so that no server waits for ever.
pub struct ServerRequest {
    pub request: Request,
    pub(super) transport: Option<Transport>,
    /// Present if it asks for roots.
    pub(super) inquiry: Option<Inquiry>,
}

impl ServerRequest {
    pub fn answer(mut self, response: Response) {
        if let Some(inquiry) = &mut self.inquiry {
            inquiry.note_answer(&response);
        }
        self.send(response);
    }

    /// As the result hooks leave it. If one withholds it, the server is told so.
    pub async fn reviewed(mut self, chain: &Chain, call: &Arc<Call>) -> Option<Self> {
        const KEY: &str = "request";
        if !self.needs_review(chain) {
            return Some(self);
        }
        let question = Object::default().with("method", self.request.method());
        let question = question.with("params", self.request.params.clone());
        match chain.review_questions(call, Object::default().with(KEY, question)).await {
            Ok(left) => {
                self.request.params = left.object(KEY)?.object("params").unwrap_or_default();
                Some(self)
            }
            Err(denial) => {
                self.answer(denial.to_error().into());
                None
            }
        }
    }

    pub(super) fn needs_review(&self, chain: &Chain) -> bool {
        self.request.method() != "roots/list" && chain.reviews_questions()
    }

    /// For a request that the server has cancelled, and wants no answer to.
    pub fn withdraw(mut self) {
        self.transport = None;
    }

    pub(super) fn send(&mut self, response: Response) {
        if let Some(transport) = self.transport.take() {
            transport.post_holding(response.encode(self.request.id()), self.inquiry.take());
        }
    }
}

impl Drop for ServerRequest {
    fn drop(&mut self) {
        if self.transport.is_some() {
            self.send(
                RpcError::internal("The gateway has no client that can answer this request").into(),
            );
        }
    }
}

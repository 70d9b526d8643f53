//! The resources whose changes one client follows.

use crate::call::state::CallResult;
use std::collections::HashMap;
use std::sync::Arc;
use wicket_decision::Evaluator;
use wicket_decision::Purpose;

use parking_lot::Mutex;
use wicket_host::Kind;
use wicket_protocol::{Json, Listing, Notification, Request, Response, RpcError};

use super::Client;
use crate::call;
use crate::call::target::name_in;
use crate::runtime::{Context, Generation};
use crate::upstream::Source;
use crate::upstream::Subscription;

/// By URI. Each link bounds how many there can be.
#[derive(Default)]
pub struct ResourceSubscriptions(Mutex<HashMap<Arc<str>, Subscription>>);

impl ResourceSubscriptions {
    /// A `resources/subscribe` is judged like a read.
    pub async fn add(&self, context: &Context, request: Request) -> Result<Response, RpcError> {
        let request = request.to_keep()?;
        let CallResult { response, subscription } = call::answer(context, &request).await;
        if let Some((uri, subscription)) = request.params.text("uri").zip(subscription) {
            self.0.lock().insert((*uri).into(), *subscription);
        }
        Ok(response)
    }

    pub async fn remove(&self, request: Request) -> Result<Response, RpcError> {
        let subscription = self.0.lock().remove(&*name_in(&request.params, "uri")?);
        if let Some(subscription) = subscription {
            subscription.end().await;
        }
        Ok(Response::success(Json::EMPTY_OBJECT))
    }

    /// For a client that has unsubscribed at another gateway.
    pub fn forget(&self, uri: &str) {
        self.0.lock().remove(uri);
    }

    /// Whether an update is about one of them, or about a part of one.
    pub fn cover(&self, source: &Source, update: &Notification) -> bool {
        let updated = update.params.text("uri").unwrap_or_default();
        self.0.lock().iter().any(|(uri, subscription)| {
            let is_within = |rest: &str| {
                rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?'])
            };
            subscription.link().server.name == source.server
                && updated.strip_prefix(&**uri).is_some_and(is_within)
        })
    }

    /// After a reload, ends those that would no longer be allowed or whose server is gone. True if any ended.
    pub async fn judge_again(&self, client: &Client, generation: &Generation) -> bool {
        let held: Vec<_> =
            self.0.lock().iter().map(|(uri, it)| (uri.clone(), it.link().clone())).collect();
        let mut any_ended = false;
        for (uri, link) in held {
            if let Some(backend) = generation
                .server(&link.server.name)
                .filter(|it| Arc::ptr_eq(&it.server, &link.server))
            {
                let entry =
                    link.last_fetched(Listing::Resources).and_then(|list| list.find(&uri).cloned());
                let call = client.call(backend, Kind::Resource, &uri, entry.as_deref());
                let enforced =
                    Evaluator::new(backend.chain().without_shadows(), generation.limits.depth);
                let evaluation = enforced.evaluate(call, Ok(None), Purpose::Use).await;
                if evaluation.outcome().is_ok() && !evaluation.needs_approval() {
                    continue;
                }
            }
            self.0.lock().remove(&uri);
            any_ended = true;
        }
        any_ended
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

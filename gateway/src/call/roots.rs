//! Gets a client's roots, for a session-based server that asks for them outside any call.

use std::time::Duration;

use wicket_protocol::{Json, Object, Request, Response, RpcError, bridge};

use crate::runtime::Context;
use crate::upstream::{Link, MAX_ROOTS_BYTES};

/// The key under which the gateway asks a stateless client.
const KEY: &str = "wicket/roots";

/// How long a call waits for a session's client to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Whether `request` is a stateless client's, and can be answered with [`question`].
pub(super) fn can_be_asked(context: &Context, request: &Request) -> bool {
    context.client.session.is_none()
        && matches!(request.method(), "tools/call" | "resources/read" | "prompts/get")
        && context.client.requester.has_roots()
}

/// Nothing tells one stateless client from another, or says that its roots have changed, so each call is asked.
pub(super) fn question() -> Response {
    let request = bridge::input_request_for_stateless("roots/list", Object::default());
    bridge::input_required(Object::default().with(KEY, request))
}

/// Takes the answer to [`question`] out of `request`.
pub(super) fn take_answer(request: &mut Request) -> Result<Option<Json>, RpcError> {
    let Some(mut answers) = request.params.object("inputResponses") else { return Ok(None) };
    let Some(answer) = answers.remove(KEY) else { return Ok(None) };
    if answers.is_empty() {
        request.params.remove("inputResponses");
    } else {
        request.params.set("inputResponses", answers);
    }
    let is_list = answer.object().is_ok_and(|it| it.get("roots").is_some_and(is_array));
    if !is_list || answer.as_str().len() > MAX_ROOTS_BYTES {
        return Err(RpcError::invalid_params(format!(
            "The answer to {KEY} must have a list `roots`, of up to {MAX_ROOTS_BYTES} bytes"
        )));
    }
    Ok(Some(answer))
}

fn is_array(value: &Json) -> bool {
    value.elements().is_ok()
}

/// Waits for a session's client to answer the server. One with no standing stream is asked on the call's.
pub(super) async fn await_answer(context: &Context, link: &Link) {
    let session = context.client.session.as_ref().filter(|_| context.stream().is_some());
    let asking = async {
        // The question may not have reached the session yet, and its stream may close.
        loop {
            let open = session
                .filter(|session| !session.has_stream())
                .and_then(|session| session.questions.lock().about_roots(&link.server.name));
            match open {
                Some(question) => break context.send(question).await,
                None => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = link.until_roots_are_answered() => {}
        () = asking => {}
    }
}

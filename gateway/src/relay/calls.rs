//! Requests that use a tool, a resource or a prompt, and so go through the door.

use std::sync::Arc;

use bytestring::ByteString;

use super::context::Context;
use super::generation::Guarded;
use crate::decision::{Denial, Passage, Purpose};
use crate::plugin::Kind;
use crate::protocol::{Json, Listing, Object, Request, Response, RpcError};
use crate::upstream::{Cleared, Entry, Link};

/// Names are copied into plugins and tables. This leaves room for a `data:` URI.
const MAX_NAME_BYTES: usize = 64 << 10;

/// What a request uses.
struct Subject {
    kind: Kind,
    name: ByteString,
    arguments: Json,
    purpose: Purpose,
}

impl Subject {
    fn of(request: &Request) -> Result<Self, RpcError> {
        let params = &request.params;
        let (kind, name, arguments) = match request.method() {
            "tools/call" => (Kind::Tool, name_in(params, "name")?, arguments_in(params)?),
            "prompts/get" => (Kind::Prompt, name_in(params, "name")?, arguments_in(params)?),
            "completion/complete" => return Self::of_completion(params),
            _ => (Kind::Resource, name_in(params, "uri")?, Json::EMPTY_OBJECT),
        };
        Ok(Self { kind, name, arguments, purpose: Purpose::Use })
    }

    fn of_completion(params: &Object) -> Result<Self, RpcError> {
        params.refuse_other_cases(&["context", "argument"])?;
        let part = |key, read: &[&str]| {
            let part = params.object(key).unwrap_or_default();
            part.refuse_other_cases(read).map(|()| part)
        };
        let reference = part("ref", &["type", "name", "uri"])?;
        let (kind, key) = match reference.text("type").as_deref() {
            Some("ref/prompt") if !reference.has("uri") => (Kind::Prompt, "name"),
            Some("ref/resource") if !reference.has("name") => (Kind::Resource, "uri"),
            _ => {
                return Err(RpcError::invalid_params(
                    "ref must name either a prompt or a resource",
                ));
            }
        };
        let mut arguments = arguments_in(&part("context", &["arguments"])?)?.object()?;
        let typed = part("argument", &["name", "value"])?;
        if let (Some(name), Some(value)) = (typed.text("name"), typed.get("value")) {
            arguments.set(&name, value.clone());
        }
        Ok(Self {
            kind,
            name: name_in(&reference, key)?,
            arguments: arguments.into(),
            purpose: Purpose::Complete,
        })
    }

    fn listing(&self) -> Listing {
        match (self.kind, self.purpose) {
            (Kind::Tool, _) => Listing::Tools,
            (Kind::Prompt, _) => Listing::Prompts,
            (Kind::Resource, Purpose::Use) => Listing::Resources,
            (Kind::Resource, Purpose::Complete) => Listing::Templates,
        }
    }
}

fn name_in(params: &Object, key: &str) -> Result<ByteString, RpcError> {
    // A server written in C would stop reading the name at a NUL.
    params.text(key).filter(|name| name.len() <= MAX_NAME_BYTES && !name.contains('\0')).ok_or_else(
        || {
            RpcError::invalid_params(format!(
                "{key} must be a string of up to {MAX_NAME_BYTES} bytes, without NUL"
            ))
        },
    )
}

fn arguments_in(params: &Object) -> Result<Json, RpcError> {
    match params.get("arguments").filter(|arguments| !arguments.is_null()) {
        Some(arguments) if arguments.is_object() => Ok(arguments.clone()),
        Some(_) => Err(RpcError::invalid_params("arguments must be an object")),
        None => Ok(Json::EMPTY_OBJECT),
    }
}

async fn admit(
    context: &Context,
    (guarded, link): (&Guarded, &Arc<Link>),
    subject: Subject,
    mut request: Request,
) -> Result<Result<(Cleared, Passage), Denial>, RpcError> {
    let listed = if guarded.door.chain.guards(subject.kind) {
        let list = link
            .known(subject.listing(), |list| list.find(&subject.name).is_some(), guarded.timeout)
            .await;
        list.map(|list| list.find(&subject.name).cloned())
    } else {
        Ok(None)
    };
    let entry = listed.clone().unwrap_or_default();
    let session = &context.session;
    let mut call =
        session.caller.call(Some(session), guarded, subject.kind, &subject.name, entry.as_deref());
    call.arguments = subject.arguments.into_source();
    if let Err(error) = listed {
        return Box::pin(guarded.door.turn_away(call)).await.map(Err).ok_or(error);
    }
    // The capability is withheld, so the server answers the call itself and result hooks see it.
    request.params.remove("task");
    Ok(guarded.door.admit(request, call, entry.as_deref().map(Entry::tool), subject.purpose).await)
}

pub(super) async fn call(context: &Context, request: Request) -> Result<Response, RpcError> {
    let guarded = context.server();
    let link = context.link(guarded);
    let method = request.method().to_owned();
    Ok(match admit(context, (guarded, &link), Subject::of(&request)?, request).await? {
        Ok((cleared, mut passage)) => {
            let reply = context.forward(guarded, link, cleared, || passage.note_running()).await;
            passage.conclude(&method, reply).await
        }
        Err(denial) => denial.to_response(&method),
    })
}

pub(super) async fn subscribe(context: &Context, request: Request) -> Result<Response, RpcError> {
    let guarded = context.server();
    let link = context.link(guarded);
    let request = request.to_keep()?;
    let subject = Subject::of(&request)?;
    let key = format!("subscription {}", subject.name);
    let (cleared, passage) =
        admit(context, (guarded, &link), subject, request).await?.map_err(|it| it.to_error())?;
    let reply = context.forward(guarded, link.clone(), cleared.clone(), || {}).await;
    let response = passage.conclude("resources/subscribe", reply).await;
    if response.result().is_some() {
        link.remember(&key, cleared)?;
    }
    Ok(response)
}

pub(super) async fn unsubscribe(context: &Context, request: Request) -> Result<Response, RpcError> {
    let guarded = context.server();
    let link = context.link(guarded);
    link.forget(&format!("subscription {}", name_in(&request.params, "uri")?));
    let reply = context.forward(guarded, link, Cleared::harmless(request)?, || {}).await;
    reply.map_err(|failure| failure.to_error(&guarded.server.name))
}

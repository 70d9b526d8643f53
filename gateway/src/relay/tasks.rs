//! Calls that go on after their response. Only their owner can reach them, and result hooks see their results.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream;

use super::Generation;
use super::calls::Admitted;
use super::context::Context;
use super::generation::Guarded;
use super::held::Held;
use super::routing::SEPARATOR;
use super::subject::name_in;
use crate::plugin::Call;
use crate::protocol::{Json, Object, Request, Response, RpcError, meta};
use crate::upstream::{Cleared, Hold, Link, Peer};

/// How long after its creation a task can be asked about, if the server still has it.
const MAX_LIFETIME: Duration = Duration::from_secs(7 * 86_400);

/// Tasks asked about at once for one `tasks/list`.
const LIST_CONCURRENCY: usize = 16;

#[derive(Clone)]
pub(super) struct Task {
    /// The server's id for it.
    pub id: Arc<str>,
    pub link: Weak<Link>,
    call: Arc<Call>,
    /// The process or session that has it, after which its id may be given to another's task.
    /// A stateless HTTP server has neither.
    peer: Option<Weak<Peer>>,
    _hold: Hold,
}

/// By the id that the owner knows: the server's own, unless another server has used that already.
#[derive(Default)]
pub(super) struct Tasks(pub Held<Task>);

impl Tasks {
    pub fn get(&self, party: &str, id: &str) -> Option<Task> {
        self.0.get(party, id).filter(|task| {
            let now = || task.link.upgrade()?.connected();
            task.peer
                .as_ref()
                .is_none_or(|peer| now().is_some_and(|now| Arc::as_ptr(&now) == peer.as_ptr()))
        })
    }

    pub fn public_id(&self, party: &str, server: &str, id: &str) -> Option<String> {
        let is_it = |key: &String| {
            self.get(party, key).is_some_and(|it| *it.call.server == *server && *it.id == *id)
        };
        [id.to_owned(), [server, SEPARATOR, id].concat()].into_iter().find(is_it)
    }

    /// Puts the owner's id for the server's wherever `fields` name a task. False if it is not theirs.
    pub fn publish(&self, party: &str, server: &str, fields: &mut Object) -> bool {
        let mut is_theirs = false;
        let mut rename = |holder: &mut Object| {
            let id = holder.text("taskId")?;
            let public = self.public_id(party, server, &id)?;
            is_theirs = true;
            (*public != *id).then(|| holder.set("taskId", public.as_str()))
        };
        rename(fields);
        if let Some(mut task) = fields.object("task")
            && rename(&mut task).is_some()
        {
            fields.set("task", task);
        }
        if let Some(mut related) =
            fields.object("_meta").and_then(|it| it.object(meta::RELATED_TASK))
            && rename(&mut related).is_some()
        {
            fields.edit("_meta", |it| it.set(meta::RELATED_TASK, related));
        }
        is_theirs
    }
}

impl Task {
    pub fn server<'a>(&self, generation: &'a Generation) -> Option<&'a Guarded> {
        generation.server(&self.call.server)
    }

    /// Runs the result hooks on the `result` or `error` that a stateless task carries once it has ended.
    pub async fn review(&self, on: &Guarded, fields: &mut Object) {
        if on.door.chain.reviews(self.call.kind) {
            fields.remove("statusMessage");
            if fields.has("task") {
                fields.edit("task", |task| drop(task.remove("statusMessage")));
            }
        }
        let mut outcome = Object::default();
        for key in ["result", "error"] {
            if let Some(value) =
                fields.get(key).filter(|_| on.door.chain.reviews(self.call.kind)).cloned()
            {
                outcome.set(key, value);
                fields.remove(key);
            }
        }
        if !outcome.has("result") && !outcome.has("error") {
            return;
        }
        let unreadable = || RpcError::internal("The task's outcome cannot be read").into();
        let reviewed = self
            .review_response(on, Response::from_outcome(&outcome).unwrap_or_else(unreadable))
            .await;
        for (key, value) in reviewed.outcome().object().unwrap_or_default().iter() {
            fields.set(key, value.clone());
            fields.set("status", if key == "result" { "completed" } else { "failed" });
        }
    }

    async fn review_response(&self, on: &Guarded, response: Response) -> Response {
        on.door
            .chain
            .review(&self.call, response, &mut Vec::new())
            .await
            .unwrap_or_else(|denial| denial.to_response("tools/call"))
    }
}

/// An hour longer than the server says that it keeps the task, since it may extend that.
fn lifetime(created: &Object) -> Duration {
    let ttl = created.get("ttlMs").cloned().or_else(|| created.object("task")?.get("ttl").cloned());
    let given = ttl.and_then(|ttl| ttl.read()).map(Duration::from_millis);
    given
        .map_or(MAX_LIFETIME, |ttl| ttl.saturating_add(Duration::from_secs(3600)).min(MAX_LIFETIME))
}

/// A quick look that spares nearly every response a closer one.
pub(super) fn may_be_created_by(response: &Response) -> bool {
    response.result().is_some_and(|result| result.as_str().contains("\"taskId\""))
}

/// Ends a call whose response may have created a task.
pub(super) async fn adopt(
    context: &Context,
    call: Admitted<'_>,
    method: &str,
    response: Response,
) -> Response {
    let mut result = response.open().unwrap_or_default();
    let id = match &context.client.session {
        Some(_) if call.request.request().params.has("task") => {
            result.object("task").and_then(|it| it.text("taskId"))
        }
        None if result.text("resultType").as_deref() == Some("task") => result.text("taskId"),
        _ => None,
    };
    let Some(id) = id else { return call.passage.conclude(method, Ok(response)).await };
    let (tasks, party, server) =
        (&context.gateway.tasks, &context.client.origin.party, &call.guarded.server.name);
    let link = &call.lane.link;
    let is_lasting = !link.server.is_process() && context.client.session.is_none();
    let peer =
        (!is_lasting).then(|| link.connected().as_ref().map_or_else(Weak::new, Arc::downgrade));
    let task = Task {
        id: (*id).into(),
        link: Arc::downgrade(link),
        call: call.passage.call().detached(),
        peer,
        _hold: link.hold(),
    };
    let is_taken = tasks.get(party, &id).is_some_and(|other| other.call.server != *server);
    let key = if is_taken { [server, SEPARATOR, &id].concat().into() } else { task.id.clone() };
    tasks.0.put(party, key, task.clone(), task.call.arguments.len() + id.len(), lifetime(&result));
    tasks.publish(party, server, &mut result);
    task.review(call.guarded, &mut result).await;
    if result.has("content") || result.has("structuredContent") {
        return call.passage.conclude(method, Ok(response.with_result(result))).await;
    }
    call.passage.conclude_unreviewed(Ok(response.with_result(result))).await
}

/// `tasks/get`, `tasks/result`, `tasks/update` and `tasks/cancel`.
pub(super) async fn relay(context: &Context, mut request: Request) -> Result<Response, RpcError> {
    let (tasks, party) = (&context.gateway.tasks, &context.client.origin.party);
    let id = name_in(&request.params, "taskId")?;
    // Another owner's task gets the same answer as none.
    let hint = context.gateway.sticky_hint();
    let unknown = || RpcError::invalid_params(format!("Unknown task: {id:.200}{hint}"));
    let task = tasks.get(party, &id).ok_or_else(unknown)?;
    let guarded = context
        .servers()
        .iter()
        .find(|it| it.server.name == task.call.server)
        .ok_or_else(unknown)?;
    let link = task.link.upgrade().unwrap_or_else(|| context.client.link(guarded));
    if *task.id != *id {
        request.params.set("taskId", &*task.id);
    }
    let is_the_result = request.method() == "tasks/result";
    let mut response = context
        .forward(guarded, &link, Cleared::harmless(request)?)
        .await
        .map_err(|it| guarded.error(it))?;
    if is_the_result {
        response = task.review_response(guarded, response).await;
    }
    if response.result().is_none() {
        return Ok(response);
    }
    let mut result = response.open()?;
    tasks.publish(party, &guarded.server.name, &mut result);
    if !is_the_result {
        task.review(guarded, &mut result).await;
    }
    Ok(response.with_result(result))
}

/// Asks about each of the owner's tasks, since a server's own list may hold those of others.
pub(super) async fn list(context: &Context) -> Result<Response, RpcError> {
    let get = |id: Arc<str>| {
        relay(context, Request::new("tasks/get", Object::default().with("taskId", &*id)))
    };
    let asking: Vec<_> =
        context.gateway.tasks.0.keys(&context.client.origin.party).into_iter().map(get).collect();
    let answers: Vec<_> = stream::iter(asking).buffered(LIST_CONCURRENCY).collect().await;
    let known = answers.into_iter().filter_map(|answer| answer.ok()?.result().cloned());
    Ok(Response::success(Object::default().with("tasks", Json::array(known))))
}

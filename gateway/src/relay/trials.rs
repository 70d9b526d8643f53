//! What an operator can have the gateway try: a server's list, and a call that is not made.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::LOCAL;
use super::generation::Guarded;
use super::subject::Subject;
use super::{Caller, Gateway, Generation, Refused};
use crate::decision::{Prospect, Trial};
use crate::plugin::{Call, Category};
use crate::protocol::{Json, Listing, Object, Request, code, strict};
use crate::scan::{self, Secrets};
use crate::store::StoreError;
use crate::upstream::{Entry, Failure, Link, List};

/// As long as a real call is judged by one list.
const MAX_LIST_AGE: Duration = Duration::from_secs(300);

/// Arguments lie this deep in a message.
const ARGUMENTS_DEPTH: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("there is no server named {0:?}")]
    UnknownServer(String),
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    Grant(#[from] Refused),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Gateway {
    /// Judges a tool call as it would be for a client without a session. The server may be asked
    /// for its list, and for nothing else.
    pub async fn try_call(
        &self,
        grant: Option<&str>,
        server: &str,
        tool: &str,
        arguments: Json,
    ) -> Result<Trial, TrialError> {
        let whole = self.current();
        let any = whole.server(server).ok_or_else(|| TrialError::UnknownServer(server.into()))?;
        strict::check(&arguments, whole.limits.depth.saturating_sub(ARGUMENTS_DEPTH)).map_err(
            |error| TrialError::Malformed(format!("the arguments are refused: {error}")),
        )?;
        let params = Object::default().with("name", tool).with("arguments", arguments);
        let Subject { kind, arguments, .. } = Subject::of(&Request::new("tools/call", params))
            .map_err(|error| TrialError::Malformed(error.message))?;
        let caller = match grant.filter(|name| *name != LOCAL) {
            Some(name) => {
                self.roster.catch_up().await?;
                self.caller_named(name).await?
            }
            None => Caller::local(),
        };
        let call = |entry: Option<&Entry>| Call {
            arguments: arguments.clone().into_source(),
            ..caller.call(any, kind, tool, entry)
        };
        let view = whole.seen_by(&caller);
        let Some(guarded) = view.server(server) else {
            let mut trial = Trial::of(&call(None));
            let message = format!("The grant {} does not reach this server.", caller.grant);
            trial.end(Prospect::Denied, message);
            return Ok(trial);
        };
        let known = guarded.server.health.tools_within(MAX_LIST_AGE);
        let listed = match known.filter(|list| list.find(tool).is_some()) {
            Some(list) => Ok(list),
            None => guarded.check().await,
        };
        match &listed {
            Ok(list) => {
                let entry = list.find(tool).map(Arc::as_ref);
                let call = Call { catalog: Some(list.family.clone()), ..call(entry) };
                Ok(guarded.door.try_out(call, entry.map(|entry| entry.tool())).await?)
            }
            // The door turns such a call away, with a denial if even a harmless tool gets one.
            Err(failure) => {
                let harmless = Call { category: Category::Read, ..call(None) };
                let mut trial = guarded.door.try_out(harmless, None).await?;
                if !matches!(trial.outcome, Prospect::Denied | Prospect::Hidden) {
                    let message = failure.to_error(server).message;
                    let secrets = Secrets::of(&guarded.server.config, "");
                    trial.end(Prospect::Failed, secrets.mask(&message));
                }
                Ok(trial)
            }
        }
    }
}

impl Generation {
    /// Lists the server's tools now. Its health tells how that went.
    pub async fn check(&self, server: &str) {
        if let Some(guarded) = self.server(server) {
            let _ = guarded.check().await;
        }
    }
}

impl Guarded {
    /// One at a time, since each may start a process. Those that wait share the outcome.
    async fn check(&self) -> Result<Arc<List>, Failure> {
        // A wrapped command runs once, for its client.
        if self.server.is_in_foreground() {
            let unlisted = || Failure::Unreachable("its client has not used it yet".into());
            return self.server.health.tools().ok_or_else(unlisted);
        }
        let asked = Instant::now();
        let mut last = self.pool.last_check.lock().await;
        if let Some((_, outcome)) = last.as_ref().filter(|(ended, _)| *ended > asked) {
            return outcome.clone();
        }
        let outcome = self.list_tools().await;
        if let Err(failure) = &outcome {
            self.server.health.note_failure(failure);
        }
        last.insert((Instant::now(), outcome)).1.clone()
    }

    async fn list_tools(&self) -> Result<Arc<List>, Failure> {
        let greeting = scan::greeting();
        let link = if self.server.is_shared() {
            self.pool.link(&Caller::local(), &greeting.client)
        } else {
            Link::new(self.server.clone(), greeting, false)
        };
        let request = Request::new(Listing::Tools.method(), Object::default());
        let (response, list) = link.list(Listing::Tools, request, self.timeout).await?;
        match response.error().filter(|error| error.code != code::METHOD_NOT_FOUND) {
            Some(error) => Err(Failure::Unreadable(format!("tools/list failed: {error}"))),
            None => Ok(list),
        }
    }
}

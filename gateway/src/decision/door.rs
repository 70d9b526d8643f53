//! The one way by which a call reaches a server.

use std::sync::Arc;
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::chain::Claim;
use super::{Chain, Denial};
use crate::plugin::{Call, Category, Kind};
use crate::protocol::{Ambiguity, Json, Object, Request, Response, Tool, code};
use crate::store::{Admission, AuditRow, Outcome, Receipt, Store, StoreError};
use crate::upstream::{Cleared, Failure};

pub struct Door {
    pub chain: Chain,
    store: Store,
    max_depth: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Use,
    /// Completing an argument obeys the rules for using the thing, but takes none of its quota.
    Complete,
}

impl Door {
    pub fn new(chain: Chain, store: Store, max_depth: usize) -> Arc<Self> {
        Arc::new(Self { chain, store, max_depth })
    }

    /// Judges a call, takes its quota and records it. `request` is `call` as it will be sent.
    pub async fn admit(
        self: &Arc<Self>,
        mut request: Request,
        call: Call,
        tool: Option<&Tool>,
        purpose: Purpose,
    ) -> Result<(Cleared, Passage), Denial> {
        let given = call.arguments.clone();
        let mut call = Arc::new(call);
        let verdict = self.chain.judge(&mut call, self.max_depth).await;
        let arguments = Object::parse(call.arguments.clone().into_bytes());
        let row = audit_row(&call, arguments.as_ref().ok());
        let judged = verdict.and_then(|claims| {
            let checked = arguments.map_err(Ambiguity::from).and_then(|arguments| {
                tool.map_or(Ok(()), |tool| tool.parameters.check(&arguments)).map(|()| arguments)
            });
            let arguments = checked.map_err(|ambiguity| {
                Denial::by_the_gateway(
                    Outcome::Denied,
                    "ambiguous-arguments",
                    ambiguity.to_string(),
                )
            })?;
            if purpose == Purpose::Complete {
                return Ok(Vec::new());
            }
            if call.kind != Kind::Resource && call.arguments != given {
                request.params.set("arguments", Json::from(arguments));
            }
            Ok(claims)
        });
        let receipt = match judged {
            Ok(claims) => self.take_quota(row, claims).await,
            Err(denial) => Err(self.record(row, denial).await),
        };
        let receipt = receipt.inspect_err(|denial| {
            let (server, outcome) = (&*call.server, denial.outcome.as_str());
            tracing::info!(server, name = ?format!("{:.200}", call.name), rule = ?denial.cause.rule, "call {outcome}");
        })?;
        #[allow(clippy::disallowed_methods)]
        let cleared = Cleared::by_the_door(request);
        Ok((
            cleared,
            Passage {
                door: self.clone(),
                call,
                receipt: Some(receipt),
                started: Instant::now(),
                has_run: false,
            },
        ))
    }

    /// Records a call that cannot be sent, because its server cannot say what it would do.
    /// Gives the denial if the plugins would refuse even the most harmless tool of that name.
    pub async fn turn_away(&self, call: Call) -> Option<Denial> {
        let row =
            audit_row(&call, Object::parse(call.arguments.clone().into_bytes()).ok().as_ref());
        let mut harmless = Arc::new(Call { category: Category::Read, ..call });
        match self.chain.judge(&mut harmless, self.max_depth).await {
            Err(denial) => Some(self.record(row, denial).await),
            Ok(_) => {
                self.record(row, Denial::by_the_gateway(Outcome::Failed, "server", String::new()))
                    .await;
                None
            }
        }
    }

    async fn record(&self, mut row: AuditRow, denial: Denial) -> Denial {
        (row.outcome, row.cause) = (denial.outcome, Some(denial.cause.clone()));
        self.store.record(row).await.map_or_else(unrecorded, |()| denial)
    }

    async fn take_quota(&self, row: AuditRow, claims: Vec<Claim>) -> Result<Receipt, Denial> {
        let (charges, mut reasons): (Vec<_>, Vec<_>) = claims
            .into_iter()
            .map(|Claim { charge, cause, message }| ((charge, cause.clone()), (cause, message)))
            .unzip();
        match self.store.admit(row, charges).await.map_err(unrecorded)? {
            Admission::Admitted(receipt) => Ok(receipt),
            Admission::Limited { charge, retry_after } => {
                let (cause, message) = reasons.swap_remove(charge);
                Err(Denial::limited(cause, message, retry_after))
            }
        }
    }
}

fn unrecorded(error: StoreError) -> Denial {
    tracing::error!("a call could not be recorded: {error}");
    Denial::by_the_gateway(
        Outcome::Failed,
        "store",
        format!("The call could not be recorded: {error}"),
    )
}

fn audit_row(call: &Call, arguments: Option<&Object>) -> AuditRow {
    AuditRow {
        time: call.time,
        call: call.id.clone(),
        grant: call.grant.clone(),
        session: call.session.clone(),
        server: call.server.clone(),
        kind: match call.kind {
            Kind::Tool => "tool",
            Kind::Resource => "resource",
            Kind::Prompt => "prompt",
        },
        name: call.name.clone(),
        category: match call.category {
            Category::Read => "read",
            Category::Write => "write",
            Category::Execute => "execute",
            Category::Destructive => "destructive",
            Category::Financial => "financial",
        },
        argument_names: arguments
            .into_iter()
            .flat_map(Object::iter)
            .map(|(name, _)| name.into())
            .collect(),
        arguments_digest: Sha256::digest(call.arguments.as_bytes()).into(),
        outcome: Outcome::Allowed,
        cause: None,
    }
}

/// An admitted call on its way. If it is dropped it counts as cancelled, and keeps its quota.
pub struct Passage {
    door: Arc<Door>,
    call: Arc<Call>,
    receipt: Option<Receipt>,
    started: Instant,
    has_run: bool,
}

impl Passage {
    /// The server has shown that it is at work on the call, so no later error earns a refund.
    pub fn note_running(&mut self) {
        self.has_run = true;
    }

    /// Runs the result hooks, settles the call, and gives what the client is to get.
    pub async fn conclude(mut self, method: &str, reply: Result<Response, Failure>) -> Response {
        let (response, result, did_not_run) = match reply {
            Ok(response) => {
                let error = response.error().map(|error| error.code);
                let refused = matches!(
                    error,
                    Some(code::INVALID_REQUEST | code::METHOD_NOT_FOUND | code::INVALID_PARAMS)
                );
                match self.door.chain.review(&self.call, response).await {
                    Ok(response) => {
                        (response, if error.is_some() { "error" } else { "ok" }, refused)
                    }
                    Err(denial) => (denial.to_response(method), "withheld", refused),
                }
            }
            Err(failure) => {
                let result = match failure {
                    _ if failure.never_left() => "unsent",
                    Failure::TimedOut(_) => "timeout",
                    _ => "lost",
                };
                (failure.to_error(&self.call.server).into(), result, failure.never_left())
            }
        };
        if let Some(receipt) = self.receipt.take_if(|_| did_not_run && !self.has_run)
            && let Err(error) =
                self.door.store.refund(receipt, result, self.started.elapsed()).await
        {
            tracing::error!("quota could not be refunded: {error}");
        }
        self.settle(result);
        response
    }

    fn settle(&mut self, result: &'static str) {
        if let Some(receipt) = self.receipt.take() {
            self.door.store.settle(receipt, result, self.started.elapsed());
        }
    }
}

impl Drop for Passage {
    fn drop(&mut self) {
        self.settle("cancelled");
    }
}

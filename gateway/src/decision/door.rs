//! The one way by which a call reaches a server.

use std::sync::Arc;

use super::chain::Claim;
use super::record::audit_row;
use super::{Chain, Denial, Passage};
use crate::config::audit::AuditConfig;
use crate::plugin::{Call, Category, Kind};
use crate::protocol::{Ambiguity, Object, Request, Tool};
use crate::store::{Admission, AuditRow, Outcome, Receipt, Store, StoreError};
use crate::upstream::Cleared;

#[derive(Clone)]
pub struct Door {
    pub chain: Chain,
    /// Methods that the gateway does not know and the operator lets through.
    allow_methods: Vec<String>,
    pub(super) store: Store,
    max_depth: usize,
    audit: AuditConfig,
    logs_denials: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Use,
    /// Completing an argument obeys the rules for using the thing, but takes none of its quota.
    Complete,
}

/// A call to which no plugin objects.
struct Judged {
    request: Request,
    call: Arc<Call>,
    row: AuditRow,
    claims: Vec<Claim>,
}

#[allow(clippy::disallowed_methods)]
fn clear(request: Request) -> Cleared {
    Cleared::by_the_door(request)
}

impl Door {
    pub fn new(
        chain: Chain,
        allow_methods: Vec<String>,
        store: Store,
        max_depth: usize,
        audit: AuditConfig,
    ) -> Arc<Self> {
        Arc::new(Self { chain, allow_methods, store, max_depth, audit, logs_denials: true })
    }

    pub fn with_chain(&self, chain: Chain) -> Arc<Self> {
        Arc::new(Self { chain, ..self.clone() })
    }

    /// A door with no server behind it, whose user reports the denials itself.
    pub fn for_trials(chain: Chain, store: Store, max_depth: usize) -> Arc<Self> {
        Arc::new(Self {
            chain,
            allow_methods: Vec::new(),
            store,
            max_depth,
            audit: AuditConfig::default(),
            logs_denials: false,
        })
    }

    /// Judges a call, takes its quota and records it. `request` is `call` as it will be sent.
    pub async fn admit(
        self: &Arc<Self>,
        request: Request,
        call: Call,
        tool: Option<&Tool>,
        purpose: Purpose,
    ) -> Result<(Cleared, Passage), Denial> {
        let Judged { request, call, row, claims } =
            self.judge(request, call, tool, purpose).await?;
        let receipt =
            self.take_quota(row, claims).await.inspect_err(|denial| self.log(&call, denial))?;
        Ok((clear(request), Passage::new(self.clone(), call, receipt)))
    }

    /// Judges a further round of a call by today's rules. Its quota was taken in the first.
    pub async fn readmit(
        self: &Arc<Self>,
        passage: Passage,
        request: Request,
        call: Call,
        tool: Option<&Tool>,
    ) -> Result<(Cleared, Passage), Denial> {
        let first = passage.call();
        if (&first.server, &first.name) != (&call.server, &call.name) {
            let message = "The call now leads to another server. Start it again.".into();
            let denial = Denial::by_the_gateway(Outcome::Denied, "moved", message);
            return Err(self.record(audit_row(&call, None, &self.audit), denial).await);
        }
        let call = Call { id: first.id.clone(), ..call };
        let Judged { request, call, .. } = self.judge(request, call, tool, Purpose::Use).await?;
        Ok((clear(request), passage.continued(self.clone(), call)))
    }

    pub fn allows_method(&self, method: &str) -> bool {
        self.allow_methods.iter().any(|allowed| allowed == method)
    }

    /// Records a request that plugins cannot be asked about, and lets it through if the operator said so.
    pub async fn admit_method(
        self: &Arc<Self>,
        request: Request,
        call: Call,
    ) -> Result<(Cleared, Passage), Denial> {
        let row =
            AuditRow { kind: "method", ..audit_row(&call, Some(&request.params), &self.audit) };
        if !self.allows_method(request.method()) {
            let denial = Denial::by_the_gateway(
                Outcome::Denied,
                "method",
                "The method is not allowed.".into(),
            );
            return Err(self.record(row, denial).await);
        }
        let receipt = self.take_quota(row, Vec::new()).await?;
        Ok((clear(request), Passage::new(self.clone(), Arc::new(call), receipt)))
    }

    /// Records a call that cannot be sent, because its server cannot say what it would do.
    /// Gives the denial if the plugins would refuse even the most harmless tool of that name.
    pub async fn turn_away(&self, call: Call) -> Option<Denial> {
        let row = audit_row(
            &call,
            Object::parse(call.arguments.clone().into_bytes()).ok().as_ref(),
            &self.audit,
        );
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

    /// Asks the plugins without counting, recording or clearing anything.
    pub async fn would_allow(&self, call: Call) -> bool {
        self.chain.judge(&mut Arc::new(call), self.max_depth).await.is_ok()
    }

    /// Records the call if it is denied.
    async fn judge(
        &self,
        mut request: Request,
        call: Call,
        tool: Option<&Tool>,
        purpose: Purpose,
    ) -> Result<Judged, Denial> {
        let given = call.arguments.clone();
        let mut call = Arc::new(call);
        let verdict = self.chain.judge(&mut call, self.max_depth).await;
        let arguments = Object::parse(call.arguments.clone().into_bytes());
        let row = audit_row(&call, arguments.as_ref().ok(), &self.audit);
        let checked = verdict.and_then(|claims| {
            Ok((claims, unambiguous(arguments.map_err(Ambiguity::from), tool)?))
        });
        let claims = match checked {
            Ok(_) if purpose == Purpose::Complete => Vec::new(),
            Ok((claims, arguments)) => {
                if call.kind != Kind::Resource && call.arguments != given {
                    request.params.set("arguments", arguments);
                }
                claims
            }
            Err(denial) => {
                self.log(&call, &denial);
                return Err(Box::pin(self.record(row, denial)).await);
            }
        };
        Ok(Judged { request, call, row, claims })
    }

    fn log(&self, call: &Call, denial: &Denial) {
        if self.logs_denials {
            let (server, outcome) = (&*call.server, denial.outcome.as_str());
            tracing::info!(server, name = ?format!("{:.200}", call.name), rule = ?denial.cause.rule, "call {outcome}");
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

fn unambiguous(
    arguments: Result<Object, Ambiguity>,
    tool: Option<&Tool>,
) -> Result<Object, Denial> {
    arguments
        .and_then(|arguments| {
            tool.map_or(Ok(()), |tool| tool.parameters.check(&arguments)).map(|()| arguments)
        })
        .map_err(|ambiguity| {
            Denial::by_the_gateway(Outcome::Denied, "ambiguous-arguments", ambiguity.to_string())
        })
}

fn unrecorded(error: StoreError) -> Denial {
    tracing::error!("a call could not be recorded: {error}");
    Denial::by_the_gateway(
        Outcome::Failed,
        "store",
        format!("The call could not be recorded: {error}"),
    )
}

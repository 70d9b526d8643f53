//! The one way by which a call reaches a server.

use std::sync::Arc;

use super::approval::{self, Approvals};
use super::chain::{Asked, Claim};
use super::record::audit_row;
use super::{Chain, Denial, Passage, extras};
use crate::config::audit::AuditConfig;
use crate::confinement::Guard;
use crate::plugin::{Call, Category, Kind};
use crate::protocol::{Ambiguity, Json, Object, Request, Tool};
use crate::store::approvals::Coverage;
use crate::store::{Admission, AuditRow, Cause, Charge, Outcome, Store, StoreError};
use crate::upstream::Cleared;

#[derive(Clone)]
pub struct Door {
    pub chain: Chain,
    /// Methods that the gateway does not know and the operator lets through.
    allow_methods: Vec<String>,
    guard: Option<Arc<Guard>>,
    pub(super) store: Store,
    pub(super) max_depth: usize,
    audit: AuditConfig,
    logs_denials: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Use,
    /// Completing an argument obeys the rules for using the thing, but takes none of its quota.
    Complete,
}

/// A call that no plugin denies.
pub(super) struct Judged {
    pub call: Arc<Call>,
    /// The arguments, if a plugin changed them.
    rewritten: Option<Object>,
    pub row: AuditRow,
    pub claims: Vec<Claim>,
    pub asks: Vec<Asked>,
}

#[allow(clippy::disallowed_methods)]
fn clear(mut request: Request, rewritten: Option<Object>) -> Cleared {
    if let Some(arguments) = rewritten {
        request.params.set("arguments", arguments);
    }
    Cleared::by_the_door(request)
}

impl Door {
    pub fn new(
        chain: Chain,
        allow_methods: Vec<String>,
        guard: Option<Arc<Guard>>,
        store: Store,
        max_depth: usize,
        audit: AuditConfig,
    ) -> Arc<Self> {
        Arc::new(Self { chain, allow_methods, guard, store, max_depth, audit, logs_denials: true })
    }

    pub fn with_chain(&self, chain: Chain) -> Arc<Self> {
        Arc::new(Self { chain, ..self.clone() })
    }

    /// A door with no server behind it, whose user reports the denials itself.
    pub fn for_trials(chain: Chain, store: Store, max_depth: usize) -> Arc<Self> {
        Arc::new(Self {
            chain,
            allow_methods: Vec::new(),
            guard: None,
            store,
            max_depth,
            audit: AuditConfig::default(),
            logs_denials: false,
        })
    }

    /// Judges a call, takes its quota, spends its approval and records it. `request` is `call` as it
    /// will be sent. Without `approvals`, nobody is asked.
    pub async fn admit(
        self: &Arc<Self>,
        mut request: Request,
        call: Call,
        tool: Option<&Tool>,
        purpose: Purpose,
        approvals: Option<Approvals<'_>>,
    ) -> Result<(Cleared, Passage), Denial> {
        let given = call.arguments.clone();
        let mut judged = self.judge(call, tool, purpose).await?;
        let mut approved = None;
        match approvals.filter(|_| purpose == Purpose::Use) {
            Some(approvals) if !judged.asks.is_empty() || approvals.waited_for.is_some() => {
                let original = Call { arguments: given, ..Call::clone(&judged.call) };
                let approving = self.approve(judged, original, &mut request, tool, approvals);
                (judged, approved) = Box::pin(approving).await?;
            }
            _ => self.refuse_asks(&judged, "and nobody can be asked here").await?,
        }
        self.pass_with(request, judged, approved).await
    }

    /// For a test case, in which the person says yes at once. Also gives what was asked, if anything.
    pub async fn admit_approving(
        self: &Arc<Self>,
        request: Request,
        call: Call,
        tool: Option<&Tool>,
    ) -> Result<(Passage, Option<Denial>), Denial> {
        let judged = self.judge(call, tool, Purpose::Use).await?;
        let ask = judged.asks.first().map(|ask| approval::unanswerable(ask, "and gets it here"));
        let approved = ask.is_some().then(|| Box::new(approval::coverage(&judged)));
        Ok((self.pass_with(request, judged, approved).await?.1, ask))
    }

    async fn pass_with(
        self: &Arc<Self>,
        request: Request,
        mut judged: Judged,
        approved: Option<Box<Coverage>>,
    ) -> Result<(Cleared, Passage), Denial> {
        if approved.is_some() {
            Arc::make_mut(&mut judged.call).is_approved = true;
        }
        let (cleared, mut passage) = self.pass(request, judged).await?;
        passage.approved = approved;
        Ok((cleared, passage))
    }

    async fn approve(
        &self,
        mut judged: Judged,
        original: Call,
        request: &mut Request,
        tool: Option<&Tool>,
        approvals: Approvals<'_>,
    ) -> Result<(Judged, Option<Box<Coverage>>), Denial> {
        let name = approval::name_key(&original);
        let extras = extras::of(&request.params, name);
        let fingerprint = approval::fingerprint(request.method(), &original, extras.as_deref());
        // Only now is it known to be a retry, for which plugins are promised the id of the first try.
        let held = self.store.held_call(fingerprint).await;
        let held =
            held.map_err(|it| unrecorded(self.store.books().note_failure(judged.row.clone(), it)))?;
        if let Some(id) = held.filter(|id| **id != *original.id) {
            judged = self.judge(Call { id: id.into(), ..original }, tool, Purpose::Use).await?;
        }
        let approved = self.seek_approval(&mut judged, fingerprint, extras, approvals).await?;
        if let Some(shown) = &approved {
            extras::restore(&mut request.params, name, shown.extras.as_deref(), false);
        }
        Ok((judged, approved))
    }

    async fn refuse_asks(&self, judged: &Judged, why: &str) -> Result<(), Denial> {
        let Some(ask) = judged.asks.first() else { return Ok(()) };
        let denial = approval::unanswerable(ask, why);
        Err(Box::pin(self.refuse(&judged.call, judged.row.clone(), denial)).await)
    }

    /// Judges a further round of a call by today's rules. The first took its quota and approval.
    pub async fn readmit(
        self: &Arc<Self>,
        passage: Passage,
        mut request: Request,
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
        let judged = self.judge(call, tool, Purpose::Use).await?;
        if !passage.approved.as_ref().is_some_and(|it| it.covers(&approval::coverage(&judged))) {
            self.refuse_asks(&judged, "so start the call again").await?;
        }
        if let Some(shown) = &passage.approved {
            let name = approval::name_key(&judged.call);
            extras::restore(&mut request.params, name, shown.extras.as_deref(), true);
        }
        Ok((clear(request, judged.rewritten), passage.continued(self.clone(), judged.call)))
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
        let whole =
            Call { arguments: Json::from(request.params.clone()).into_source(), ..call.clone() };
        if let Err(denial) = self.keep_from_own_files(&Arc::new(whole), Ok(())).await {
            return Err(self.refuse(&call, row, denial).await);
        }
        let (claims, asks) = Default::default();
        self.pass(request, Judged { call: Arc::new(call), rewritten: None, row, claims, asks })
            .await
    }

    /// Records a call that cannot be sent, because its server cannot say what it would do.
    /// Gives the denial if the plugins would refuse even the most harmless tool of that name.
    pub async fn turn_away(&self, call: Call) -> Option<Denial> {
        let mut row = self.row_of(&call);
        let mut harmless = Arc::new(Call { category: Category::Read, ..call });
        match self.chain.judge(&mut harmless, self.max_depth, &mut row.rulings).await {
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
        self.chain
            .judge(&mut Arc::new(call), self.max_depth, &mut Vec::new())
            .await
            .is_ok_and(|(_, asks)| asks.is_empty())
    }

    /// Records the call if it is denied.
    pub(super) async fn judge(
        &self,
        call: Call,
        tool: Option<&Tool>,
        purpose: Purpose,
    ) -> Result<Judged, Denial> {
        let given = call.arguments.clone();
        let mut call = Arc::new(call);
        let mut rulings = Vec::new();
        let verdict = self.chain.judge(&mut call, self.max_depth, &mut rulings).await;
        let arguments = Object::parse(call.arguments.clone().into_bytes());
        let mut row = audit_row(&call, arguments.as_ref().ok(), &self.audit);
        if !self.chain.shadows.is_empty() {
            let wanted =
                Box::pin(self.chain.judge_in_shadow(&call, self.max_depth, &mut rulings)).await;
            row.shadow_charges = if purpose == Purpose::Use { wanted } else { Vec::new() };
        }
        (row.rulings, row.is_completion) = (rulings, purpose == Purpose::Complete);
        row.given_arguments = (self.audit.values && call.arguments != given).then(|| given.clone());
        let checked = self.keep_from_own_files(&call, verdict).await.and_then(|wishes| {
            Ok((wishes, unambiguous(arguments.map_err(Ambiguity::from), tool)?))
        });
        match checked {
            Ok(((_, asks), _)) if purpose == Purpose::Complete => {
                Ok(Judged { call, rewritten: None, row, claims: Vec::new(), asks })
            }
            Ok(((claims, asks), arguments)) => {
                let is_rewritten = call.kind != Kind::Resource && call.arguments != given;
                Ok(Judged { call, rewritten: is_rewritten.then_some(arguments), row, claims, asks })
            }
            Err(denial) => Err(Box::pin(self.refuse(&call, row, denial)).await),
        }
    }

    /// Overrules a verdict in favour. No plugin can do this: none sees the files, and each is one.
    pub(super) async fn keep_from_own_files<T>(
        &self,
        call: &Arc<Call>,
        verdict: Result<T, Denial>,
    ) -> Result<T, Denial> {
        if let (Some(guard), Ok(_)) = (&self.guard, &verdict) {
            let deny = |why| Denial::by_the_gateway(Outcome::Denied, "gateway-files", why);
            guard.check(call).await.map_err(deny)?;
        }
        verdict
    }

    fn row_of(&self, call: &Call) -> AuditRow {
        audit_row(
            call,
            Object::parse(call.arguments.clone().into_bytes()).ok().as_ref(),
            &self.audit,
        )
    }

    pub(super) async fn refuse(&self, call: &Call, row: AuditRow, denial: Denial) -> Denial {
        self.log(call, &denial);
        self.record(row, denial).await
    }

    pub(super) fn log(&self, call: &Call, denial: &Denial) {
        if self.logs_denials {
            let (server, outcome) = (&*call.server, denial.outcome.as_str());
            tracing::info!(
                server,
                name = format!("{:.200}", call.name),
                rule = denial.cause.rule,
                "call {outcome}"
            );
        }
    }

    async fn record(&self, mut row: AuditRow, denial: Denial) -> Denial {
        (row.outcome, row.cause) = (denial.outcome, Some(denial.cause.clone()));
        self.store.books().record(row).await.map_or_else(unrecorded, |()| denial)
    }

    /// The one transaction after which a call may leave.
    pub(super) async fn pass(
        self: &Arc<Self>,
        request: Request,
        judged: Judged,
    ) -> Result<(Cleared, Passage), Denial> {
        let charges = charges(&judged.claims);
        let Judged { call, rewritten, row, claims, .. } = judged;
        let approved = row.approval.is_some().then(|| Box::new(row.clone()));
        match (self.store.books().admit(row, charges).await.map_err(unrecorded)?, approved) {
            (Admission::Admitted(receipt), _) => {
                Ok((clear(request, rewritten), Passage::new(self.clone(), call, receipt)))
            }
            (Admission::Limited { charge, retry_after }, _) => {
                let denial = claims[charge].exceeded(retry_after);
                self.log(&call, &denial);
                Err(denial)
            }
            (Admission::Spent, row) => {
                let row = row.map_or_else(|| self.row_of(&call), |row| *row);
                let denial = approval::spent(row.approval.as_deref().unwrap_or_default());
                let denial = Denial { row: Some(Box::new(row.clone())), ..denial };
                Err(Box::pin(self.refuse(&call, row, denial)).await)
            }
        }
    }
}

pub(super) fn charges(claims: &[Claim]) -> Vec<(Charge, Cause)> {
    claims.iter().map(|claim| (claim.charge.clone(), claim.cause.clone())).collect()
}

pub(super) fn unambiguous(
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

pub(super) fn unrecorded(error: StoreError) -> Denial {
    tracing::error!("a call could not be recorded: {error}");
    Denial::by_the_gateway(
        Outcome::Failed,
        "store",
        format!("The call could not be recorded: {error}"),
    )
}

//! What the door does with a call for which a plugin wants a person's approval.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::chain::Asked;
use super::denial::cause;
use super::door::{Door, Judged, charges, unrecorded};
use super::{Denial, Ground, extras};
use crate::clock;
use crate::config::approvals::ApprovalsConfig;
use crate::plugin::{Call, Kind};
use crate::protocol::{Json, Object};
use crate::store::approvals::{Approval, Ask, Coverage, Petition, Standing, State};
use crate::store::{AuditRow, Outcome, Store};
use crate::telemetry::{Span, metrics};

/// A plugin cannot keep an approval alive for longer than this.
const MAX_LIFETIME: Duration = Duration::from_secs(30 * 86_400);

/// How one request may get an approval.
#[derive(Clone, Copy)]
pub struct Approvals<'a> {
    pub config: &'a ApprovalsConfig,
    /// The approval that it has been held for.
    pub waited_for: Option<&'a str>,
}

/// The same for each retry of a call. `call` has the arguments that the agent gave.
pub(super) fn fingerprint(method: &str, call: &Call, extras: Option<&str>) -> [u8; 32] {
    let arguments = arguments(call).sorted();
    // The same subject at another issuer is another person.
    let issuer = Object::parse(call.claims.clone().into_bytes()).ok().and_then(|it| it.text("iss"));
    let extras = extras.and_then(extras::lasting);
    let parts = [&*call.grant, &call.server, method, &call.name, &arguments];
    let parts = parts.into_iter().chain(issuer.as_deref()).chain(extras.as_deref());
    let digest = parts.fold(Sha256::new(), |digest, part| {
        digest.chain_update((part.len() as u64).to_be_bytes()).chain_update(part)
    });
    digest.finalize().into()
}

/// The key of `params` that names what is used.
pub(super) fn name_key(call: &Call) -> &'static str {
    if call.kind == Kind::Resource { "uri" } else { "name" }
}

fn arguments(call: &Call) -> Json {
    Json::parse(call.arguments.clone().into_bytes()).expect("the door has parsed them")
}

pub(super) fn coverage(judged: &Judged) -> Coverage {
    let ask = |Asked { plugin, approval, basis }: &Asked| Ask {
        basis: basis.map(hex::encode),
        plugin: plugin.name().to_string(),
        rule: approval.reason.rule.clone(),
        message: approval.reason.message.clone(),
    };
    let arguments_digest = hex::encode(Sha256::digest(arguments(&judged.call).sorted()));
    Coverage { asks: judged.asks.iter().map(ask).collect(), arguments_digest, extras: None }
}

/// Where nobody can be asked, an ask is a no.
pub(super) fn unanswerable(Asked { plugin, approval, .. }: &Asked, why: &str) -> Denial {
    let mut reason = approval.reason.clone();
    reason.message = format!("This needs a person's approval, {why}: {}", reason.message);
    Denial { ground: Ground::Asked, ..Denial::by(plugin, reason) }
}

impl Door {
    /// Gives what a person has agreed to, and names the approval in the call's row, for it to be spent.
    pub(super) async fn seek_approval(
        &self,
        judged: &mut Judged,
        fingerprint: [u8; 32],
        extras: Option<String>,
        Approvals { config, waited_for }: Approvals<'_>,
    ) -> Result<Option<Box<Coverage>>, Denial> {
        if let Some(ask) = judged.asks.first()
            && extras.as_ref().is_some_and(|it| it.len() > extras::MAX_BYTES)
        {
            let why =
                format!("who cannot be shown over {} KiB of `_meta`", extras::MAX_BYTES >> 10);
            return Err(self
                .refuse(&judged.call, judged.row.clone(), unanswerable(ask, &why))
                .await);
        }
        let lifetimes = judged.asks.iter().map(|it| {
            it.approval
                .expires_in_seconds
                .map_or(config.expires, |it| Duration::from_secs(it.into()))
        });
        let petition = Petition {
            fingerprint,
            coverage: Coverage { extras, ..coverage(judged) },
            arguments: arguments(&judged.call).compact(),
            waited_for: waited_for.map(Into::into),
            lifetime: lifetimes
                .min()
                .unwrap_or_default()
                .clamp(Duration::from_secs(1), MAX_LIFETIME),
            max_pending: config.max_pending,
            webhook: config.webhook.as_ref().map(|webhook| webhook.digest()),
        };
        let first = judged.asks.first();
        judged.row.cause = first.map(|it| cause(&it.plugin, it.approval.reason.rule.clone()));
        let held = AuditRow { outcome: Outcome::Held, ..judged.row.clone() };
        let standing = self.store.books().petition(petition, held, charges(&judged.claims)).await;
        let denial = match standing.map_err(unrecorded)? {
            Standing::Unasked => return Ok(None),
            Standing::Limited { charge, retry_after } => {
                judged.claims[charge].exceeded(retry_after)
            }
            Standing::Crowded => {
                let message = "Too many calls are waiting for a person's approval. \
                               Try again when some have been decided.";
                Denial::by_the_gateway(Outcome::Denied, "too-many-approvals", message.into())
            }
            Standing::Found(approval) => {
                judged.row.approval = Some(approval.id.clone());
                judged.row.approver.clone_from(&approval.approver);
                if approval.state == State::Approved {
                    return Ok(Some(Box::new(approval.coverage)));
                }
                let mut denial =
                    Denial { row: Some(Box::new(judged.row.clone())), ..refusal(&approval) };
                denial.cause = judged.row.cause.clone().unwrap_or(denial.cause);
                if approval.state == State::Pending {
                    self.log(&judged.call, &denial);
                    return Err(denial);
                }
                denial
            }
        };
        Err(self.refuse(&judged.call, judged.row.clone(), denial).await)
    }
}

impl Denial {
    /// Records that a held call ends because its caller is no longer let in.
    pub async fn dismiss(self, store: &Store, why: String) -> Self {
        let denial = Self::by_the_gateway(Outcome::Denied, "grant", why);
        let Some(held) = self.row else { return denial };
        metrics::of_server(&held.server).note_decision(denial.outcome.as_str());
        Span::current().set("wicket.outcome", denial.outcome.as_str());
        let cause = Some(denial.cause.clone());
        let row = AuditRow { time: clock::now(), outcome: Outcome::Denied, cause, ..*held };
        store.books().record(row).await.map_or_else(unrecorded, |()| denial)
    }
}

fn refusal(Approval { id, state, reason, coverage, .. }: &Approval) -> Denial {
    let message = match (state, reason) {
        (State::Pending, _) => {
            let asks: Vec<_> = coverage.asks.iter().map(|ask| ask.message.as_str()).collect();
            format!(
                "This call has not run. It is pending a person's approval ({id}). To pick the \
                 approval up, repeat the call with the same arguments. Why it needs one: {}",
                asks.join(" ")
            )
        }
        (State::Denied, Some(reason)) => format!("A person refused this call: {reason}"),
        (State::Denied, None) => "A person refused this call.".into(),
        (State::Expired, _) => {
            format!(
                "Approval {id} expired before this call could run. Repeat the call to ask again."
            )
        }
        (State::Approved | State::Used, _) => return spent(id),
    };
    let outcome = if *state == State::Pending { Outcome::Held } else { Outcome::Denied };
    Denial::by_the_gateway(outcome, "approval", message)
}

pub(super) fn spent(id: &str) -> Denial {
    let message = format!(
        "Approval {id} was good for one call, and an identical call has used it. This one has not run."
    );
    Denial::by_the_gateway(Outcome::Denied, "approval", message)
}

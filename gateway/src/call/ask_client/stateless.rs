//! Asks a stateless client, in a round of the gateway's own that no server hears of.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wicket_base::token;
use wicket_protocol::{Json, Object, Request, RpcError, bridge};
use wicket_store::approvals::{Approval, Undecidable};

use super::{Asked, METHOD, form, is_on, record};
use crate::call::rounds;
use crate::call::target::Target;
use crate::runtime::Context;
use crate::session::expiring_map::ExpiringMap;

const KEY: &str = "wicket/approval";

/// Tells this `requestState` from that of a server's round.
const STATE_PREFIX: &str = "wicket-approval-";

/// So that someone who answers too late is told that the approval has expired.
const KEPT_PAST_EXPIRY: Duration = Duration::from_secs(3600);

/// Nothing says that such a client has dropped a question, so it counts as on screen for this long.
const ON_SCREEN_FOR: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Rounds {
    /// By grant and `requestState`, which is only a random name: it can be neither forged nor used twice.
    open: ExpiringMap<Round>,
    /// When each unanswered approval was put to a client. The store bounds their number.
    on_screen: Mutex<HashMap<String, Instant>>,
}

struct Round {
    /// What the client must ask again.
    digest: [u8; 32],
    approval: String,
    /// The `inputResponses` that the call came with, such as its roots.
    earlier: Option<Json>,
}

impl Rounds {
    pub fn sweep(&self) {
        self.open.drop_expired();
        self.on_screen.lock().retain(|_, since| since.elapsed() < ON_SCREEN_FOR);
    }

    pub fn forget_each(&self, is_gone: impl Fn(&str) -> bool) {
        self.open.forget_each(is_gone);
    }
}

fn digest(context: &Context, request: &Request) -> Result<[u8; 32], RpcError> {
    let Target { name, arguments, .. } = Target::of(request)?;
    Ok(rounds::digest(context, request.method(), &name, &arguments))
}

pub fn ask(context: &Context, request: &Request, question: Object, approval: &Approval) -> Asked {
    let Rounds { open, on_screen } = &context.gateway.asking.rounds;
    let Ok(digest) = digest(context, request) else { return Asked::No };
    {
        let mut on_screen = on_screen.lock();
        if on_screen.contains_key(&approval.id) {
            return Asked::Already;
        }
        on_screen.insert(approval.id.clone(), Instant::now());
    }
    let earlier = request.params.get("inputResponses").map(Json::detached);
    let bytes = earlier.as_ref().map_or(0, |it| it.as_str().len());
    let lifetime = Duration::from_millis(approval.expires.saturating_sub(approval.created));
    let state = format!("{STATE_PREFIX}{}", token::secret());
    let round = Round { digest, approval: approval.id.clone(), earlier };
    let owner = &context.client.requester.owner;
    open.put(owner, state.as_str().into(), round, bytes, lifetime + KEPT_PAST_EXPIRY);

    let question = bridge::input_request_for_stateless(METHOD, question);
    let response = bridge::input_required(Object::default().with(KEY, question));
    let result = response.open().unwrap_or_default().with("requestState", &*state);
    Asked::InRound(response.with_result(result))
}

pub fn carries_answer(request: &Request) -> bool {
    request.params.text("requestState").is_some_and(|state| state.starts_with(STATE_PREFIX))
}

/// Records the answer. Gives the request as it was before the question, and the approval's id.
pub async fn take_answer(
    context: &Context,
    request: &Request,
) -> Result<(Request, String), RpcError> {
    let (gateway, client) = (&context.gateway, &context.client);
    let Rounds { open, on_screen } = &gateway.asking.rounds;
    let digest = digest(context, request)?;
    let state = request.params.text("requestState").unwrap_or_default();
    let round = open.take_if(&client.requester.owner, &state, |it| it.digest == digest);
    let Round { approval, earlier, .. } = round.ok_or_else(|| {
        RpcError::invalid_params(format!(
            "The requestState is used, expired or from another request, so this answer decides nothing. To start anew, call again without it{}",
            gateway.sticky_hint()
        ))
    })?;
    // Unlike other rounds, this one does not go on with a call that the server has.
    client.requester.was_sent.store(false, Relaxed);

    let answer = request.params.object("inputResponses").and_then(|all| all.object(KEY));
    let decision = answer.and_then(|answer| form::decision(&answer, &client.caller.grant));
    let refuses = decision.as_ref().is_some_and(|it| !it.approves);
    let recorded = match decision.filter(|_| is_on(gateway)) {
        Some(decision) => record(gateway, &approval, decision).await,
        None => Ok(None),
    };
    on_screen.lock().remove(&approval);
    let stop = |why: String| RpcError::internal(format!("{why}. The call did not run"));
    match recorded.map_err(|error| stop(format!("The answer could not be recorded: {error}")))? {
        // This question could not be taken back, and a call must not run on the heels of a no.
        Some(late) if refuses && !matches!(late, Undecidable::Decided { approved: false, .. }) => {
            Err(stop(format!("A person declined approval {approval}, though {late}")))
        }
        _ => Ok((before_the_question(request, earlier), approval)),
    }
}

fn before_the_question(request: &Request, earlier: Option<Json>) -> Request {
    let mut request = request.clone();
    request.params.remove("requestState");
    match earlier {
        Some(answers) => request.params.set("inputResponses", answers),
        None => drop(request.params.remove("inputResponses")),
    }
    request
}

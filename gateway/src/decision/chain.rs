//! The plugins that guard one server, in the order in which they are asked.

use std::sync::Arc;
use std::time::Duration;

use super::denial::{Stage, cause};
use super::{Denial, Ground};
use crate::plugin::{
    Approval, Call, Interests, Kind, Mode, Plugin, Quota, Reason, Review, Scope, Verdict, Window,
};
use crate::protocol::{Json, Object, Response, strict};
use crate::store::{self, Cause, Charge, Counter, Outcome, Ruling};

#[derive(Clone)]
pub struct Chain {
    plugins: Vec<Arc<Plugin>>,
    /// A chain of one for each plugin in shadow.
    pub(super) shadows: Vec<Chain>,
}

/// Quota that a plugin asked for, and what to say if there is none left.
pub(super) struct Claim {
    pub charge: Charge,
    pub cause: Cause,
    pub message: String,
}

pub(super) struct Asked {
    pub plugin: Arc<Plugin>,
    pub approval: Approval,
    pub basis: Option<[u8; 32]>,
}

impl Chain {
    /// Plugins that may rewrite move to the front, so that the others judge what the server will get.
    pub fn new(mut plugins: Vec<Arc<Plugin>>) -> Self {
        let in_shadow = plugins.extract_if(.., |plugin| plugin.blueprint().mode == Mode::Shadow);
        let shadows =
            in_shadow.map(|plugin| Self { plugins: vec![plugin], shadows: Vec::new() }).collect();
        plugins.sort_by_key(|plugin| !plugin.blueprint().permit.rewrite);
        Self { plugins, shadows }
    }

    fn interested(&self, kind: Kind, more: Interests) -> impl Iterator<Item = &Arc<Plugin>> {
        let wanted = more
            | match kind {
                Kind::Tool => Interests::empty(),
                Kind::Resource => Interests::RESOURCES,
                Kind::Prompt => Interests::PROMPTS,
            };
        self.plugins.iter().filter(move |plugin| plugin.interests().contains(wanted))
    }

    pub fn enforced(&self) -> &[Arc<Plugin>] {
        &self.plugins
    }

    pub fn guards(&self, kind: Kind) -> bool {
        self.interested(kind, Interests::empty()).next().is_some()
    }

    pub fn watches_in_shadow(&self, kind: Kind) -> bool {
        self.shadows.iter().any(|shadow| shadow.guards(kind))
    }

    pub fn may_hide(&self, kind: Kind) -> bool {
        self.interested(kind, Interests::LISTINGS).next().is_some()
    }

    pub fn reviews(&self, kind: Kind) -> bool {
        self.interested(kind, Interests::RESULTS).next().is_some()
    }

    /// Whether both chains are sure to hide the same entries.
    pub fn hides_like(&self, other: &Self, kind: Kind) -> bool {
        let [ours, theirs] =
            [self, other].map(|chain| chain.interested(kind, Interests::LISTINGS).map(Arc::as_ptr));
        ours.eq(theirs)
    }

    /// Refuses an entry that this caller is not shown.
    pub async fn shows(&self, call: &Arc<Call>) -> Result<(), Denial> {
        for plugin in self.interested(call.kind, Interests::LISTINGS) {
            show(plugin, call).await?;
        }
        Ok(())
    }

    /// Runs the enforced plugins. `call` is left with the arguments that the server is to get.
    pub(super) async fn judge(
        &self,
        call: &mut Arc<Call>,
        max_depth: usize,
        rulings: &mut Vec<Ruling>,
    ) -> Result<(Vec<Claim>, Vec<Asked>), Denial> {
        self.shows(call)
            .await
            .inspect_err(|denial| rulings.extend(self.ruling_of(denial, "deny")))?;
        let (mut claims, mut asks) = (Vec::new(), Vec::new());
        for plugin in self.interested(call.kind, Interests::empty()) {
            let (quotas, asked) = ask(plugin, call, max_depth)
                .await
                .inspect_err(|denial| rulings.extend(self.ruling_of(denial, "deny")))?;
            rulings.push(match &asked {
                Some(asked) => ruling(plugin, "ask", Some(asked.approval.reason.rule.clone())),
                None => ruling(plugin, "allow", None),
            });
            asks.extend(asked);
            claims.extend(quotas.into_iter().map(|quota| Claim::new(plugin, quota, call)));
        }
        Ok((claims, asks))
    }

    /// Runs the enforced result hooks, each on what the one before left. Only those that object get a ruling.
    pub async fn review(
        &self,
        call: &Arc<Call>,
        mut response: Response,
        rulings: &mut Vec<Ruling>,
    ) -> Result<Response, Denial> {
        let stage = if response.result().is_some() { Stage::Ran } else { Stage::Failed };
        for plugin in self.interested(call.kind, Interests::RESULTS) {
            let replacement = replacement(plugin, call, &response)
                .await
                .map_err(|denial| Denial { stage, ..denial })
                .inspect_err(|denial| rulings.extend(self.ruling_of(denial, "withhold")))?;
            if let Some(replacement) = replacement {
                rulings.push(ruling(plugin, "replace", None));
                response = replacement;
            }
        }
        Ok(response)
    }

    /// `refusal` is what a plain no is called at this stage of the call.
    fn ruling_of(&self, denial: &Denial, refusal: &'static str) -> Option<Ruling> {
        let plugin = self.plugins.iter().find(|plugin| *plugin.name() == denial.cause.plugin)?;
        Some(match (denial.ground, denial.outcome) {
            (Ground::Hidden, _) => ruling(plugin, "hide", None),
            (_, Outcome::Failed) => ruling(plugin, "fault", None),
            _ => ruling(plugin, refusal, Some(denial.cause.rule.clone())),
        })
    }
}

fn ruling(plugin: &Plugin, verdict: &'static str, rule: Option<String>) -> Ruling {
    let in_shadow = plugin.blueprint().mode == Mode::Shadow;
    Ruling { plugin: plugin.name().clone(), in_shadow, verdict, rule }
}

/// Runs one `on-list` hook.
pub(super) async fn show(plugin: &Plugin, call: &Arc<Call>) -> Result<(), Denial> {
    if !plugin.on_list(call).await.map_err(|fault| Denial::of_hook(plugin, fault))? {
        let message = format!("{:.200} is not available.", call.name);
        let denial = Denial::by(plugin, Reason { rule: "hide".into(), message });
        return Err(Denial { ground: Ground::Hidden, ..denial });
    }
    Ok(())
}

/// Runs one `on-call` hook, and applies its rewrite.
pub(super) async fn ask(
    plugin: &Arc<Plugin>,
    call: &mut Arc<Call>,
    max_depth: usize,
) -> Result<(Vec<Quota>, Option<Asked>), Denial> {
    let answer = plugin.on_call(call).await.map_err(|fault| Denial::of_hook(plugin, fault))?;
    let asked = match answer.verdict {
        Verdict::Allow => None,
        Verdict::Deny(reason) => return Err(Denial::by(plugin, reason)),
        Verdict::Ask(approval) => {
            Some(Asked { plugin: plugin.clone(), approval, basis: answer.basis })
        }
    };
    if let Some(arguments) = answer.arguments {
        let arguments = Json::parse(arguments.into())
            .and_then(|arguments| strict::check(&arguments, max_depth).map(|()| arguments))
            .map_err(|error| {
                Denial::fault(plugin, format_args!("gave arguments that are refused: {error}"))
            })?;
        Arc::make_mut(call).arguments = arguments.into_source();
    }
    Ok((answer.charges, asked))
}

/// Runs one `on-result` hook.
async fn replacement(
    plugin: &Plugin,
    call: &Arc<Call>,
    response: &Response,
) -> Result<Option<Response>, Denial> {
    let review = plugin.on_result(call, response.outcome().as_str()).await;
    match review.map_err(|fault| Denial::of_hook(plugin, fault))? {
        Review::Keep => Ok(None),
        Review::Withhold(reason) => Err(Denial::by(plugin, reason)),
        Review::Replace(outcome) => {
            let replacement =
                Object::parse(outcome.into()).ok().and_then(|it| Response::from_outcome(&it));
            let malformed =
                "gave a replacement that is not an object with either `result` or `error`";
            replacement.map(Some).ok_or_else(|| Denial::fault(plugin, malformed))
        }
    }
}

impl Claim {
    pub fn exceeded(&self, retry_after: Option<Duration>) -> Denial {
        Denial::limited(self.cause.clone(), self.message.clone(), retry_after)
    }

    pub fn new(plugin: &Plugin, quota: Quota, call: &Call) -> Self {
        let server = call.server.clone();
        let scope = match (quota.scope, call.session.clone()) {
            (Scope::Session, Some(session)) => store::Scope::Session { server, session },
            (Scope::Session | Scope::Grant, _) => {
                store::Scope::Grant { server, grant: call.grant.clone() }
            }
            (Scope::Server, _) => store::Scope::Server(server),
            (Scope::Global, _) => store::Scope::Global,
        };
        let window = match quota.window {
            Window::Fixed(seconds) => store::Window::Fixed(seconds),
            Window::Sliding(seconds) => store::Window::Sliding(seconds),
        };
        let counter =
            Counter { plugin: plugin.state_name().clone(), name: quota.counter, scope, window };
        Self {
            charge: Charge { counter, amount: quota.amount, max: quota.max },
            cause: cause(plugin, quota.when_exceeded.rule),
            message: quota.when_exceeded.message,
        }
    }
}

//! The built-in plugin for rules across calls and servers, as `docs/guards/flow.md` describes them.

mod labels;
mod mark;
// Shared, so that a name means the same here as in a policy.
#[path = "../../rules/src/matching/qualified.rs"]
mod qualified;
// Shared, so that a URI means the same here as in a policy.
#[allow(dead_code)]
#[path = "../../rules/src/matching/uri.rs"]
mod uri;

use serde::Deserialize;
use wicket_sdk::{Call, ConfigError, Interests, Kind, Plugin, Refused, Verdict};

use labels::{Patterns, Subject};
use mark::{Mark, Source, Span};

/// Each lost swap means that another call has won, and only 16 run at once.
const MAX_SWAPS: usize = 256;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {
    private: Patterns,
    untrusted: Patterns,
    outbound: Patterns,
    action: Action,
    #[serde(rename = "for")]
    span: Span,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Action {
    Deny,
    #[default]
    RequireApproval,
}

impl Plugin for Flow {
    fn configure(&mut self) -> Result<Interests, ConfigError> {
        let idle = |what| ConfigError::at("", format!("{what}, so no call would ever be stopped"));
        if self.private.is_empty() && self.untrusted.is_empty() {
            return Err(idle("nothing is labelled `private` or `untrusted`")
                .help("list the tools that read such data, as in `private: [files/read_*]`"));
        }
        if self.outbound.is_empty() {
            return Err(idle("nothing is labelled `outbound`")
                .help("list the tools that send data out, as in `outbound: [mail/send]`"));
        }
        let lists = [&self.private, &self.untrusted, &self.outbound];
        // A prompt can read and send as a tool does.
        let mut interests = Interests::PROMPTS;
        interests.set(Interests::RESOURCES, lists.iter().any(|list| list.reaches_resources()));
        Ok(interests)
    }

    fn on_call(&self, call: &dyn Call) -> Verdict {
        let (server, name) = (call.server(), call.name());
        let subject = match Subject::new(&server, &name, call.kind() == Kind::Resource) {
            Ok(subject) => subject,
            Err(why) => return Verdict::deny("uri", why),
        };
        let source = [("private", &self.private), ("untrusted", &self.untrusted)]
            .into_iter()
            .find(|(_, list)| list.matches(&subject))
            .map(|(label, _)| Source::new(label, &server, &name));
        let is_outbound = self.outbound.matches(&subject);
        if source.is_none() && !is_outbound {
            return Verdict::Allow;
        }
        self.decide(call, source.as_ref(), is_outbound).unwrap_or_else(|error| {
            Verdict::deny("store", format!("What this caller has read cannot be tracked: {error}"))
        })
    }
}

impl Flow {
    /// Reading the mark and writing it are one step, so of two parallel calls one sees the other.
    fn decide(
        &self,
        call: &dyn Call,
        source: Option<&Source>,
        is_outbound: bool,
    ) -> Result<Verdict, Refused> {
        let (store, id, now) = (call.store(), call.id(), call.time());
        let (key, until) = self.span.key_and_end(call);
        let current = |stored: Option<&str>| -> Result<_, Refused> {
            Ok(stored.map(Mark::parse).transpose()?.filter(|it| it.until > now))
        };
        for _ in 0..MAX_SWAPS {
            let stored = store.get(&key)?;
            let mut mark = current(stored.as_deref())?;
            if let (None, Some(earlier)) = (&mark, self.span.earlier_key(call)) {
                mark = current(store.get(&earlier)?.as_deref())?;
            }
            let verdict = match &mark {
                Some(mark) if is_outbound && !mark.is_only_from(&id) => self.stop(mark, source),
                _ => Verdict::Allow,
            };
            // A call that is denied here reads nothing. One that is held may yet run.
            let Some(source) = source.filter(|_| !matches!(verdict, Verdict::Deny(_))) else {
                return Ok(verdict);
            };
            let mark = mark.unwrap_or_else(|| Mark::new(&id)).with(source, until);
            let text = mark.to_json();
            if stored.as_ref() == Some(&text)
                || store.swap(&key, stored.as_deref(), Some(&text), Some(mark.ttl_seconds(now)))?
            {
                return Ok(verdict);
            }
        }
        Err(Refused("too many of its calls came at once".into()))
    }

    fn stop(&self, mark: &Mark, own: Option<&Source>) -> Verdict {
        let (label, read) = mark.describe(own);
        let rule = format!("outbound-after-{label}");
        let message = format!("This call can send data out, and the caller has used {read}.");
        match self.action {
            Action::Deny => Verdict::deny(rule, message),
            Action::RequireApproval => Verdict::ask(rule, message),
        }
    }
}

wicket_sdk::export!(Flow);

//! Reads a row of the log as a call, and as the decision that was made about it.

use std::sync::Arc;

use serde_json::value::RawValue;
use wicket_decision::{Categories, ListEntry};
use wicket_host::{Call, Category, Kind, Unrecorded};
use wicket_protocol::Json;
use wicket_store::audit::{Charged, Entry, Omission};
use wicket_store::{Cause, Charge, Counter, Scope, Window};

use super::report::{Decision, Outcome, Skip};

/// The one stop by the gateway that a candidate's plugins have a say in, by rewriting.
const AMBIGUOUS: &str = "ambiguous-arguments";

/// A row that is about a call.
pub struct Recorded(pub Entry);

impl Recorded {
    pub fn server(&self) -> &str {
        self.0.server.as_deref().unwrap_or_default()
    }

    pub fn grant(&self) -> &str {
        self.0.grant.as_deref().unwrap_or_default()
    }

    pub fn ran(&self) -> bool {
        self.0.outcome == "allowed"
    }

    /// Why no configuration of plugins can be compared with this row.
    pub fn skip(&self) -> Option<Skip> {
        let Entry { kind, plugin, approval, .. } = &self.0;
        if kind == "method" {
            return Some(Skip::AllowedMethod);
        }
        let by_plugins = self.ran() || plugin.is_some() || approval.is_some();
        (!by_plugins && !self.was_ambiguous()).then_some(Skip::StoppedByGateway)
    }

    pub fn was_ambiguous(&self) -> bool {
        self.0.plugin.is_none() && self.0.rule.as_deref() == Some(AMBIGUOUS)
    }

    /// The log keeps the start of a long name, then `…` and a digest.
    pub fn has_cut_name(&self) -> bool {
        let name = &self.0.name;
        let is_digest = |end: &str| end.len() == 32 && end.bytes().all(|it| it.is_ascii_hexdigit());
        name.len() > 250 && name.rsplit_once('…').is_some_and(|(_, end)| is_digest(end))
    }

    pub fn decision(&self) -> Decision {
        let Entry { outcome, plugin, rule, approval, verdicts, .. } = &self.0;
        let said = |verdict: &str| {
            verdicts.iter().any(|it| Some(&it.plugin) == plugin.as_ref() && it.verdict == verdict)
        };
        let outcome = match outcome.as_str() {
            "limited" => Outcome::Limited,
            "failed" => Outcome::Failed,
            _ if approval.is_some() || outcome == "held" || said("ask") => Outcome::Asked,
            "allowed" => Outcome::Allowed,
            _ if said("hide") => Outcome::Hidden,
            _ => Outcome::Denied,
        };
        Decision { outcome, plugin: plugin.clone(), rule: rule.clone() }
    }

    /// What the agent sent, if that is known.
    pub fn given_arguments(&self) -> Option<&str> {
        let given = self.0.given_arguments.as_deref().map(RawValue::get);
        self.final_arguments().map(|arguments| given.unwrap_or(arguments))
    }

    /// What the plugins left, if that is known.
    pub fn final_arguments(&self) -> Option<&str> {
        match self.0.arguments_omitted {
            None => self.0.arguments.as_deref().map(RawValue::get),
            Some(Omission::NotRecorded) if !self.was_ambiguous() => {
                self.0.argument_names.is_empty().then_some("{}")
            }
            Some(_) => None,
        }
    }

    pub fn call(&self, definition: Option<&ListEntry>, categories: &Categories) -> Call {
        let entry = &self.0;
        let kind = match entry.kind.as_str() {
            "resource" => Kind::Resource,
            "prompt" => Kind::Prompt,
            _ => Kind::Tool,
        };
        let listed_name =
            definition.map(|it| &it.name).filter(|it| !it.is_empty()).unwrap_or(&entry.name);
        let classified = (kind == Kind::Tool).then(|| self.classified(definition));
        let category = classified.map_or(Category::Read, |it| categories.applied(listed_name, it));
        let without_token =
            (!self.grant().starts_with(wicket_store::grants::SUBJECT_PREFIX)).then_some("{}");
        let claims = entry.claims.as_deref().map(RawValue::get).or(without_token);
        let arguments =
            self.given_arguments().and_then(|it| Json::parse(it.to_owned().into()).ok());
        Call {
            id: entry.call.as_deref().unwrap_or_default().into(),
            definition: definition.map(ListEntry::hashed_definition),
            category,
            classified: classified.unwrap_or(category),
            session: entry.session.as_deref().map(Into::into),
            claims: claims.unwrap_or("{}").into(),
            time: entry.time.0.max(0).cast_unsigned(),
            arguments: arguments.clone().unwrap_or(Json::EMPTY_OBJECT),
            unrecorded: Unrecorded { arguments: arguments.is_none(), claims: claims.is_none() },
            ..Call::new(kind, self.server().into(), entry.name.clone(), self.grant().into())
        }
    }

    /// The classifier's category at the time. A row from before that was recorded has only the one
    /// in force, so the definition is classified anew, without the tools that stood beside it.
    fn classified(&self, definition: Option<&ListEntry>) -> Category {
        let Entry { name, category, classified, definition_digest, .. } = &self.0;
        let recorded = category_named(category.as_deref());
        match (classified.as_deref(), definition) {
            (Some(classified), _) => category_named(Some(classified)),
            (None, Some(it)) => Categories::default().of_supposed(&it.name, Some(&it.definition)),
            (None, None) if definition_digest.is_none() => Categories::classified(name, None),
            (None, None) => recorded,
        }
    }

    /// The quota that it took at the time, with no limit on it.
    pub fn charges(&self) -> Vec<(Charge, Cause)> {
        let charge = |Charged {
                          plugin,
                          rule,
                          counter,
                          scope,
                          window,
                          seconds,
                          amount,
                          member,
                          ..
                      }: &Charged| {
            let (server, plugin): (Arc<str>, Arc<str>) =
                (self.server().into(), plugin.as_str().into());
            let scope = match (scope.as_str(), self.0.session.as_deref()) {
                ("session", Some(session)) => Scope::Session { server, session: session.into() },
                ("server", _) => Scope::Server(server),
                ("global", _) => Scope::Global,
                _ => Scope::Grant { server, grant: self.grant().into() },
            };
            let window = if window == "fixed" { Window::Fixed } else { Window::Sliding }(*seconds);
            let counter = Counter { plugin: plugin.clone(), name: counter.clone(), scope, window };
            let cause = Cause { plugin, digest: "".into(), rule: rule.clone() };
            (Charge { counter, amount: *amount, max: u64::MAX, member: *member }, cause)
        };
        self.0.charges.iter().map(charge).collect()
    }
}

fn category_named(name: Option<&str>) -> Category {
    name.and_then(Category::parse).unwrap_or(Category::Execute)
}

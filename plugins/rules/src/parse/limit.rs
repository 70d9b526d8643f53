//! The spellings of a limit: `rate_limit`, `state` and an item of `limits`.

use wicket_sdk::{ConfigError, JsonType, Scope, Window};

use super::condition::{self, Place};
use super::entry::Owner;
use super::node::{Fields, Node, Result, quoted};
use super::path::path;
use crate::condition::{Operator, Path, Regexes, Root, Step};
use crate::policy::{Amount, Applicability, Counter, Limit, MAX_VALUES};
use crate::quota::digest;

pub const KEYS: &[&str] = &[
    "max",
    "window",
    "scope",
    "counter",
    "increment",
    "increment_from",
    "distinct",
    "per",
    "when",
    "unless",
    "name",
    "on_deny",
    "reason",
];
const STATE_KEYS: &[&str] = &["counter", "window", "scope", "increment", "increment_from"];
const SCOPES: &[(&str, Scope)] = &[
    ("session", Scope::Session),
    ("grant", Scope::Grant),
    ("server", Scope::Server),
    ("global", Scope::Global),
];
const UNITS: &[(&str, u32)] = &[("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400)];

/// What a limit takes from the rule around it.
#[derive(Clone)]
pub struct Context<'a> {
    pub owner: &'a Owner<'a>,
    pub rule: String,
    pub applicability: Applicability,
    pub message: Option<String>,
    pub scope: Option<Scope>,
}

impl Context<'_> {
    /// A limit for some calls does not share the count of those for all.
    fn usual_counter(&self) -> String {
        let name = self.owner.counter(self.owner.key);
        let sources: String = self.applicability.0.iter().map(|it| &*it.source).collect();
        // A name that only gives a position would not survive a reordering.
        let is_named = !self.rule.starts_with(&format!("{}/", self.owner.label));
        match (sources.is_empty(), is_named) {
            (true, _) => name,
            (false, true) => format!("{name} ({})", self.rule),
            (false, false) => format!("{name} ({})", digest(&sources, 6)),
        }
    }
}

pub fn scope(node: &Node) -> Result<Scope> {
    node.choice("scope", SCOPES)
}

/// An item of `limits`.
pub fn listed(fields: &Fields, context: &Context, regexes: &mut Regexes) -> Result<Limit> {
    from_mapping(fields, context, regexes, |_| Scope::Grant)
}

/// `rate_limit: 5/minute` or `rate_limit: {max: 5, window: 60}`.
pub fn rate(node: &Node, context: &Context, regexes: &mut Regexes) -> Result<Limit> {
    if node.is(JsonType::Object) {
        return from_mapping(&node.fields(KEYS)?, context, regexes, |window| match window {
            Window::Fixed(_) => Scope::Server,
            Window::Sliding(_) => Scope::Session,
        });
    }
    let text = node.text().unwrap_or_default();
    let Some((max, span)) = text.split_once('/').or_else(|| text.split_once(" per ")) else {
        let help = "write `5/minute` or `{max: 5, window: 60}`";
        return Err(node.error("a rate limit needs a count and a window").help(help));
    };
    let counter = Counter {
        name: context.usual_counter(),
        scope: context.scope.unwrap_or(Scope::Server),
        window: window(node, span)?,
    };
    Ok(limit(context, counter, None, Amount::Fixed(1), above_zero(node, node.count_in(max)?)?))
}

fn from_mapping(
    fields: &Fields,
    around: &Context,
    regexes: &mut Regexes,
    scope: fn(Window) -> Scope,
) -> Result<Limit> {
    let mut context = around.clone();
    context.applicability =
        condition::applicability(fields, &around.applicability, Place::default(), regexes)?;
    context.rule = fields.remark("name")?.unwrap_or(context.rule);
    context.message = fields.message()?.or(context.message);

    let max = fields.require("max")?;
    let max = above_zero(max, max.count()?)?;
    let (amount, per) = (amount(fields, max)?, fields.get("per").map(path).transpose()?);
    let shared = fields.get("counter").map(Node::name).transpose()?;
    let mut name = shared.clone().unwrap_or_else(|| context.usual_counter());
    // Limits that name one counter may find their values under different paths.
    let mut qualify = |word: &str, path: &Path| match shared {
        Some(_) => name += &format!(" {word}"),
        None => name += &format!(" {word} {path}"),
    };
    if let Amount::Distinct(path) = &amount {
        qualify("distinct", path);
    }
    per.iter().for_each(|path| qualify("per", path));
    // A counter for each team is the whole team's.
    let scope = if per.is_some() { |_| Scope::Server } else { scope };
    Ok(limit(&context, counter(fields, &context, name, scope)?, per, amount, max))
}

/// A rule's `state`, with the conditions of that rule that have a `state.` path.
pub fn state(node: &Node, bounds: &[Node], context: &Context) -> Result<Limit> {
    let fields = node.fields(STATE_KEYS)?;
    let key = if context.owner.key == "*" { "_global" } else { context.owner.key };
    let own_path = format!("state.{key}.{}", fields.require("counter")?.name()?);
    let maxima: Result<Vec<_>> = bounds.iter().map(|node| bound(node, &own_path)).collect();
    let Some(max) = maxima?.into_iter().min() else {
        let help = format!("add an `lte` condition on {}", quoted(&own_path));
        return Err(node.error("nothing bounds this counter").help(help));
    };
    let counter = counter(&fields, context, context.owner.counter(&own_path), |_| Scope::Server)?;
    Ok(limit(context, counter, None, amount(&fields, max)?, max))
}

fn bound(node: &Node, own_path: &str) -> Result<u64> {
    let fields = node.fields(condition::KEYS)?;
    let (path, op) = (fields.require("path")?, fields.require("op")?);
    let written = path.text()?;
    if written != own_path {
        let message = format!("{} is not this rule's counter", quoted(&written));
        return Err(path.error(message).help(format!("did you mean {}?", quoted(own_path))));
    }
    let value = fields.require("value")?;
    match condition::operator(op)? {
        Operator::Lte => value.count(),
        Operator::Lt => {
            value.count()?.checked_sub(1).ok_or_else(|| value.error("no total is less than 0"))
        }
        _ => Err(op.error(format!("{} takes only `lte` or `lt`", quoted(own_path)))),
    }
}

/// The error for a condition on a `state.` path in a rule without `state`.
pub fn stray_state_path(condition: &Node) -> Result<ConfigError> {
    let fields = condition.fields(condition::KEYS)?;
    let path = fields.require("path")?;
    let message = format!("{} is not counted by this rule", quoted(&path.text()?));
    Ok(path.error(message).help("a `state.` path can only bound the `state` of its own rule"))
}

fn counter(
    fields: &Fields,
    context: &Context,
    name: String,
    usual_scope: fn(Window) -> Scope,
) -> Result<Counter> {
    let span = fields.require("window")?;
    let window = window(span, &time_text(span)?)?;
    let mut chosen = context.scope;
    if let Some(node) = fields.get("scope") {
        let own = scope(node)?;
        if *chosen.get_or_insert(own) != own {
            return Err(node.error("the rule gives another `scope`").help("keep one of them"));
        }
    }
    Ok(Counter { name, scope: chosen.unwrap_or(usual_scope(window)), window })
}

fn amount(fields: &Fields, max: u64) -> Result<Amount> {
    fields.not_both("increment", "increment_from")?;
    if let Some(node) = fields.get("distinct") {
        fields.not_both("distinct", "increment")?;
        fields.not_both("distinct", "increment_from")?;
        if max > MAX_VALUES {
            let message = format!("a limit counts at most {MAX_VALUES} different values");
            return Err(fields.require("max")?.error(message));
        }
        return path(node).map(Amount::Distinct);
    }
    if let Some(node) = fields.get("increment_from") {
        let path = path(node)?;
        if !matches!(path.root, Root::Argument(_) | Root::Claim(_))
            || path.steps.contains(&Step::Every)
        {
            return Err(node.error("`increment_from` must lead to one number"));
        }
        return Ok(Amount::From(path));
    }
    let Some(node) = fields.get("increment") else { return Ok(Amount::Fixed(1)) };
    match node.count()? {
        0 => Err(node.error("an increment of 0 never reaches the limit")),
        step if step > max => Err(node.error(format!("one call would exceed the limit of {max}"))),
        step => Ok(Amount::Fixed(step)),
    }
}

fn above_zero(node: &Node, max: u64) -> Result<u64> {
    if max == 0 {
        let help = "to refuse every call, write `action: deny`";
        return Err(node.error("a limit must be at least 1").help(help));
    }
    Ok(max)
}

fn limit(
    context: &Context,
    counter: Counter,
    per: Option<Path>,
    amount: Amount,
    max: u64,
) -> Limit {
    let (Window::Fixed(seconds) | Window::Sliding(seconds)) = counter.window;
    let message = context.message.clone().unwrap_or_else(|| {
        let most = match &amount {
            Amount::Fixed(step) if max / step == 1 => "1 call".into(),
            Amount::Fixed(step) => format!("{} calls", max / step),
            Amount::From(path) => format!("{max} of `{path}`"),
            Amount::Distinct(path) => format!("{max} different `{path}`"),
        };
        let each = per.as_ref().map(|path| format!(" for each `{path}`")).unwrap_or_default();
        format!("At most {most}{each} in {seconds} s.")
    });
    let (rule, applicability) = (context.rule.clone(), context.applicability.clone());
    Limit { rule, applicability, counter, per, amount, max, message }
}

/// The text of a window or a timeout.
pub fn time_text(node: &Node) -> Result<String> {
    node.text().map_err(|error| error.help("write a length of time such as `60`, `90s` or `10m`"))
}

/// A unit alone is a fixed window; a length of time slides.
fn window(node: &Node, text: &str) -> Result<Window> {
    let text = text.trim();
    if !text.starts_with(char::is_alphabetic) {
        return seconds(node, text).map(Window::Sliding);
    }
    let unit = match text.to_ascii_lowercase().as_str() {
        _ if text == "M" => return Err(month_or_minute(node)),
        "s" | "sec" | "secs" | "seconds" => "second",
        "m" | "min" | "mins" | "minutes" => "minute",
        "h" | "hr" | "hrs" | "hours" => "hour",
        "d" | "days" => "day",
        _ => text,
    };
    node.choose(unit, "window", UNITS).map(Window::Fixed)
}

/// `90`, `90s`, `10m`, `1h 30m`.
pub fn seconds(node: &Node, text: &str) -> Result<u32> {
    if text.ends_with('M') {
        return Err(month_or_minute(node));
    }
    let with_unit = || {
        let duration = humantime::parse_duration(&text.to_ascii_lowercase()).ok()?;
        (duration.subsec_nanos() == 0).then_some(duration.as_secs())
    };
    let seconds = node.count_in(text).ok().or_else(with_unit);
    seconds.and_then(|n| u32::try_from(n).ok()).filter(|n| *n > 0).ok_or_else(|| {
        let message =
            format!("{} is not a whole number of seconds from 1 to {}", quoted(text), u32::MAX);
        node.error(message).help("write a length of time such as `60`, `90s` or `10m`")
    })
}

fn month_or_minute(node: &Node) -> ConfigError {
    node.error("`M` could be minutes or months").help("write `min`, or a number of days")
}

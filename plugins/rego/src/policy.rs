//! Loads a policy and asks it.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use regorus::{Engine, PolicyLengthConfig, Value};
use wicket_request::{Answer, Ask, Decision, by_default, text};
use wicket_sdk::{ConfigError, Reason};

use crate::answers;
use crate::syntax::{NOW, UNKNOWN, Uses};

/// What the engine's errors call the text.
const FILE: &str = "policy.rego";
const POINTER: &str = "/policy";

/// The engine's own functions must be `Sync`, though a component has one thread.
static CALL_TIME: AtomicU64 = AtomicU64::new(0);
static MET_UNKNOWN: AtomicBool = AtomicBool::new(false);

pub struct Policy {
    deciding: RefCell<Engine>,
    /// The same policy, but it tells when it reads the arguments or the time. Without it,
    /// everything is listed.
    listing: Option<RefCell<Engine>>,
    is_error_logged: Cell<bool>,
    pub uses: Uses,
}

impl Policy {
    pub fn load(text: &str, data: &serde_json::Value) -> Result<Self, ConfigError> {
        let mut deciding = parse(text, data)?;
        let module = deciding.get_modules()[0].clone();
        let mut uses =
            Uses::of(&module).map_err(|(at, message)| text::error_at(POINTER, at, &message))?;
        uses.words.add_all(data);
        // Tests and replays set the time.
        prepare(&mut deciding, &[NOW], || CALL_TIME.load(Relaxed).into())?;

        let listing = parse(&uses.with_unknowns(text), data).and_then(|mut engine| {
            prepare(&mut engine, &[NOW, UNKNOWN], || {
                MET_UNKNOWN.store(true, Relaxed);
                Value::Undefined
            })?;
            Ok(RefCell::new(engine))
        });
        let is_error_logged = Cell::new(false);
        Ok(Self { deciding: deciding.into(), listing: listing.ok(), is_error_logged, uses })
    }

    pub fn decide(&self, input: Value, time: u64) -> Decision {
        let engine = &mut *self.deciding.borrow_mut();
        engine.set_input(input);
        CALL_TIME.store(time, Relaxed);
        self.evaluate(engine).unwrap_or_else(|error| {
            Err(Reason::new("error", format!("The policy cannot be evaluated: {error}")))
        })
    }

    fn evaluate(&self, engine: &mut Engine) -> Result<Decision, String> {
        let fallback = Reason::new("deny", "The policy does not allow this call.");
        let denials = answers::reasons(&self.rule(engine, "deny")?, &fallback)?;
        if let Some(first) = denials.first() {
            let messages: Vec<_> = denials.iter().map(|reason| &*reason.message).collect();
            return Ok(Err(Reason::new(&first.rule, messages.join("; "))));
        }
        let fallback = Reason::new("ask", "This call needs approval.");
        let asked = self.rule(engine, "ask")?;
        let asks = answers::reasons(&asked, &fallback)?;
        if !answers::is_allowed(&self.rule(engine, "allow")?)? && asks.is_empty() {
            return Ok(Err(by_default()));
        }
        let ask =
            |(reason, approvers)| Ask { reason, source: self.uses.ask_source.clone(), approvers };
        Ok(Ok(Answer {
            asks: asks.into_iter().zip(answers::approvers(&asked)?).map(ask).collect(),
            charges: answers::charges(&self.rule(engine, "charges")?)?,
        }))
    }

    /// Whether some arguments, at some time, could be allowed.
    pub fn might_allow(&self, input: Value) -> bool {
        let Some(engine) = &self.listing else { return true };
        let engine = &mut *engine.borrow_mut();
        engine.set_input(input);
        self.evaluate_listing(engine).unwrap_or_else(|error| {
            if !self.is_error_logged.replace(true) {
                eprintln!("the policy cannot be evaluated, so it hides: {error}");
            }
            false
        })
    }

    fn evaluate_listing(&self, engine: &mut Engine) -> Result<bool, String> {
        // None if the rule's value depends on the call.
        let mut settled = |name| {
            MET_UNKNOWN.store(false, Relaxed);
            let value = self.rule(engine, name);
            if MET_UNKNOWN.load(Relaxed) { Ok(None) } else { value.map(Some) }
        };
        // A hidden entry cannot be called, so a denial with a message leaves it listed.
        if settled("deny")? == Some(Value::Bool(true)) {
            return Ok(false);
        }
        if settled("allow")?.map_or(Ok(true), |value| answers::is_allowed(&value))? {
            return Ok(true);
        }
        let Some(asks) = settled("ask")? else { return Ok(true) };
        Ok(!answers::reasons(&asks, &Reason::new("ask", ""))?.is_empty())
    }

    fn rule(&self, engine: &mut Engine, name: &str) -> Result<Value, String> {
        if !self.uses.rules.contains(name) {
            return Ok(Value::Undefined);
        }
        let path = format!("data.wicket.{name}");
        let has_keys =
            |rule: &String| rule.strip_prefix(name).is_some_and(|it| it.starts_with('.'));
        // With a head such as `deny["no"]`, the engine knows no rule by the bare name.
        let value = if self.uses.rules.iter().any(has_keys) {
            engine.eval_query(path, false).map(|found| {
                let first = found.result.first().and_then(|it| it.expressions.first());
                first.map_or(Value::Undefined, |it| it.value.clone())
            })
        } else {
            engine.eval_rule(path)
        };
        value.map_err(|error| match place(&error) {
            (Some((line, _)), message) => format!("line {line}: {message}"),
            (None, message) => message,
        })
    }
}

/// Takes the syntax from before OPA 1.0 too.
fn parse(text: &str, data: &serde_json::Value) -> Result<Engine, ConfigError> {
    let parse_as = |is_v0| {
        let mut engine = Engine::new();
        engine.set_rego_v0(is_v0);
        // A long list on one line is no fault. The text's size is still bounded.
        let max_col = NonZeroU32::MAX;
        engine.set_policy_length_config(PolicyLengthConfig { max_col, ..Default::default() });
        engine.add_policy(FILE.into(), text.into()).map(|_| engine).map_err(place)
    };
    // The reading that got further is the one that the author meant.
    let parsed = parse_as(false)
        .or_else(|new| parse_as(true).map_err(|old| if old.0 > new.0 { old } else { new }));
    let mut engine = parsed.map_err(load_error)?;
    let added = engine.add_data_json(&data.to_string());
    added.map_err(|error| ConfigError::at("/data", error.to_string()))?;
    Ok(engine)
}

/// Adds functions that give `value`, and finds the faults that parsing does not.
fn prepare(engine: &mut Engine, names: &[&str], value: fn() -> Value) -> Result<(), ConfigError> {
    let prepared = names
        .iter()
        .try_for_each(|name| {
            engine.add_extension((*name).into(), 0, Box::new(move |_| Ok(value())))
        })
        .and_then(|()| engine.eval_query("true".into(), false));
    prepared.map(drop).map_err(|error| load_error(place(error)))
}

type Placed = (Option<(usize, usize)>, String);

fn load_error((at, message): Placed) -> ConfigError {
    match at {
        Some(at) => text::error_at(POINTER, at, &message),
        None => ConfigError::at(POINTER, message),
    }
}

/// The engine's errors are text, with an excerpt of the policy that an agent should not see.
fn place(error: impl Display) -> Placed {
    let text = format!("{error:#}");
    let at = text.rsplit_once(&format!("--> {FILE}:")).and_then(|(_, rest)| {
        let (line, column) = rest.lines().next()?.split_once(':')?;
        Some((line.parse().ok()?, column.parse().ok()?))
    });
    let message = text.rsplit_once("\nerror: ").map_or(&*text, |(_, message)| message);
    (at, message.trim().lines().next().unwrap_or_default().to_owned())
}

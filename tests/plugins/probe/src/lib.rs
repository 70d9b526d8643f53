//! A plugin for tests that does, and does wrong, whatever it is told.
//!
//! # Choosing a script
//!
//! | Hook | Runs the first of these that is present | Otherwise |
//! |---|---|---|
//! | `configure` | config `configure` | accepts |
//! | `on-list` | config `list` | shows the entry, unless config `hide` lists its name |
//! | `on-call` | config `tools.NAME`, config `call`, argument `probe` | allows |
//! | `on-result` | config `result`, argument `probe_result` | keeps |
//!
//! Config `interests` is a list out of `listings`, `results`, `resources` and `prompts`. By default
//! it has `listings` if `list` or `hide` is set, and `results` if `result` is.
//!
//! A script is a step or a list of steps, run until one answers. A step is `"spin"`, or with
//! options `{"do": "deny", "message": "no"}`. For example:
//!
//! ```yaml
//! config: {hide: [secret], tools: {kill: deny, create: [{do: charge, max: 2}, {do: sleep, ms: 5}]}}
//! ```
//!
//! # Steps that answer
//!
//! A denial rejects the configuration in `configure`, hides in `on-list` and withholds in
//! `on-result`. The steps that report do so by denying, with the report as the message.
//!
//! | Step | Options (defaults) | Effect |
//! |---|---|---|
//! | `allow` | | |
//! | `deny` | `rule` (probe), `message` (denied by the probe), `repeat` (1) | `repeat` multiplies the message |
//! | `ask` | as `deny`, and `expires` | |
//! | `replace` | `with` (JSON) or `text` (as it is) | replaces the response |
//! | `substitute` | `from`, `to` | replaces text within the response |
//! | `echo` | | reports the call's fields, `config` and `response`, as a JSON object |
//! | `count` | | reports how many hooks this instance has run, `configure` aside |
//! | `get` | `key` (key) | reports the value as JSON |
//! | `increment` | `key` (key) | adds one in the store, retrying its swap; reports the sum |
//! | `fetch` | `address`, `path` (/), `tls`, `method` (GET), `headers`, `body`, `repeat` (1), `ms` (its timeout) | reports `status` and `body` as JSON |
//! | `reach` | `path`, `address` | reports as JSON what it got of environment, file, TCP, UDP, HTTP |
//!
//! # Steps that go on
//!
//! An error from the host is reported.
//!
//! | Step | Options (defaults) | Effect |
//! |---|---|---|
//! | `charge` | `counter` (probe), `scope` (server), `window` (60), `sliding` (false), `amount` (1), `max` (1), `rule`, `message` | |
//! | `rewrite` | `with` (JSON) or `text` (as it is) | calls `set-arguments` |
//! | `swap` | `key` (key), `expected`, `value`, `repeat` (1), `ttl` | reports `conflict` if it fails |
//! | `print` | `text`, `repeat` (1), `stderr` (false) | adds no newline |
//! | `sleep` | `ms` (an hour) | |
//! | `allocate` | `mib` (1) | never frees it |
//! | `random` | `bytes` (1) | |
//! | `send` | as `fetch` | does not wait for the response |
//! | `hoard` | as `fetch` | never frees the response |
//! | `read` | | reads the arguments |
//!
//! # Steps that misbehave
//!
//! `panic`, `exit`, `spin`, `doze` (endless tiny sleeps), `recurse`, `grow` (memory), `reread`,
//! `flood-logs`, `flood-charges`, `flood-store`, `flood-gets`, `flood-handles`, `flood-requests`,
//! `flood-fetches` (options as `fetch`).
#![cfg(target_family = "wasm")]

mod fetch;
mod steps;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::bindings::exports::wicket::policy::hooks::Guest;
use crate::bindings::wicket::policy::call;
use crate::bindings::wicket::policy::types::{Interests, Review, Verdict};
use crate::steps::{Outcome, run};

#[allow(unsafe_code)]
mod bindings {
    use super::Probe;

    // The interface as released, so that every test also shows that such a component still works.
    wit_bindgen::generate!({ path: "wit-0.1.0", world: "plugin" });
    export!(Probe);
}

static CONFIG: OnceLock<Value> = OnceLock::new();
static HOOKS_RUN: AtomicU64 = AtomicU64::new(0);

struct Probe;

impl Guest for Probe {
    fn configure(config: String) -> Result<Interests, String> {
        let config = serde_json::from_str(&config).map_err(|error| error.to_string())?;
        let config = CONFIG.get_or_init(|| config);
        if let Outcome::Deny(reason) = run(&config["configure"], None) {
            return Err(reason.message);
        }
        let mut interests = Interests::empty();
        if let Some(names) = config["interests"].as_array() {
            for name in names {
                let flag =
                    name.as_str().and_then(|name| Interests::from_name(&name.to_uppercase()));
                interests |= flag.ok_or_else(|| format!("unknown interest {name}"))?;
            }
        } else {
            let has = |key| config.get(key).is_some();
            interests.set(Interests::LISTINGS, has("list") || has("hide"));
            interests.set(Interests::RESULTS, has("result"));
        }
        Ok(interests)
    }

    fn on_list() -> bool {
        let config = begin_hook();
        let hidden =
            config["hide"].as_array().is_some_and(|all| all.contains(&call::name().into()));
        matches!(run(&config["list"], None), Outcome::Allow) && !hidden
    }

    fn on_call() -> Verdict {
        let config = begin_hook();
        let script = config["tools"].get(call::name()).or(config.get("call"));
        match run(&script.cloned().unwrap_or_else(|| argument("probe")), None) {
            Outcome::Allow => Verdict::Allow,
            Outcome::Deny(reason) => Verdict::Deny(reason),
            Outcome::Ask(approval) => Verdict::Ask(approval),
            Outcome::Replace(_) => panic!("only on-result can replace"),
        }
    }

    fn on_result(response: String) -> Review {
        let script = begin_hook().get("result");
        match run(&script.cloned().unwrap_or_else(|| argument("probe_result")), Some(&response)) {
            Outcome::Allow => Review::Keep,
            Outcome::Deny(reason) => Review::Withhold(reason),
            Outcome::Replace(response) => Review::Replace(response),
            Outcome::Ask(_) => panic!("only on-call can ask"),
        }
    }
}

fn begin_hook() -> &'static Value {
    HOOKS_RUN.fetch_add(1, Ordering::Relaxed);
    CONFIG.get().expect("configure runs first")
}

fn argument(name: &str) -> Value {
    let arguments: Value = serde_json::from_str(&call::arguments()).expect("arguments are JSON");
    arguments[name].clone()
}

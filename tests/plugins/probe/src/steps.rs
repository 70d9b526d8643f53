//! The steps of a script, as listed in the crate's documentation.

use std::hint::black_box;
use std::io::Write;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, fs, io, mem, net, thread};

use serde_json::{Value, json};
use wasip2::http::types::{Fields, Method, OutgoingRequest};

use crate::bindings::wicket::policy::types::{Approval, Quota, Reason, Scope, Window};
use crate::bindings::wicket::policy::{call, store};
use crate::{CONFIG, HOOKS_RUN, fetch};

pub enum Outcome {
    Allow,
    Deny(Reason),
    Ask(Approval),
    Replace(String),
}

pub fn run(script: &Value, response: Option<&str>) -> Outcome {
    let steps = match script {
        Value::Null => &[],
        Value::Array(steps) => steps.as_slice(),
        step => std::slice::from_ref(step),
    };
    let answer = |step| Step(step).run(response).unwrap_or_else(|error| Some(report(error)));
    steps.iter().find_map(answer).unwrap_or(Outcome::Allow)
}

struct Step<'a>(&'a Value);

impl Step<'_> {
    fn run(&self, response: Option<&str>) -> Result<Option<Outcome>, String> {
        let name = self.0.as_str().unwrap_or_else(|| self.text("do", ""));
        let key = self.text("key", "key");
        Ok(Some(match name {
            "allow" => Outcome::Allow,
            "deny" => Outcome::Deny(self.reason()),
            "ask" => Outcome::Ask(Approval {
                reason: self.reason(),
                expires_in_seconds: self.seconds("expires"),
            }),
            "replace" => Outcome::Replace(self.json()),
            "substitute" => Outcome::Replace(
                response.unwrap_or_default().replace(self.text("from", ""), self.text("to", "")),
            ),
            "echo" => report(echo(response)),
            "count" => report(HOOKS_RUN.load(Ordering::Relaxed)),
            "get" => report(json!(store::get(key)?)),
            "increment" => report(increment(key)?),
            "fetch" => report(fetch::fetch(self.0)?),
            "reach" => report(reach(self.text("path", ""), self.text("address", ""))),
            _ => return self.act(name).map(|()| None),
        }))
    }

    fn act(&self, name: &str) -> Result<(), String> {
        match name {
            "charge" => call::charge(&self.quota()),
            "rewrite" => call::set_arguments(&self.json())?,
            "swap" => {
                let value = self.0["value"].as_str().map(|value| self.repeated(value));
                let (key, expected) = (self.text("key", "key"), self.0["expected"].as_str());
                if !store::swap(key, expected, value.as_deref(), self.seconds("ttl"))? {
                    return Err("conflict".into());
                }
            }
            "print" if self.0["stderr"] == true => {
                eprint!("{}", self.repeated(self.text("text", "")))
            }
            "print" => {
                print!("{}", self.repeated(self.text("text", "")));
                io::stdout().flush().map_err(|error| error.to_string())?;
            }
            "sleep" => thread::sleep(Duration::from_millis(self.number("ms", 3_600_000))),
            "allocate" => allocate(self.number("mib", 1) as usize),
            "random" => drop(wasip2::random::random::get_random_bytes(self.number("bytes", 1))),
            "send" => mem::forget(fetch::send(self.0)?),
            "hoard" => mem::forget(fetch::receive(self.0)?),
            "read" => drop(call::arguments()),
            "panic" => panic!("the probe was told to panic"),
            "exit" => std::process::exit(1),
            "recurse" => _ = black_box(recurse(0)),
            _ => {
                for round in 0.. {
                    self.misbehave(name, round)?;
                }
            }
        }
        Ok(())
    }

    /// One round of a step that never ends.
    fn misbehave(&self, name: &str, round: u64) -> Result<(), String> {
        match name {
            "spin" => _ = black_box(round),
            "doze" => thread::sleep(Duration::from_micros(200)),
            "grow" => allocate(8),
            "reread" => drop(call::arguments()),
            "flood-logs" => println!("line {round}"),
            "flood-charges" => call::charge(&self.quota()),
            "flood-store" => {
                store::swap(&format!("flood/{round}"), None, Some(&"x".repeat(60_000)), None)?;
            }
            "flood-gets" => drop(store::get("key")?),
            "flood-handles" => mem::forget(wasip2::cli::stdout::get_stdout()),
            "flood-fetches" => drop(fetch::fetch(self.0)),
            "flood-requests" => {
                let request = OutgoingRequest::new(Fields::new());
                let _ = request.set_method(&Method::Other("X".repeat(1 << 20)));
                mem::forget(request);
            }
            _ => return Err(format!("unknown step {}", self.0)),
        }
        Ok(())
    }

    fn quota(&self) -> Quota {
        let seconds = self.seconds("window").unwrap_or(60);
        let window = if self.0["sliding"] == true { Window::Sliding } else { Window::Fixed };
        Quota {
            counter: self.text("counter", "probe").into(),
            scope: match self.text("scope", "server") {
                "session" => Scope::Session,
                "grant" => Scope::Grant,
                "server" => Scope::Server,
                "global" => Scope::Global,
                other => panic!("unknown scope {other}"),
            },
            window: window(seconds),
            amount: self.number("amount", 1),
            max: self.number("max", 1),
            when_exceeded: self.reason(),
        }
    }

    fn reason(&self) -> Reason {
        let message = self.repeated(self.text("message", "denied by the probe"));
        Reason { rule: self.text("rule", "probe").into(), message }
    }

    fn json(&self) -> String {
        self.0["text"].as_str().map_or_else(|| self.0["with"].to_string(), String::from)
    }

    fn repeated(&self, text: &str) -> String {
        text.repeat(self.number("repeat", 1) as usize)
    }

    fn text(&self, option: &str, default: &'static str) -> &str {
        self.0[option].as_str().unwrap_or(default)
    }

    fn number(&self, option: &str, default: u64) -> u64 {
        self.0[option].as_u64().unwrap_or(default)
    }

    fn seconds(&self, option: &str) -> Option<u32> {
        self.0[option].as_u64().map(|seconds| seconds as u32)
    }
}

fn report(message: impl ToString) -> Outcome {
    Outcome::Deny(Reason { rule: "probe".into(), message: message.to_string() })
}

/// The fields that hold JSON are reported as text, exactly as they came.
fn echo(response: Option<&str>) -> Value {
    let case = |debug: String| debug.rsplit("::").next().map(str::to_lowercase);
    json!({
        "id": call::id(),
        "kind": case(format!("{:?}", call::kind())),
        "server": call::server(),
        "name": call::name(),
        "definition": call::definition(),
        "category": case(format!("{:?}", call::category())),
        "grant": call::grant(),
        "session": call::session(),
        "claims": call::claims(),
        "time": call::time(),
        "arguments": call::arguments(),
        "config": CONFIG.get(),
        "response": response,
    })
}

fn increment(key: &str) -> Result<u64, String> {
    loop {
        let old = store::get(key)?;
        let sum = old.as_deref().and_then(|old| old.parse().ok()).unwrap_or(0) + 1;
        if store::swap(key, old.as_deref(), Some(&format!("{sum}")), None)? {
            return Ok(sum);
        }
    }
}

fn reach(path: &str, address: &str) -> Value {
    let response = fetch::receive(&json!({"address": address}));
    json!({
        "environment": env::vars().count() + env::args().count(),
        "file": fs::read(path).is_ok(),
        "tcp": net::TcpStream::connect(address).is_ok(),
        "udp": net::UdpSocket::bind(address).is_ok(),
        "http": response.map_or_else(|error| error, |ok| ok.status().to_string()),
    })
}

fn allocate(mib: usize) {
    mem::forget(black_box(Vec::<u8>::with_capacity(mib << 20)));
}

/// Keeps nothing in linear memory, so that it is the engine's stack that runs out.
#[expect(unconditional_recursion)]
#[inline(never)]
fn recurse(depth: u64) -> u64 {
    recurse(depth + 1).rotate_left(1) ^ HOOKS_RUN.fetch_add(depth, Ordering::Relaxed)
}

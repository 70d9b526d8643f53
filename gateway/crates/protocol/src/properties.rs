//! Seeded property tests: the envelope parser against a tree that keeps every key it is given.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const MAX_DEPTH: usize = 6;

#[derive(Debug, Clone)]
enum Tree {
    Scalar(&'static str),
    List(Vec<Tree>),
    Map(Vec<(Key, Tree)>),
}

#[derive(Debug, Clone)]
struct Key {
    text: &'static str,
    escaped: bool,
}

impl Key {
    fn render(&self) -> String {
        let escape = |letter: char| format!("\\u{:04x}", letter as u32);
        if self.escaped {
            format!("\"{}\"", self.text.chars().map(escape).collect::<String>())
        } else {
            serde_json::to_string(self.text).unwrap()
        }
    }
}

impl Tree {
    fn render(&self) -> String {
        match self {
            Self::Scalar(text) => text.to_string(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::render).collect::<Vec<_>>().join(" ,"))
            }
            Self::Map(members) => {
                let members = members
                    .iter()
                    .map(|(key, value)| format!("{} : {}", key.render(), value.render()));
                format!("{{{}}}", members.collect::<Vec<_>>().join(",\t"))
            }
        }
    }

    fn children(&self) -> Vec<&Tree> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::List(items) => items.iter().collect(),
            Self::Map(members) => members.iter().map(|(_, value)| value).collect(),
        }
    }

    fn depth(&self) -> usize {
        let below = self.children().into_iter().map(Self::depth).max().unwrap_or(0);
        below + usize::from(!matches!(self, Self::Scalar(_)))
    }

    fn repeats_a_key(&self) -> bool {
        let mut seen = HashSet::new();
        matches!(self, Self::Map(members) if members.iter().any(|(key, _)| !seen.insert(key.text)))
            || self.children().into_iter().any(Self::repeats_a_key)
    }
}

fn key(texts: &'static [&'static str]) -> impl Strategy<Value = Key> {
    (prop::sample::select(texts), any::<bool>()).prop_map(|(text, escaped)| Key { text, escaped })
}

fn tree() -> impl Strategy<Value = Tree> {
    const SCALARS: &[&str] = &[
        "null",
        "true",
        "-0",
        "1.50",
        "1e400",
        "123456789012345678901234567890",
        r#""\\""#,
        r#""\":{[é""#,
    ];
    prop::sample::select(SCALARS).prop_map(Tree::Scalar).prop_recursive(7, 40, 3, |inner| {
        let keys = key(&["a", "A", "b", "c", "id", "é", "\"", "\\", ":", ""]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Tree::List),
            prop::collection::vec((keys, inner), 0..4).prop_map(Tree::Map),
        ]
    })
}

fn call(arguments: &Tree, extra: &Key, id: &str) -> String {
    let params = format!(r#"{{"name":"t\u006fol", "arguments":{}}}"#, arguments.render());
    format!(
        r#"{{"id":{id},{}:1.0,"jsonrpc":"2.0","method":"tools\/call","params":{params}}}"#,
        extra.render()
    )
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_call_is_refused_or_relayed_unchanged(
        arguments in tree(),
        extra in key(&["x", "y", "ids", "trace", "é", "Method", "param\u{17f}", "id", "result"]),
    ) {
        let ambiguous = ["Method", "param\u{17f}", "id", "result"].contains(&extra.text)
            || arguments.repeats_a_key()
            || arguments.depth() + 2 > MAX_DEPTH;
        match Incoming::parse(call(&arguments, &extra, "\"mine\"").into(), MAX_DEPTH) {
            Ok(Incoming::One(Message::Request(request))) => {
                prop_assert!(!ambiguous);
                prop_assert_eq!(request.method(), "tools/call");
                prop_assert_eq!(request.params.text("name").unwrap(), "tool");
                prop_assert_eq!(request.encode(&Json::of(&9)), call(&arguments, &extra, "9"));
            }
            Ok(other) => prop_assert!(false, "read as {other:?}"),
            Err(refusal) => prop_assert!(ambiguous, "{refusal:?}"),
        }
    }

    #[test]
    fn damaged_text_is_accepted_only_if_it_is_json(arguments in tree(), at: prop::sample::Index, byte: u8) {
        let mut bytes = call(&arguments, &Key { text: "x", escaped: false }, "1").into_bytes();
        *at.get_mut(&mut bytes) = byte;
        let is_json = str::from_utf8(&bytes).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        prop_assert!(is_json || Incoming::parse(bytes.into(), MAX_DEPTH).is_err());
    }
}

//! A policy file is refused with a printable reason, or keeps its meaning and decides calls.
//!
//! Comments of the form `#> NAME ARGUMENTS` are the calls to try.
#![no_main]

use std::mem::discriminant;

use wicket_document::Document;
use wicket_fuzz::{is_json, reference};
use wicket_protocol::{Json, strict};
use wicket_rules::Rules;
use wicket_sdk::testing::FakeCall;
use wicket_sdk::{Plugin, Verdict};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let document = match Document::parse("policy.yaml".into(), input) {
        Ok(document) => document,
        Err(error) => {
            check_printable(&error.to_string());
            let as_json = Document::parse("policy.json".into(), input);
            return check_printable(&as_json.err().expect("no name makes it valid").to_string());
        }
    };
    let json = to_json(&document);
    assert!(is_json(json.as_bytes()));
    let again = Document::parse("policy.json".into(), json.as_bytes());
    assert_eq!(to_json(&again.expect("what was written can be read")), json);
    if let Some(expected) = reference(input) {
        assert_eq!(reference(json.as_bytes()), Some(expected));
    }

    match wicket_sdk::load::<Rules>(&json) {
        Ok((rules, _)) => {
            let text = String::from_utf8_lossy(input);
            let calls = text.lines().filter_map(|line| line.strip_prefix("#> ")?.split_once(' '));
            calls.for_each(|(name, arguments)| check_call(&rules, name, arguments));
        }
        Err(error) => {
            let text = error.to_string();
            let mut places = text.match_indices(": ").map(|(end, _)| &text[..end]);
            let place = places.find_map(|pointer| document.root.resolve(pointer));
            assert!(place.is_some() || !text.starts_with('/'), "{text:?} points nowhere");
            let span = place.map_or(document.root.span, |(node, _)| node.span);
            check_printable(&document.source.error(span, text).to_string());
        }
    }
});

fn to_json(document: &Document) -> String {
    document.root.to_json(&mut |text, _| Ok(text.into())).expect("no string is refused")
}

fn check_printable(message: &str) {
    assert!(message.chars().all(|letter| letter == '\n' || !letter.is_control()), "{message:?}");
}

fn check_call(rules: &Rules, name: &str, arguments: &str) {
    // The gateway shows a plugin no other arguments than these.
    let Ok(arguments) = Json::parse(arguments.to_owned().into()) else { return };
    if !arguments.is_object() || strict::check(&arguments, 64).is_err() {
        return;
    }
    for kind in [FakeCall::tool, FakeCall::resource, FakeCall::prompt] {
        let call = kind(name).with_arguments(arguments.as_str());
        let verdict = rules.on_call(&call);
        if matches!(verdict, Verdict::Deny(_)) {
            assert!(call.charges.borrow().is_empty(), "a denied call was charged");
        } else {
            assert!(rules.on_list(&call), "a hidden tool was let through");
        }

        // Key order, spacing and escapes change nothing for a server, so nothing here.
        let respelled = kind(name).with_arguments(&arguments.sorted());
        assert_eq!(discriminant(&rules.on_call(&respelled)), discriminant(&verdict));
        assert_eq!(respelled.charges, call.charges);
    }
}

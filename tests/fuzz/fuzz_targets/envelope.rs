//! A message is refused, or read as serde_json reads it and passed on with the same meaning.
#![no_main]

use bytes::Bytes;
use serde_json::Value;
use wicket_fuzz::{is_json, reference};
use wicket_protocol::{Glimpse, Incoming, Json, Message, strict, to_line};

/// Low, so that small inputs reach it.
const MAX_DEPTH: usize = 8;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bytes = Bytes::copy_from_slice(input);
    let expected = reference(input);
    check_glimpse(input);

    assert_eq!(Json::parse(bytes.clone()).is_ok(), is_json(input));
    if let (Ok(json), Some(expected)) = (Json::parse(bytes.clone()), &expected) {
        assert_eq!(strict::check(&json, MAX_DEPTH).is_ok(), is_unambiguous(input, expected));
        for text in [json.compact(), json.sorted(), json.indented()] {
            assert_eq!(reference(text.as_bytes()).as_ref(), Some(expected));
        }
    }

    if let Ok(message) = Message::parse(bytes.clone()) {
        assert!(is_json(input));
        check_message(&message, expected.as_ref());
    }

    match Incoming::parse(bytes, MAX_DEPTH) {
        Err(refusal) => assert!(is_json(&refusal.encode())),
        Ok(Incoming::One(message)) => {
            assert!(expected.as_ref().is_none_or(|expected| is_unambiguous(input, expected)));
            check_message(&message, expected.as_ref());
            // A glimpse does not resolve escapes in keys.
            if let (Message::Request(request), false) = (&message, input.contains(&b'\\')) {
                assert_eq!(Glimpse::of(input).request_id().as_ref(), Some(request.id()));
            }
        }
        Ok(Incoming::Batch(messages)) => {
            assert!(is_json(input));
            if let Some(expected) = &expected {
                assert_eq!(expected.as_array().map(Vec::len), Some(messages.len()));
                assert_eq!(members_written(input), members_kept(expected));
            }
            for (index, message) in messages.iter().enumerate() {
                check_message(message, expected.as_ref().map(|batch| &batch[index]));
            }
        }
    }
});

fn check_message(message: &Message, expected: Option<&Value>) {
    let encoded = encode(message);
    let again = Message::parse(encoded.clone()).expect("what was written can be read");
    assert_eq!(encode(&again), encoded);
    let line = to_line(encoded);
    assert_eq!(memchr::memchr2(b'\n', b'\r', &line), Some(line.len() - 1));

    let Some(mut expected) = expected.cloned() else { return };
    let value = |json: &Json| reference(json.as_str().as_bytes());
    match message {
        Message::Request(request) => {
            assert_eq!(expected["method"], request.method());
            assert_eq!(value(request.id()).as_ref(), expected.get("id"));
            assert_eq!(request.params.text("name").as_deref(), expected["params"]["name"].as_str());
            let arguments = request.params.get("arguments").and_then(value);
            assert_eq!(arguments.as_ref(), expected["params"].get("arguments"));
        }
        Message::Notification(notification) => {
            assert_eq!(expected["method"], notification.method());
            assert_eq!(expected.get("id"), None);
        }
        Message::Response(response) => {
            assert_eq!(expected.get("method"), None);
            assert_eq!(response.error().is_none(), expected["error"].is_null());
            // A missing id is written as null.
            expected["id"] = expected["id"].take();
        }
    }
    assert_eq!(reference(&line), Some(expected));
}

fn encode(message: &Message) -> Bytes {
    match message {
        Message::Request(request) => request.encode(request.id()),
        Message::Notification(notification) => notification.encode(),
        Message::Response(response) => response.encode(response.id()),
    }
}

fn check_glimpse(input: &[u8]) {
    let (whole, mut pieces) = (Glimpse::of(input), Glimpse::default());
    input.chunks(3).for_each(|piece| pieces.feed(piece));
    assert_eq!(whole.request_id(), pieces.request_id());
    assert_eq!(whole.response_id(), pieces.response_id());
}

/// serde_json keeps one member for a repeated key, so it then has fewer than the text.
fn is_unambiguous(text: &[u8], value: &Value) -> bool {
    members_written(text) == members_kept(value) && depth(value) <= MAX_DEPTH
}

fn members_written(text: &[u8]) -> usize {
    let (mut colons, mut in_string, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b':' if !in_string => colons += 1,
            _ => {}
        }
    }
    colons
}

fn members_kept(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(members_kept).sum(),
        Value::Object(members) => members.len() + members.values().map(members_kept).sum::<usize>(),
        _ => 0,
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

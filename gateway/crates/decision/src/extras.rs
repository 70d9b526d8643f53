//! What a request holds for the server beside its name and arguments: `_meta`, and unknown `params`.
//!
//! Servers act on these too, so a person is shown them. But clients put a fresh id there with each
//! try, so a retry is matched without its ids, and then sent with the extras that were shown.

use serde_json::{Map, Value};
use wicket_protocol::{Json, Object, meta};

/// They are stored until the approval has been forgotten.
pub const MAX_BYTES: usize = 16 << 10;

/// `params` that the person sees otherwise, or that only say how the answer is to come back.
const OWN_PARAMS: [&str; 3] = ["arguments", "task", "_meta"];

/// What a later round adds to a call.
const ROUND_PARAMS: [&str; 2] = ["inputResponses", "requestState"];

/// Keys of `_meta` that the protocol needs from each try.
const OWN_META: [&str; 7] = [
    "progressToken",
    "traceparent",
    "tracestate",
    meta::PROTOCOL_VERSION,
    meta::CLIENT_CAPABILITIES,
    meta::CLIENT_INFO,
    meta::LOG_LEVEL,
];

/// The endings of keys whose values are taken to be new with each try.
const FRESH_KEYS: &str = "id token nonce key trace span call request";

/// The endings of keys whose values choose where or how the call acts, whatever they look like.
const LASTING_KEYS: &str = "account bucket cluster customer database dry dryrun env environment \
                            org organization owner profile project region repo repository role \
                            team tenant user workspace zone";

/// Splits `params` into what belongs to this try, and the extras. `name` is the key that names
/// the tool, prompt or resource.
fn split(params: &Object, name: &str, is_later_round: bool) -> (Object, Object) {
    let (mut own, mut extras) = partition(params, |key| {
        key == name || OWN_PARAMS.contains(&key) || is_later_round && ROUND_PARAMS.contains(&key)
    });
    match params.object("_meta").map(|meta| partition(&meta, |key| OWN_META.contains(&key))) {
        Some((_, other)) if other.is_empty() => {}
        Some((needed, other)) => {
            own.set("_meta", needed);
            extras.set("_meta", other);
        }
        None => own.remove("_meta").into_iter().for_each(|it| extras.set("_meta", it)),
    }
    (own, extras)
}

fn partition(object: &Object, is_first: impl Fn(&str) -> bool) -> (Object, Object) {
    let (mut first, mut second) = (Object::default(), Object::default());
    for (key, value) in object.iter() {
        if is_first(key) { &mut first } else { &mut second }.set(key, value.clone());
    }
    (first, second)
}

/// As compact JSON, unless there are none.
pub fn of(params: &Object, name: &str) -> Option<String> {
    let (_, extras) = split(params, name, false);
    (!extras.is_empty()).then(|| extras.to_json().compact())
}

/// Puts `shown` in place of the extras of `params`.
pub fn restore(params: &mut Object, name: &str, shown: Option<&str>, is_later_round: bool) {
    let (mut own, _) = split(params, name, is_later_round);
    let shown = shown.and_then(|it| Object::parse(it.to_owned().into()).ok()).unwrap_or_default();
    for (key, value) in shown.iter() {
        match value.object() {
            Ok(other) if key == "_meta" => own.edit(key, |meta| {
                other.iter().for_each(|(key, value)| meta.set(key, value.clone()));
            }),
            // A later round has its own answers.
            _ if own.has(key) => {}
            _ => own.set(key, value.clone()),
        }
    }
    *params = own;
}

/// The part of `extras` that a retry is expected to repeat, in one spelling. A call that differs in
/// it is another call, and should not silently run as the one that was approved.
pub fn lasting(extras: &str) -> Option<String> {
    lasting_part(serde_json::from_str(extras).ok()?).map(|it| Json::from(it).sorted())
}

fn lasting_part(value: Value) -> Option<Value> {
    match value {
        Value::Object(members) => {
            let kept: Map<_, _> = members.into_iter().filter_map(lasting_member).collect();
            (!kept.is_empty()).then_some(kept.into())
        }
        // Ids, counts and times have digits.
        other => (!other.to_string().contains(|it: char| it.is_ascii_digit())).then_some(other),
    }
}

fn lasting_member((key, value): (String, Value)) -> Option<(String, Value)> {
    // What precedes a slash is the vendor's prefix.
    let name = key.rsplit('/').next().unwrap_or_default().to_lowercase();
    let letters = name.replace(|it: char| !it.is_ascii_alphabetic(), "");
    let endings = "uuid guid apikey accesstoken id name key number token slug code arn";
    let singular = letters.trim_end_matches('s');
    let stem = endings.split(' ').find_map(|it| singular.strip_suffix(it)).unwrap_or(singular);
    if LASTING_KEYS.split(' ').any(|it| stem.ends_with(it)) {
        Some((key, value))
    } else if !value.is_object() && FRESH_KEYS.split(' ').any(|it| name.ends_with(it)) {
        None
    } else {
        Some((key, lasting_part(value)?))
    }
}

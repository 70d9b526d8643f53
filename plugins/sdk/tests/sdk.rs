#![cfg(test)]

use serde::Deserialize;
use wicket_sdk::testing::FakeCall;
use wicket_sdk::{Call, Json, JsonError, Object, Plugin, Verdict, load};

#[derive(Deserialize)]
struct Unit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ports {
    #[serde(default)]
    ports: Vec<u16>,
}

impl Plugin for Unit {
    fn on_call(&self, _call: &dyn Call) -> Verdict {
        Verdict::Allow
    }
}

impl Plugin for Ports {
    fn on_call(&self, _call: &dyn Call) -> Verdict {
        Verdict::Allow
    }
}

#[test]
fn no_configuration_suits_any_plugin_that_needs_none() {
    for config in ["null", "{}"] {
        assert_eq!(load::<Unit>(config).err(), None);
        assert_eq!(load::<Ports>(config).unwrap().0.ports, [0; 0]);
    }
}

#[test]
fn configuration_errors_point_and_suggest() {
    assert_eq!(
        load::<Ports>(r#"{"prots": []}"#).err().unwrap(),
        "/prots: unknown key `prots`\nhelp: did you mean `ports`?"
    );
    assert_eq!(
        load::<Ports>(r#"{"ports": [1, "a"]}"#).err().unwrap(),
        r#"/ports/1: invalid type: string "a", expected u16"#
    );
}

#[test]
fn a_lookup_refuses_other_spellings_in_objects_of_any_size() {
    for padding in [0, 5000] {
        let others: String = (0..padding).map(|n| format!(r#""p{n}": 0, "#)).collect();
        let get = |members: &str| {
            let text = format!("{{{others}{members}}}");
            Object::parse(&text)?.get("kids").map(|value| value.map(|json| json.text().to_owned()))
        };
        assert_eq!(get(r#""\ud800": 1, "k\u0069ds": 1e400"#), Ok(Some("1e400".into())));
        assert_eq!(get(r#""kid": 1, "KID": 1"#), Ok(None));
        for found in ["kids", "Kids", "\u{212a}ids", "kidſ", "kıds", "kİds"] {
            let expected = Err(JsonError::Ambiguous { wanted: "kids".into(), found: found.into() });
            assert_eq!(get(&format!(r#""kids": 1, "{found}": 2"#)), expected);
        }
    }
}

#[test]
fn a_null_field_is_absent() {
    let json = Json::parse(r#"{"a": null, "b": 2}"#).unwrap();
    assert_eq!((json.field::<u8>("a"), json.field::<u8>("b")), (Ok(None), Ok(Some(2))));
}

#[test]
fn the_fake_store_compares_and_expires() {
    let call = FakeCall::tool("t");
    assert_eq!(call.store().swap("k", None, Some("1"), Some(2)), Ok(true));
    assert_eq!(call.store().swap("k", None, Some("2"), None), Ok(false));
    assert_eq!(FakeCall { time: 1999, ..call.clone() }.store().get("k"), Ok(Some("1".into())));
    assert_eq!(FakeCall { time: 2000, ..call }.store().get("k"), Ok(None));
}

#[test]
fn folds_every_vector() {
    let vectors: serde_json::Value = serde_json::from_str(include_str!("fold.json")).unwrap();
    let groups: Vec<Vec<String>> = serde_json::from_value(vectors["groups"].clone()).unwrap();
    for group in groups {
        for spelling in &group {
            assert_eq!(wicket_sdk::fold_case(spelling), group[0], "{spelling}");
        }
    }
}

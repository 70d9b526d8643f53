//! Files that are plugins, and files that are not.

use serde_json::json;
use wicket_base::digest::sha256;
use wicket_host::*;

use crate::support::*;

#[tokio::test]
async fn a_plugin_knows_what_it_was_made_from() {
    let plugin = plain_probe().await;
    assert_eq!(&**plugin.name(), "probe");
    assert_eq!(**plugin.digest(), hex::encode(sha256(&*PROBE)));
    assert!(*plugin.spec() == probe(json!({})));
}

#[tokio::test]
async fn a_component_built_against_the_first_release_loads() {
    let frozen = include_bytes!("../../../../../tests/plugins/probe/wit-0.1.0/policy.wit");
    let released = "2f57a3c41af2741a6f0aa7a241eb5c92fb3ac9326bd0ab13809690545af07c73";
    assert_eq!(hex::encode(sha256(frozen)), released, "a released interface never changes");

    // The probe is built from that copy, and imports every function in it.
    let plugin = plain_probe().await;
    let inspection = HOST.inspect(&plugin.spec().code).await.unwrap();
    assert_eq!(inspection.interface, "wicket:policy@0.1.0");
    assert_eq!(run(&plugin, json!("allow")).await.unwrap().verdict, Verdict::Allow);
}

#[tokio::test]
async fn permissions_are_read_from_the_imports() {
    let minimal = include_str!("../../../../../tests/plugins/minimal.wat");
    let reader = r#"(component (import "wicket:policy/call@0.1.0"
        (instance (export "name" (func (result string)))))"#;
    let reader = wat::parse_str(minimal.replace("(component", reader)).unwrap();
    let inspection = HOST.inspect(&Code::Component(reader.into())).await.unwrap();
    assert_eq!(inspection.imports, ["wicket:policy/call@0.1.0"]);
    assert!(inspection.permissions.is_empty());

    let inspection = HOST.inspect(&plain_probe().await.spec().code).await.unwrap();
    assert_eq!(inspection.permissions, ["store", "http", "rewrite"]);
}

#[tokio::test]
async fn every_built_in_is_embedded_and_runs() {
    let built_in = |name| PluginSpec {
        code: Code::BuiltIn(name),
        config: "not JSON".into(),
        ..spec(Vec::new())
    };
    for name in BUILT_INS {
        let loaded = load(built_in(name)).await;
        assert!(matches!(loaded, Err(LoadError::Rejected(_))), "{loaded:?}");
    }
    assert!(matches!(load(built_in("other")).await, Err(LoadError::UnknownBuiltIn("other"))));
}

#[tokio::test]
async fn a_rejection_is_passed_on_untouched_but_bounded() {
    let rejection = async |repeat: usize| {
        let script = json!({"do": "deny", "message": "é\n", "repeat": repeat});
        match load(probe(json!({"configure": script}))).await {
            Err(LoadError::Rejected(text)) => text,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(rejection(2).await, "é\né\n");
    let long = rejection(100_000).await;
    assert!(long.len() <= 64 << 10 && long.ends_with('…'));
}

#[tokio::test]
async fn other_files_are_named_for_what_they_are() {
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let minimal = include_str!("../../../../../tests/plugins/minimal.wat");
    let foreign_import = "(component (import \"a:b/c\" (instance (export \"f\" (func))))";
    for (wasm, expected) in [
        (Vec::new(), "is empty"),
        (b"(component)".to_vec(), "not WebAssembly"),
        (wat("(module)"), "core WebAssembly module"),
        (wat("(module (func))"), "core WebAssembly module"),
        (wat("(component (instance $i) (export \"a:b/c\" (instance $i)))"), "exports a:b/c, not"),
        (wat(&minimal.replace("@0.1.0", "@0.2.0")), "exports wicket:policy/hooks@0.2.0"),
        (wat(&minimal.replace("(component", foreign_import)), "a:b/c"),
        (wat(&minimal.replace("(export \"on-list\" (func $on-list))", "")), "on-list"),
        (wat(&minimal.replace("(result bool)", "(result u32)")), "does not fit"),
        (minimal_component("(func (result i32))"), "not a valid component"),
    ] {
        let error = load(spec(wasm)).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

#[tokio::test]
async fn a_file_cut_anywhere_is_called_truncated() {
    let whole = minimal_component("");
    let export = b"hooks@0.1.0";
    let last_needed = whole.windows(export.len()).position(|bytes| bytes == export).unwrap();
    let cuts = (1..last_needed).step_by(3).map(|end| whole[..end].to_vec());
    for wasm in cuts.chain([PROBE[..PROBE.len() / 2].to_vec()]) {
        let end = wasm.len();
        let error = load(spec(wasm)).await.unwrap_err().to_string();
        assert!(error.contains("truncated"), "cut at {end}: {error}");
    }
}

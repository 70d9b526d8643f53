//! Checks what a toolchain made, without the seconds that compiling it would take.

use wasmparser::{Parser, Payload};

use super::error::BuildError;

/// A patch version only adds to the interface.
const HOOKS: &str = "wicket:policy/hooks@0.1.";

pub fn check(wasm: &[u8]) -> Result<(), BuildError> {
    if !Parser::is_component(wasm) {
        return Err(BuildError::NotAPlugin("its output is not a WebAssembly component".into()));
    }
    let exports = exports(wasm).map_err(|error| BuildError::NotAPlugin(error.to_string()))?;
    if exports.iter().any(|name| name.starts_with(HOOKS)) {
        return Ok(());
    }
    Err(BuildError::NotAPlugin(format!(
        "the component exports {exports:?}, not {HOOKS}x; build it against the `plugin` world of \
         wit/policy.wit (in Rust, call `wicket_sdk::export!`)"
    )))
}

fn exports(wasm: &[u8]) -> wasmparser::Result<Vec<&str>> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    names.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

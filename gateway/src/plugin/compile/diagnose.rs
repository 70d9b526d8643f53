//! Says what a file is when it is not a plugin.

use wasmtime::component::Component;

use crate::plugin::{LoadError, text};

const MAGIC: &[u8] = b"\0asm";
/// The four bytes after the magic number, in a core module.
const CORE_VERSION: &[u8] = &[1, 0, 0, 0];
/// A patch version only adds to the interface.
const HOOKS_EXPORT: &str = "wicket:policy/hooks@0.1.";

pub fn header(wasm: &[u8]) -> Result<(), LoadError> {
    match wasm.strip_prefix(MAGIC) {
        None if wasm.is_empty() => Err(LoadError::Empty),
        None if MAGIC.starts_with(wasm) => Err(LoadError::Truncated),
        None => Err(LoadError::NotWasm),
        Some(rest) if rest.len() <= CORE_VERSION.len() && rest != CORE_VERSION => {
            Err(LoadError::Truncated)
        }
        Some(rest) if rest.starts_with(CORE_VERSION) => Err(LoadError::CoreModule),
        Some(_) => Ok(()),
    }
}

/// Explains a failure to compile.
pub fn invalid(error: wasmtime::Error) -> LoadError {
    let cause = text::line(error.root_cause());
    // The parser's errors have no kinds, only words.
    if cause.contains("unexpected end") || cause.contains("extends past") {
        LoadError::Truncated
    } else {
        LoadError::Invalid(cause)
    }
}

pub fn exports(component: &Component) -> Result<(), LoadError> {
    let shape = component.component_type();
    let names: Vec<_> = shape.exports(component.engine()).map(|(name, _)| name).collect();
    if names.iter().any(|name| name.starts_with(HOOKS_EXPORT)) {
        Ok(())
    } else if names.is_empty() {
        // Exports come last, so a file cut between two sections is valid but has none.
        Err(LoadError::OtherInterface("nothing (it may be truncated)".into()))
    } else {
        Err(LoadError::OtherInterface(text::line(names.join(", "))))
    }
}

//! Says what a file is when it is not a plugin.

use wasmtime::component::Component;
use wicket_base::text;

use crate::LoadError;

const MAGIC: &[u8] = b"\0asm";
const HEADER_BYTES: usize = 8;
/// The four bytes after the magic number, in a core module.
const CORE_VERSION: &[u8] = &[1, 0, 0, 0];
/// A patch version only adds to the interface.
const HOOKS_EXPORT: &str = "wicket:policy/hooks@0.1.";

/// Checks that `wasm` has the outline of a whole component.
pub fn outline(wasm: &[u8]) -> Result<(), LoadError> {
    if wasm.is_empty() {
        return Err(LoadError::Empty);
    }
    if !wasm.starts_with(MAGIC) && !MAGIC.starts_with(wasm) {
        return Err(LoadError::NotWasm);
    }
    let (header, mut sections) = wasm.split_at_checked(HEADER_BYTES).ok_or(LoadError::Truncated)?;
    if header.ends_with(CORE_VERSION) {
        return Err(LoadError::CoreModule);
    }
    // The parser's errors have no kinds, so they cannot tell a short file from a damaged one.
    while !sections.is_empty() {
        sections = skip_section(sections).ok_or(LoadError::Truncated)?;
    }
    Ok(())
}

/// A section is a byte for its kind, its length as a 32-bit LEB128, and its content.
fn skip_section(section: &[u8]) -> Option<&[u8]> {
    let after_kind = section.get(1..)?;
    let digits = after_kind.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    let (length, content) = after_kind.split_at(digits);
    let length = length.iter().rfold(0, |sum, byte| (sum << 7) | usize::from(byte & 0x7f));
    content.get(length..)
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

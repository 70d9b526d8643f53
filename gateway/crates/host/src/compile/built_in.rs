//! The plugins that `build.rs` puts into the binary.

use wasmtime::Engine;
use wasmtime::component::Component;

static EMBEDDED: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

pub struct BuiltIn {
    name: &'static str,
    pub wasm: &'static [u8],
    /// What `wicket-codegen` made of it.
    code: Option<&'static [u8]>,
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<&'static Self> {
        EMBEDDED.iter().find(|built_in| built_in.name == name)
    }

    /// None if it has to be compiled like any other plugin.
    pub fn precompiled(&self, engine: &Engine) -> Option<Component> {
        // SAFETY: wasmtime made these bytes when the binary was built, and it refuses code that was
        // made with other settings or for another CPU.
        #[expect(unsafe_code)]
        let component = unsafe { Component::deserialize(engine, self.code?) };
        let refused = |error: &wasmtime::Error| {
            tracing::warn!(plugin = self.name, "cannot use the built-in machine code: {error:#}");
        };
        component.inspect_err(refused).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_for_any_cpu_loads_unless_it_could_not_be_interrupted() {
        let wasm: &[u8] =
            wat::parse_str("(component (core module (func (loop br 0))))").unwrap().leak();
        let engine = crate::host::new_engine().unwrap();
        let loads = |code: Vec<u8>| {
            BuiltIn { name: "spin", wasm, code: Some(code.leak()) }.precompiled(&engine).is_some()
        };
        assert!(loads(wicket_codegen::compile_for(env!("WICKET_TARGET"), wasm).unwrap()));
        assert!(!loads(Engine::default().precompile_component(wasm).unwrap()));
    }
}

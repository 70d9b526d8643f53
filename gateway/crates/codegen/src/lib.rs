//! The settings that shape a plugin's machine code. An engine loads only code made with its own.

use wasmtime::{Config, Engine, Result};

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // These serve only backtraces, which Wicket does not show.
    config.generate_address_map(false).native_unwind_info(false);
    config
}

/// Compiles a component for every CPU of the `target` triple, and not just for this machine's.
pub fn compile_for(target: &str, wasm: &[u8]) -> Result<Vec<u8>> {
    Engine::new(config().target(target)?)?.precompile_component(wasm)
}

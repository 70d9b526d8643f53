//! Compiles a built-in plugin for the gateway's `build.rs`.

use std::{env, fs};

use wasmtime::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [target, component, output] = &arguments[..] else {
        bail!("usage: wicket-codegen TARGET COMPONENT OUTPUT");
    };
    let code = wicket_codegen::compile_for(&target.to_string_lossy(), &fs::read(component)?)?;
    Ok(fs::write(output, code)?)
}

//! The parts of wit-bindgen and wasm-tools that a C or Go plugin needs, with the WASI adapter that
//! neither carries. Runs in the plugin's folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_bindgen_core::{Files, WorldGenerator};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

const BINDINGS: &str = "bindings";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bind-c"] => bind(c()),
        ["bind-go", module] => bind(go(module)),
        ["wrap", module, component] => wrap(module, component),
        _ => bail!("usage: bind-c | bind-go GO-MODULE | wrap CORE.wasm COMPONENT.wasm"),
    }
}

fn c() -> Box<dyn WorldGenerator> {
    let rename_world = Some("policy".into());
    wit_bindgen_c::Opts { rename_world, ..Default::default() }.build()
}

fn go(module: &str) -> Box<dyn WorldGenerator> {
    wit_bindgen_go::Opts {
        pkg_name: Some(format!("{module}/{BINDINGS}")),
        export_pkg_name: Some(format!("{module}/internal")),
        ..Default::default()
    }
    .build()
}

fn world() -> Result<(Resolve, WorldId)> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir("wit")?;
    let world = resolve.select_world(&[package], Some("plugin"))?;
    Ok((resolve, world))
}

fn bind(mut generator: Box<dyn WorldGenerator>) -> Result<()> {
    let (mut resolve, world) = world()?;
    let mut files = Files::default();
    generator.generate(&mut resolve, world, &mut files)?;
    for (name, content) in files.iter() {
        let path = Path::new(BINDINGS).join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(())
}

fn wrap(module: &str, component: &str) -> Result<()> {
    let (resolve, world) = world()?;
    let mut wasm = fs::read(module).with_context(|| format!("cannot read {module:?}"))?;
    embed_component_metadata(&mut wasm, &resolve, world, StringEncoding::UTF8)?;
    let wrapped = ComponentEncoder::default()
        .validate(true)
        .module(&wasm)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()?;
    fs::write(component, wrapped).with_context(|| format!("cannot write {component:?}"))
}

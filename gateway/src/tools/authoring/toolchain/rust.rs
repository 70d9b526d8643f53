//! Rust: cargo makes a component by itself.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::step::{ask, command, missing, output};
use crate::tools::authoring::Project;
use crate::tools::authoring::error::BuildError;

const TARGET: &str = "wasm32-wasip2";

/// One of cargo's messages. Asking beats guessing: the target folder can be set in many ways.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub(super) fn build(project: &Project) -> Result<PathBuf, BuildError> {
    let add_target = format!("rustup target add {TARGET}");
    let libraries =
        ask(command(project, "rustc").args(["--print", "target-libdir", "--target", TARGET]))?
            .ok_or_else(|| {
                missing("Rust", format!("get rustup from https://rustup.rs, then: {add_target}"))
            })?;
    if !Path::new(&libraries).is_dir() {
        return Err(missing(format!("Rust's {TARGET} target"), add_target));
    }
    let messages = output(
        "compiling with cargo",
        command(project, "cargo")
            .args(["build", "--release", "--lib", "--target", TARGET])
            .arg("--message-format=json-render-diagnostics"),
    )?;
    let manifest = project.folder.join("Cargo.toml");
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path == manifest)
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .ok_or_else(|| {
            BuildError::NotAPlugin(r#"Cargo.toml needs `crate-type = ["cdylib"]` in [lib]"#.into())
        })
}

//! Go: the standard compiler makes a core module, which is then wrapped.

use std::path::PathBuf;

use super::componentize::Componentize;
use super::step::{ask, command, missing, run};
use crate::tools::authoring::Project;
use crate::tools::authoring::error::BuildError;

/// The name in the template's go.mod, through which its support packages import the bindings.
const MODULE: &str = "policy";

pub(super) fn build(project: &Project) -> Result<PathBuf, BuildError> {
    let go = || {
        let mut go = command(project, "go");
        go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
        go
    };
    if ask(go().arg("version").env("GOTOOLCHAIN", "local"))?.is_none() {
        return Err(missing("Go", "get Go 1.25 or newer from https://go.dev/dl"));
    }
    let tool = Componentize::install(project)?;
    tool.bind(&["bind-go", MODULE])?;
    if !project.folder.join("go.sum").exists() {
        run("fetching Go modules", go().args(["mod", "tidy"]))?;
    }
    let module = project.work_folder()?.join("module.wasm");
    run(
        "compiling with go",
        go().args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false"])
            // The bindings' support module reaches into the runtime for memory at start-up.
            .args(["-ldflags=-checklinkname=0", "-o"])
            .arg(&module),
    )?;
    tool.wrap(&module)
}

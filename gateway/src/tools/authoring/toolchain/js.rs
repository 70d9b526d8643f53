//! JavaScript and TypeScript: esbuild makes one module, and componentize-qjs packs it with QuickJS.

use std::path::{Path, PathBuf};

use super::step::{ask, command, install_once, missing, run};
use crate::tools::authoring::Project;
use crate::tools::authoring::error::BuildError;

const TOOLS: [&str; 2] = ["componentize-qjs@0.5.0", "esbuild@0.28.2"];

pub(super) fn build(project: &Project) -> Result<PathBuf, BuildError> {
    let work = project.work_folder()?;
    let (tools, bundle) = (work.join("npm"), work.join("bundle.js"));
    let component = work.join("component.wasm");
    install(project, &tools)?;

    let tool = |name| command(project, tools.join("node_modules/.bin").join(name));
    run(
        "bundling with esbuild",
        tool("esbuild")
            .args(["wicket-hooks.js", "--bundle", "--format=esm", "--target=es2023"])
            .args(["--platform=neutral", "--main-fields=module,main", "--external:wicket:*"])
            .args(["--log-level=warning", "--outfile=.wicket/bundle.js"]),
    )?;
    run(
        "making the component with componentize-qjs",
        tool("componentize-qjs")
            .args(["--sync", "--wit", "wit", "--world", "plugin", "--js"])
            .arg(&bundle)
            .arg("--output")
            .arg(&component),
    )?;
    Ok(component)
}

fn install(project: &Project, tools: &Path) -> Result<(), BuildError> {
    ask(command(project, "npm").arg("--version"))?.ok_or_else(|| {
        missing("Node.js 18 or newer, with npm", "apt-get install npm, or brew install node")
    })?;
    let wanted = TOOLS.join(" and ");
    install_once(tools, &wanted, || {
        run(
            &format!("installing {wanted} in .wicket"),
            command(project, "npm")
                .args(["install", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund"])
                .args(["--loglevel=error", "--prefix"])
                .arg(tools)
                .args(TOOLS),
        )
    })
}

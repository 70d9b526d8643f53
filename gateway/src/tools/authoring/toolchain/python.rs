//! Python: componentize-py packs the interpreter with the modules that the plugin has loaded.

use std::fs;
use std::path::{Path, PathBuf};

use super::step::{ask, command, install_once, missing, read_if_present, run};
use crate::tools::authoring::Project;
use crate::tools::authoring::error::{BuildError, cannot};

const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const REQUIREMENTS: &str = "requirements.txt";
const HTTP_MODULE: &str = "wicket_http";

pub(super) fn build(project: &Project) -> Result<PathBuf, BuildError> {
    let work = project.work_folder()?;
    let (venv, component) = (work.join("venv"), work.join("component.wasm"));
    install(project, &venv)?;

    let mut componentize = command(project, venv.join("bin/componentize-py"));
    // Otherwise it would take packages from whichever environment is active.
    componentize.env("VIRTUAL_ENV", &venv);
    componentize.args(["--quiet", "--wit-path", "wit"]);
    componentize.args(["--import-interface-name", "wicket:policy/types@0.1.0=types"]);
    if mentions_http(&project.folder)? {
        componentize
            .args(["--wit-path", "wicket_http/client.wit", "--world", "wicket:http/client"])
            .args(["--import-interface-name", "wasi:http/types@0.2.0=http_types"]);
    } else {
        // Only one world: componentize-py crashes on these two together.
        componentize.args(["--world", "wicket:policy/plugin"]);
    }
    componentize.args(["componentize", "wicket_hooks", "--output"]).arg(&component);
    run("making the component with componentize-py", &mut componentize)?;
    Ok(component)
}

fn install(project: &Project, venv: &Path) -> Result<(), BuildError> {
    let requirements = read_if_present(&project.folder.join(REQUIREMENTS))?;
    // A virtual environment does not survive a move.
    let wanted =
        format!("{venv:?}\n{COMPONENTIZE_PY}\n{}", requirements.as_deref().unwrap_or_default());
    install_once(venv, &wanted, || {
        ask(command(project, "python3").args(["-I", "-c", "import ensurepip, venv"]))?.ok_or_else(
            || {
                missing(
                    "Python 3 with venv",
                    "apt-get install python3-venv, or brew install python",
                )
            },
        )?;
        run(
            "making a virtual environment in .wicket",
            command(project, "python3").args(["-I", "-m", "venv", "--clear"]).arg(venv),
        )?;
        let mut pip = command(project, venv.join("bin/pip"));
        pip.args(["install", "--quiet", "--disable-pip-version-check", COMPONENTIZE_PY]);
        if requirements.is_some() {
            pip.args(["--requirement", REQUIREMENTS]);
        }
        run(&format!("installing {COMPONENTIZE_PY}"), &mut pip)
    })
}

/// A Python component imports its whole world, so only one that makes requests gets `wasi:http`.
fn mentions_http(folder: &Path) -> Result<bool, BuildError> {
    for entry in fs::read_dir(folder).map_err(cannot("read", folder))? {
        let entry = entry.map_err(cannot("read", folder))?;
        let (name, path) = (entry.file_name(), entry.path());
        let found = if name == HTTP_MODULE || name.as_encoded_bytes().starts_with(b".") {
            false
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            mentions_http(&path)?
        } else {
            path.extension().is_some_and(|extension| extension == "py")
                && String::from_utf8_lossy(&fs::read(&path).map_err(cannot("read", &path))?)
                    .contains(HTTP_MODULE)
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

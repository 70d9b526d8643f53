//! C: clang makes a core module, which is then wrapped.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::componentize::{BINDINGS, Componentize};
use super::step::{ask, command, missing, run};
use crate::tools::authoring::Project;
use crate::tools::authoring::error::{BuildError, cannot};

const COMPILERS: [&str; 6] = ["clang", "clang-22", "clang-21", "clang-20", "clang-19", "clang-18"];
/// One target under two names; Debian 12's library has only the older.
const TARGETS: [&str; 2] = ["--target=wasm32-wasip1", "--target=wasm32-wasi"];
/// With the stack below the data, an overflow traps instead of overwriting the policy's settings.
const LINK: [&str; 2] = ["-mexec-model=reactor", "-Wl,--stack-first,-z,stack-size=262144"];

pub(super) fn build(project: &Project) -> Result<PathBuf, BuildError> {
    let module = project.work_folder()?.join("module.wasm");
    let mut clang = clang(project, &module)?;
    let tool = Componentize::install(project)?;
    tool.bind(&["bind-c"])?;
    clang.args(["@compile_flags.txt", "-Wl,--strip-debug"]);
    for folder in [".", "support", BINDINGS] {
        clang.args(sources(project, Path::new(folder))?);
    }
    run("compiling with clang", &mut clang)?;
    tool.wrap(&module)
}

/// The first compiler that can link an empty module, which takes the linker and both libraries.
fn clang(project: &Project, module: &Path) -> Result<Command, BuildError> {
    let sdk = env::var_os("WASI_SDK_PATH").map(|sdk| Path::new(&sdk).join("bin/clang"));
    for compiler in sdk.into_iter().chain(COMPILERS.map(PathBuf::from)) {
        for target in TARGETS {
            let linking = || {
                let mut clang = command(project, &compiler);
                clang.arg(target).args(LINK).arg("-o").arg(module);
                clang
            };
            if ask(linking().args(["-x", "c", "-"]))?.is_some() {
                return Ok(linking());
            }
        }
    }
    Err(missing(
        "clang with a WASI C library (or wasi-sdk, named in WASI_SDK_PATH)",
        "sudo apt-get install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32",
    ))
}

/// The bindings include an object file. Sorted, so that the same sources give the same digest.
fn sources(project: &Project, folder: &Path) -> Result<Vec<PathBuf>, BuildError> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(project.folder.join(folder)).map_err(cannot("read", folder))? {
        let name = entry.map_err(cannot("read", folder))?.file_name();
        let path = folder.join(&name);
        let hidden = name.as_encoded_bytes().starts_with(b".");
        if !hidden && path.extension().is_some_and(|extension| extension == "c" || extension == "o")
        {
            sources.push(path);
        }
    }
    sources.sort();
    Ok(sources)
}

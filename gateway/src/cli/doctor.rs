//! `wicket doctor`

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use wicket_base::text::line;
use wicket_store::Store;

use super::flags::State;
use super::init::{client_files, describe};
use super::output::{print, print_json};
use super::running::builder;
use crate::tools::doctor::{Doctor, Finding, Health};
use crate::tools::init::Record;

#[derive(clap::Args)]
pub struct Flags {
    /// Clients' configurations [default: those of this project and this user]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: State,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let state_folder = flags.state.folder()?;
    let record = Record::read(&state_folder)?;
    let (files, errors) = client_files(&flags.files, &record)?;
    let doctor = Doctor { builder: builder(Store::in_memory()?)?, record, state_folder };
    let mut findings = Vec::new();
    for file in &files {
        for entry in file.entries() {
            findings.push(doctor.examine(&file.path, &entry).await);
        }
    }
    let count = |state| findings.iter().filter(|it| it.state == state).count();
    let [protected, unprotected, broken] =
        [Health::Protected, Health::Unprotected, Health::Broken].map(count);
    if flags.json {
        print_json(&json!({"servers": findings, "errors": errors}))?;
    } else {
        findings.chunk_by(|one, next| one.file == next.file).try_for_each(print_file)?;
        errors.iter().try_for_each(|error| print(format!("Not checked: {}\n", line(error))))?;
        print(match findings.len() {
            0 => "Found no MCP server in the clients' files.".into(),
            _ => format!("{protected} protected, {unprotected} unprotected, {broken} broken."),
        })?;
    }
    Ok(if unprotected + broken + errors.len() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_file(findings: &[Finding]) -> std::io::Result<()> {
    print(format!("{} ({})", line(findings[0].file.display()), findings[0].client))?;
    let width = findings.iter().map(|it| line(&it.name).chars().count()).max().unwrap_or(0);
    for Finding { name, state, reason, plugins, sandbox, warnings, .. } in findings {
        let means = plugins.iter().cloned().chain(sandbox.iter().map(describe)).collect::<Vec<_>>();
        let detail = reason.clone().unwrap_or_else(|| means.join(", "));
        print(
            format!("  {:width$}  {:11}  {}", line(name), state.into_str(), line(detail))
                .trim_end(),
        )?;
        warnings
            .iter()
            .try_for_each(|it| print(format!("  {:width$}  warning: {}", "", line(it))))?;
    }
    print("")
}

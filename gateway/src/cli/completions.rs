//! `wicket completions`

use clap::Command;
use clap_complete::Shell;

use super::output::print;

#[derive(clap::Args)]
pub struct Flags {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(flags: &Flags, mut command: Command) -> anyhow::Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut command, "wicket", &mut script);
    Ok(print(String::from_utf8(script)?.trim_end())?)
}

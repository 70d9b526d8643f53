//! `wicket manual`

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::Command;

#[derive(clap::Args)]
pub struct Flags {
    /// The folder to write them to, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Flags { folder }: &Flags, command: Command) -> anyhow::Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write man pages to {}", folder.display()))
}

//! `wicket plugin new`

use std::path::PathBuf;

use crate::tools::authoring::{Language, Project};

#[derive(clap::Args)]
pub struct Flags {
    /// A new or empty folder; the plugin takes its name
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The language to write it in
    #[arg(long, ignore_case = true)]
    lang: Language,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let project = Project::create(&flags.folder, flags.lang)?;
    println!(
        "Made the plugin {} in {:?}. Edit {}; then, in that folder:\n\n    \
         wicket plugin build\n    wicket test cases.yaml",
        project.name,
        flags.folder,
        project.source(),
    );
    Ok(())
}

//! `wicket plugin build`

use std::path::PathBuf;
use std::time::Instant;

use bytesize::ByteSize;

use crate::tools::authoring::Project;

#[derive(clap::Args)]
pub struct Flags {
    /// The plugin's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The file to replace; a running gateway swaps it in [default: DIR/NAME.wasm]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let started = Instant::now();
    let project = Project::open(&flags.folder)?;
    let output = flags.output.unwrap_or_else(|| flags.folder.join(project.component()));
    let size = ByteSize(project.build(&output)? as u64);
    println!("Built {output:?} ({size}) in {:.1} s", started.elapsed().as_secs_f64());
    Ok(())
}

//! `wicket replay`

#[derive(clap::Args)]
pub struct Flags {}

pub async fn run(_flags: Flags) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("this command is not available")
}

//! `wicket plugin`

mod build;
mod new;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a plugin from a small working one
    New(new::Flags),
    /// Build a plugin's folder into a component
    Build(build::Flags),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::New(flags) => new::run(flags),
        Command::Build(flags) => build::run(flags),
    }
}

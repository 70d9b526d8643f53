//! `wicket validate`

use wicket_store::Store;

use super::flags::Configuration;
use super::running::builder;
use crate::config;
use crate::runtime::Generation;

pub async fn run(flags: Configuration) -> anyhow::Result<()> {
    let sources = flags.into_sources()?;
    let config = config::load_policy_alone(&sources)?;
    let generation = builder(Store::in_memory()?)?.build(config, &Generation::default()).await?;
    let subject =
        sources.file.map_or_else(|| "The configuration".into(), |file| file.display().to_string());
    let count = generation.plugins.len();
    println!(
        "{subject} is valid: {count} plugin{} loaded and configured",
        if count == 1 { "" } else { "s" }
    );
    Ok(())
}

//! A grant's own policy: read from a file once, and from the store ever after.

use std::path::Path;
use std::sync::Arc;

use wicket_document::Document;
use wicket_host::PluginSpec;

use super::field::NamedPath;
use super::{ConfigError, PluginConfig, Snapshot, plugins, values};

/// As JSON: room for about a thousand rules, and 256 MiB if every active grant has one this large.
const MAX_BYTES: usize = 256 << 10;

/// A YAML or JSON policy whose syntax is good. Only the `rules` plugin can tell about the rest.
pub struct GrantPolicy(Arc<Document>);

impl GrantPolicy {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let file = NamedPath { path: path.to_owned(), name: path.display().to_string() };
        Snapshot::default().document(&file, ConfigError::new).map(Self)
    }

    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        Ok(Self(Arc::new(Document::parse("policy".into(), text.as_bytes())?)))
    }

    /// Its blueprint's `config` is what the store keeps.
    pub fn plugin(&self, grant: &str) -> Result<PluginConfig, ConfigError> {
        let mut plugin = plugins::rules(&self.0, &self.0.root)?;
        let size = plugin.spec.config.len();
        if size > MAX_BYTES {
            return Err(ConfigError::new(format!(
                "the policy takes {size} bytes as JSON, and the limit for a grant's is {MAX_BYTES}"
            ))
            .help("move the rules that all callers share into the server's policy"));
        }
        plugin.spec = spec(grant, plugin.spec.config);
        Ok(plugin)
    }
}

/// The plugin that enforces the stored policy `json`.
pub fn spec(grant: &str, json: String) -> PluginSpec {
    plugins::rules_named(format!("grant:{grant}"), json)
}

/// Refuses a name that no configuration could give a server.
pub fn check_server_name(name: &str) -> Result<(), String> {
    values::parse_server_name(name).map(drop)
}

//! A stdio server's `sandbox`.

use std::path::PathBuf;

use crate::config::field::Field;
use crate::config::values::parse_bool;
use crate::config::{ConfigError, SandboxConfig};

const KEYS: &[&str] = &["read", "write", "network"];

pub(super) fn read(field: Field) -> Result<SandboxConfig, ConfigError> {
    let section = field.section(KEYS)?;
    let paths = |key| section.items(key)?.into_iter().map(path).collect::<Result<_, _>>();
    Ok(SandboxConfig {
        read: paths("read")?,
        write: paths("write")?,
        network: section.parse("network", parse_bool)?.unwrap_or(false),
    })
}

fn path(field: Field) -> Result<PathBuf, ConfigError> {
    let text = field.text()?;
    match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => {
            let home = dirs::home_dir().ok_or_else(|| field.error("there is no home folder"))?;
            Ok(home.join(rest.trim_start_matches('/')))
        }
        None => super::absolute(field, field.path()?.path),
    }
}

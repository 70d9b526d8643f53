//! The keys that say how callers prove who they are.

use super::field::Section;
use super::{ConfigError, Snapshot};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AuthConfig {}

#[derive(Clone, Default)]
pub struct Flags {}

pub(super) fn read(_top: &Section, _files: &mut Snapshot) -> Result<AuthConfig, ConfigError> {
    Ok(AuthConfig {})
}

pub(super) fn override_with(_flags: &Flags, _auth: &mut AuthConfig) -> Result<(), ConfigError> {
    Ok(())
}

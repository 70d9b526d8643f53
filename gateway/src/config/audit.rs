//! The `audit` key: what the log records, and for how long.

use super::ConfigError;
use super::field::Section;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AuditConfig {
    pub values: bool,
    pub claims: bool,
}

#[derive(Clone, Default, clap::Args)]
#[group(id = "audit")]
pub struct Flags {
    /// Record the values of arguments in the audit log, and not only their names
    #[arg(long)]
    audit_values: bool,
}

pub(super) fn read(_top: &Section) -> Result<AuditConfig, ConfigError> {
    Ok(AuditConfig::default())
}

pub(super) fn override_with(flags: &Flags, audit: &mut AuditConfig) {
    audit.values |= flags.audit_values;
}

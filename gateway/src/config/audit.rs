//! The `audit` key: what the log records, and for how long.

use std::time::Duration;

use super::ConfigError;
use super::field::Section;
use super::values::parse_bool;

const KEYS: &[&str] = &["values", "claims", "max_age", "max_size"];

/// A century, which is how to keep rows for good.
const MAX_AGE: Duration = Duration::from_secs(36_525 * 86_400);

/// Below this a missing unit is likelier than a wish for a log of a few rows.
const MIN_SIZE: i64 = 64 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AuditConfig {
    pub values: bool,
    pub claims: bool,
    /// `None` leaves it to the store.
    pub max_age: Option<Duration>,
    pub max_size: Option<i64>,
}

#[derive(Clone, Default, clap::Args)]
#[group(id = "audit")]
pub struct Flags {
    /// Record the values of arguments in the audit log, and not only their names
    #[arg(long)]
    audit_values: bool,
}

pub(super) fn read(top: &Section) -> Result<AuditConfig, ConfigError> {
    let section = top.section("audit", KEYS)?;
    Ok(AuditConfig {
        values: section.parse("values", parse_bool)?.unwrap_or(false),
        claims: section.parse("claims", parse_bool)?.unwrap_or(false),
        max_age: section.parse("max_age", parse_age)?,
        max_size: section.parse("max_size", parse_size)?,
    })
}

pub(super) fn override_with(flags: &Flags, audit: &mut AuditConfig) {
    audit.values |= flags.audit_values;
}

fn parse_age(text: &str) -> Result<Duration, String> {
    let age = humantime::parse_duration(text).ok();
    age.filter(|age| (Duration::from_secs(1)..=MAX_AGE).contains(age)).ok_or_else(|| {
        "write a duration from 1s to 100y, such as 90d (`m` is minutes, `M` months)".into()
    })
}

fn parse_size(text: &str) -> Result<i64, String> {
    let size = text.trim().parse::<bytesize::ByteSize>().ok();
    size.and_then(|size| i64::try_from(size.as_u64()).ok())
        .filter(|size| *size >= MIN_SIZE)
        .ok_or_else(|| "write a size of at least 64KiB, such as 500MB or 10GiB".into())
}

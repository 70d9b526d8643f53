//! The audit table: a row for each decision, completed when the call ends.

use std::borrow::Cow;
use std::time::Duration;

use rusqlite::{CachedStatement, Connection, Result, params};

use super::database::number;
use super::text::bounded;
use super::{AuditRow, Cause, Charge, Store, StoreError};

/// Holds the argument names of any ordinary tool, and keeps a whole row near one page at worst.
const MAX_NAMES_BYTES: usize = 1024;

/// The oldest rows go as soon as any of these is passed.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    pub rows: i64,
    /// Of all pages in use. Ordinary rows reach the row limit first; this stops a flood of long ones.
    pub bytes: i64,
}

impl Retention {
    pub const ON_DISK: Self =
        Self { age: Duration::from_secs(30 * 86_400), rows: 10_000_000, bytes: 4 << 30 };
    /// Nobody reads the audit of scratch state, so a long replay need not fill memory with it.
    pub const IN_MEMORY: Self = Self { rows: 10_000, ..Self::ON_DISK };
}

/// Ids start again once the table has been emptied, so the time is part of a row's identity.
#[derive(Debug, Clone, Copy)]
pub struct RowId {
    id: i64,
    time: i64,
}

/// How an admitted call ended.
pub struct Settlement {
    pub row: RowId,
    pub result: &'static str,
    pub duration: Duration,
    pub refunded: bool,
}

/// Writes the rows of one transaction.
pub struct Audit<'a> {
    insert: CachedStatement<'a>,
    settle: CachedStatement<'a>,
}

impl<'a> Audit<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        let insert = db.prepare_cached(
            "INSERT INTO audit (time, call, grant_name, session, server, kind, name, category, argument_names,
                                arguments_digest, outcome, plugin, plugin_digest, rule, result)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        let settle = db.prepare_cached(
            "UPDATE audit SET result = ?, duration_us = ?, refunded = ? WHERE id = ? AND time = ?",
        )?;
        Ok(Self { insert, settle })
    }

    /// Adds the row of a call that is about to leave. `pending` also reserves the room that a
    /// usual settlement needs, so that it splits no page.
    pub fn admitted(&mut self, row: &AuditRow, _charges: &[(Charge, Cause)]) -> Result<RowId> {
        self.add(row, Some("pending"))
    }

    pub fn stopped(&mut self, row: &AuditRow) -> Result<()> {
        self.add(row, None).map(drop)
    }

    pub fn settle(
        &mut self,
        Settlement { row, result, duration, refunded }: &Settlement,
    ) -> Result<()> {
        let micros = i64::try_from(duration.as_micros()).unwrap_or(i64::MAX);
        self.settle.execute(params![result, micros, refunded, row.id, row.time]).map(drop)
    }

    fn add(&mut self, row: &AuditRow, result: Option<&str>) -> Result<RowId> {
        let (time, cause) = (row.stored_time(), row.cause.as_ref());
        let id = self.insert.insert(params![
            time,
            bounded(&row.call),
            bounded(&row.grant),
            row.session.as_deref().map(bounded),
            bounded(&row.server),
            row.kind,
            bounded(&row.name),
            row.category,
            names_as_json(&row.argument_names)?,
            row.arguments_digest,
            row.outcome.as_str(),
            cause.map(|cause| bounded(&cause.plugin)),
            cause.map(|cause| bounded(&cause.digest)),
            cause.map(|cause| bounded(&cause.rule)),
            result,
        ])?;
        Ok(RowId { id, time })
    }
}

/// An array of as many names as fit, and then one that says how many were left out.
fn names_as_json(names: &[String]) -> Result<String> {
    let mut room = MAX_NAMES_BYTES;
    let mut kept: Vec<Cow<str>> = Vec::new();
    for name in names.iter().map(|name| bounded(name)) {
        let escapes = name.bytes().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count();
        let Some(left) = room.checked_sub(name.len() + escapes * r"u0000".len() + r#""","#.len())
        else {
            kept.push(format!("…{} more", names.len() - kept.len()).into());
            break;
        };
        room = left;
        kept.push(name);
    }
    serde_json::to_string(&kept)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Removes those of the oldest `budget` rows that are past retention, and tells whether more may be left.
pub fn sweep(db: &Connection, retention: Retention, now: i64, budget: i64) -> Result<bool> {
    let pages = number(db, "PRAGMA page_count")? - number(db, "PRAGMA freelist_count")?;
    let newest = number(db, "SELECT coalesce(max(id), 0) FROM audit")?;
    let too_large = pages * number(db, "PRAGMA page_size")? > retention.bytes;
    let last_surplus = if too_large { newest } else { newest - retention.rows };
    let too_old = now - retention.age.as_millis() as i64;
    let removed = db
        .prepare_cached(
            "DELETE FROM audit WHERE id <= (SELECT max(id) FROM (SELECT id FROM audit ORDER BY id LIMIT ?))
             AND (id <= ? OR time < ?)",
        )?
        .execute([budget, last_surplus, too_old])?;
    Ok(removed as i64 == budget)
}

/// Something other than a call that the log keeps.
#[derive(Debug, Clone, Default)]
pub struct Event {
    /// `reload`, `grant` or `approval`.
    pub kind: &'static str,
    /// What happened, as a past participle.
    pub outcome: &'static str,
    /// What it happened to.
    pub name: String,
    pub actor: Option<String>,
    pub grant: Option<String>,
    pub server: Option<String>,
    pub approval: Option<String>,
    pub detail: Option<String>,
}

pub(super) fn note(_db: &Connection, _now: i64, _event: &Event) -> Result<()> {
    Ok(())
}

impl Store {
    pub async fn note(&self, event: Event) -> Result<(), StoreError> {
        self.write(move |db, now| note(db, now, &event)).await
    }
}

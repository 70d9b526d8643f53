//! Adds rows, and completes those of calls when they end.

use std::borrow::Cow;
use std::time::Duration;

use rusqlite::{CachedStatement, Connection, Result, params};

use super::{blocks, definitions};
use crate::store::database::{number, to_json};
use crate::store::text::bounded;
use crate::store::{AuditRow, Cause, Charge, Ruling, Store, StoreError};
use crate::text::shorten;

/// Holds the argument names of any ordinary tool, and keeps a row without values near one page.
const MAX_NAMES_BYTES: usize = 1024;

/// More than a model writes in one call. Every other call waits while a value is written.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// Holds a diagnostic with its excerpt, or a person's reason.
const MAX_DETAIL_BYTES: usize = 8192;

#[derive(Debug, Clone, Copy)]
pub struct RowId(i64);

/// How an admitted call ended.
pub struct Settlement {
    pub row: RowId,
    pub result: &'static str,
    pub duration: Duration,
    pub refunded: bool,
    pub reviews: Vec<Ruling>,
}

/// Something other than a call that the log keeps.
#[derive(Debug, Clone, Default)]
pub struct Event {
    /// `reload`, `grant`, `admin`, `login`, `approval` or `pin`.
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

/// Writes the rows of one transaction.
pub struct Audit<'a> {
    db: &'a Connection,
    insert: CachedStatement<'a>,
    settle: CachedStatement<'a>,
    last_definition: Option<[u8; 32]>,
}

impl<'a> Audit<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        let insert = db.prepare_cached(
            "INSERT INTO audit (time, call, grant_name, session, server, kind, name, category, outcome,
                                plugin, plugin_digest, rule, approval, actor, result, definition_digest,
                                arguments_digest, argument_names, charges, claims, arguments,
                                given_arguments, completion, verdicts, shadow_objects)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        let settle = db.prepare_cached(
            "UPDATE audit SET result = ?, duration_us = ?, refunded = ? WHERE id = ?",
        )?;
        Ok(Self { db, insert, settle, last_definition: None })
    }

    /// Adds the row of a call that is about to leave. `pending` also reserves the room that a
    /// usual settlement needs, so that it splits no page.
    pub fn admitted(&mut self, row: &AuditRow, charges: &[(Charge, Cause)]) -> Result<RowId> {
        self.add(row, Some("pending"), charges_as_json(charges)?)
    }

    pub fn stopped(&mut self, row: &AuditRow) -> Result<()> {
        self.add(row, None, None).map(drop)
    }

    pub fn settle(
        &mut self,
        Settlement { row, result, duration, refunded, reviews }: &Settlement,
    ) -> Result<()> {
        let micros = i64::try_from(duration.as_micros()).unwrap_or(i64::MAX);
        self.settle.execute(params![result, micros, refunded, row.0])?;
        if *refunded {
            self.db
                .prepare_cached(
                    "UPDATE audit SET refunded_after = (SELECT max(id) FROM audit) WHERE id = ?",
                )?
                .execute([row.0])?;
        }
        if let Some(json) = rulings_as_json(reviews)? {
            self.db
                .prepare_cached("UPDATE audit SET reviews = ?, shadow_objects = shadow_objects OR ? WHERE id = ?")?
                .execute(params![json, a_shadow_objects(reviews), row.0])?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        row: &AuditRow,
        result: Option<&str>,
        charges: Option<String>,
    ) -> Result<RowId> {
        if row.definition_digest != self.last_definition
            && let Some((digest, text)) =
                row.definition_digest.as_ref().zip(row.definition.as_ref())
        {
            definitions::keep(self.db, digest, text, row.stored_time())?;
            self.last_definition = row.definition_digest;
        }
        let cause = row.cause.as_ref();
        let id = self.insert.insert(params![
            row.stored_time(),
            bounded(&row.call),
            bounded(&row.grant),
            row.session.as_deref().map(bounded),
            bounded(&row.server),
            row.kind,
            bounded(&row.name),
            row.category,
            row.outcome.as_str(),
            cause.map(|cause| bounded(&cause.plugin)),
            cause.map(|cause| bounded(&cause.digest)),
            cause.map(|cause| bounded(&cause.rule)),
            row.approval.as_deref().map(bounded),
            row.approver.as_deref().map(bounded),
            result,
            row.definition_digest,
            row.arguments_digest,
            names_as_json(&row.argument_names)?,
            charges,
            row.claims.as_deref().map(whole_or_nothing),
            row.arguments.as_deref().map(whole_or_nothing),
            row.given_arguments.as_deref().map(whole_or_nothing),
            row.is_completion,
            rulings_as_json(&row.rulings)?,
            a_shadow_objects(&row.rulings),
        ])?;
        added(self.db, id)
    }
}

/// Records an event, in the transaction that makes it happen.
pub fn note(db: &Connection, now: i64, event: &Event) -> Result<()> {
    let mut insert = db.prepare_cached(
        "INSERT INTO audit (time, kind, outcome, name, actor, grant_name, server, approval, detail)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let id = insert.insert(params![
        now,
        event.kind,
        event.outcome,
        bounded(&event.name),
        event.actor.as_deref().map(bounded),
        event.grant.as_deref().map(bounded),
        event.server.as_deref().map(bounded),
        event.approval.as_deref().map(bounded),
        event.detail.clone().map(|detail| shorten(detail, MAX_DETAIL_BYTES)),
    ])?;
    added(db, id).map(drop)
}

impl Store {
    pub async fn note(&self, event: Event) -> Result<(), StoreError> {
        self.write(move |db, now| note(db, now, &event)).await
    }
}

fn added(db: &Connection, mut id: i64) -> Result<RowId> {
    // In an emptied table SQLite starts again at 1. AUTOINCREMENT would cost every commit a page.
    if id == 1 {
        id += number(db, "SELECT id FROM audit_floor")?;
        db.execute("UPDATE audit SET id = ? WHERE id = 1", [id])?;
    }
    if id == blocks::last_id(id / blocks::ROWS) {
        blocks::summarise_next(db)?;
    }
    Ok(RowId(id))
}

/// A part of a value would be taken for the whole.
fn whole_or_nothing(json: &str) -> &str {
    if json.len() <= MAX_VALUE_BYTES { json } else { "" }
}

fn a_shadow_objects(rulings: &[Ruling]) -> bool {
    rulings.iter().any(|ruling| ruling.in_shadow && ruling.verdict != "allow")
}

fn rulings_as_json(rulings: &[Ruling]) -> Result<Option<String>> {
    let rulings = rulings.iter().map(|Ruling { plugin, in_shadow, verdict, rule }| {
        (
            bounded(plugin),
            if *in_shadow { "shadow" } else { "enforce" },
            verdict,
            rule.as_deref().map(bounded),
        )
    });
    let rulings: Vec<_> = rulings.collect();
    (!rulings.is_empty()).then(|| to_json(&rulings)).transpose()
}

fn charges_as_json(charges: &[(Charge, Cause)]) -> Result<Option<String>> {
    let charges = charges.iter().map(|(Charge { counter, amount, max }, cause)| {
        let [plugin, name, scope, ..] = crate::store::counters::columns(counter);
        let window = crate::store::counters::window_name(counter.window);
        let seconds = counter.window.seconds();
        (bounded(plugin), bounded(&cause.rule), bounded(name), scope, window, seconds, amount, max)
    });
    let charges: Vec<_> = charges.collect();
    (!charges.is_empty()).then(|| to_json(&charges)).transpose()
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
    to_json(&kept)
}

//! Stores the chain, and reads rows as it needs them.

use async_trait::async_trait;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::shares::OWNER;
use crate::StoreError;
use crate::audit::chain::{
    ChainState, Content, Extension, Group, MAX_REMOVALS, Removal, StoredRow, StoredRows,
};
use crate::audit::page::{MAX_PAGE_BYTES, MAX_PAGE_ENTRIES};
use crate::backend::AuditChain;
use crate::sqlite::Sqlite;
use crate::sqlite::database::{number, to_json};

const IS_PENDING: &str = "(result IS 'pending' OR (outcome = 'limited' AND message IS NULL))";

/// The columns that are sealed, first those of a call's ending. A column's place is part of the
/// digest and a NULL is not, so a new one goes last and allows NULL.
const SEALED: &str =
    "message, rule_text, result, duration_us, refunded, refunded_after, repeated, reviews,
    shadow_objects, time, call, grant_name, session, server, kind, name, category, outcome, plugin,
    plugin_digest, rule, approval, actor, completion, definition_digest, arguments_digest,
    argument_names, charges, verdicts, detail, claims, arguments, given_arguments, classified,
    standing, caller_name, address, count";
const ENDING_COLUMNS: usize = 9;

/// How many columns [`select`] has before those.
const LEADING: usize = 4;

fn select(condition: &str) -> String {
    format!("SELECT id, time, {OWNER}, {IS_PENDING}, {SEALED} FROM audit WHERE {condition}")
}

/// `parts` is room for the ending and the beginning.
fn read(row: &Row, parts: &mut [Vec<u8>; 2]) -> Result<StoredRow> {
    parts.iter_mut().for_each(Vec::clear);
    for place in 0..row.as_ref().column_count() - LEADING {
        let part = &mut parts[usize::from(place >= ENDING_COLUMNS)];
        let mut add = |kind: u8, number: i64, bytes: &[u8]| {
            part.extend_from_slice(&[place as u8, kind]);
            part.extend_from_slice(&number.to_be_bytes());
            part.extend_from_slice(bytes);
        };
        match row.get_ref(LEADING + place)? {
            ValueRef::Null => {}
            ValueRef::Integer(value) => add(b'i', value, &[]),
            ValueRef::Real(value) => add(b'r', value.to_bits().cast_signed(), &[]),
            ValueRef::Text(bytes) => add(b't', bytes.len() as i64, bytes),
            ValueRef::Blob(bytes) => add(b'b', bytes.len() as i64, bytes),
        }
    }
    Ok(StoredRow {
        id: row.get(0)?,
        time: row.get(1)?,
        owner: lossy(row, 2)?,
        is_pending: row.get(3)?,
        content: Content::of(&parts[1], &parts[0]),
    })
}

/// Text that was tampered with need not be UTF-8.
fn lossy(row: &Row, column: usize) -> Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes()?).into_owned())
}

/// State of the released format has none until it is opened for writing.
fn has_chain(db: &Connection) -> Result<bool> {
    Ok(number(db, "PRAGMA user_version")? > 1)
}

/// In the transaction that removes the rows.
pub fn note_removal(db: &Connection, removal: &Removal) -> Result<()> {
    let Removal { owner, through, time, limit } = removal;
    let gone = match owner {
        Some(owner) => db
            .prepare_cached("DELETE FROM audit_leaves WHERE owner = ? AND last <= ?")?
            .execute(params![owner, through])?,
        None => db
            .prepare_cached("DELETE FROM audit_leaves WHERE last <= ? AND latest < ?")?
            .execute([*through, time - limit])?,
    };
    db.prepare_cached("UPDATE audit_chain SET live_groups = live_groups - ?")?
        .execute([gone as i64])?;
    db.prepare_cached("INSERT INTO audit_removals (removal) VALUES (?)")?
        .execute([to_json(removal)?])
        .map(drop)
}

#[async_trait]
impl AuditChain for Sqlite {
    async fn stored_rows(&self, after: i64) -> Result<StoredRows, StoreError> {
        self.read(move |db, _| {
            let newest =
                number(db, "SELECT ifnull((SELECT max(id) FROM audit), id) FROM audit_floor")?;
            let mut statement = db.prepare_cached(&select("id > ? ORDER BY id"))?;
            let mut found = statement.query([after])?;
            let (mut rows, mut parts, mut bytes) = (Vec::new(), [Vec::new(), Vec::new()], 0);
            while let Some(row) = found.next()? {
                rows.push(read(row, &mut parts)?);
                bytes += parts[1].len();
                if rows.len() == MAX_PAGE_ENTRIES || bytes >= MAX_PAGE_BYTES {
                    return Ok(StoredRows { rows, next: Some(row.get(0)?), newest });
                }
            }
            Ok(StoredRows { rows, next: None, newest })
        })
        .await
    }

    async fn stray_rows(&self, limit: usize) -> Result<Vec<i64>, StoreError> {
        self.read(move |db, _| {
            db.prepare_cached("SELECT id FROM audit WHERE id < 1 LIMIT ?")?
                .query_map([limit as i64], |row| row.get(0))?
                .collect()
        })
        .await
    }

    async fn ended_rows(&self, awaited: Vec<(i64, i64)>) -> Result<Vec<StoredRow>, StoreError> {
        self.read(move |db, _| {
            let mut statement =
                db.prepare_cached(&select(&format!("id = ? AND NOT {IS_PENDING}")))?;
            let (mut rows, mut parts) = (Vec::new(), [Vec::new(), Vec::new()]);
            for (id, _) in awaited {
                rows.extend(statement.query_row([id], |row| read(row, &mut parts)).optional()?);
            }
            Ok(rows)
        })
        .await
    }

    async fn chain_state(&self) -> Result<ChainState, StoreError> {
        self.read(|db, _| {
            if !has_chain(db)? {
                return Ok(ChainState { tip: None, live_groups: 0, removals: Vec::new() });
            }
            let (tip, live_groups) = db
                .prepare_cached("SELECT tip, live_groups FROM audit_chain")?
                .query_row([], |row| row.try_into())?;
            let removals = db
                .prepare_cached("SELECT removal FROM audit_removals ORDER BY id LIMIT ?")?
                .query_map([MAX_REMOVALS as i64], |row| lossy(row, 0))?
                .collect::<Result<_>>()?;
            Ok(ChainState { tip, live_groups, removals })
        })
        .await
    }

    async fn chain_links(
        &self,
        first: i64,
        limit: usize,
    ) -> Result<Vec<(i64, String)>, StoreError> {
        self.read(move |db, _| {
            if !has_chain(db)? {
                return Ok(Vec::new());
            }
            db.prepare_cached(
                "SELECT number, link FROM audit_links WHERE number >= ? ORDER BY number LIMIT ?",
            )?
            .query_map([first, limit as i64], |row| Ok((row.get(0)?, lossy(row, 1)?)))?
            .collect()
        })
        .await
    }

    async fn chain_leaves(&self, groups: Vec<Group>) -> Result<Vec<Vec<Vec<u8>>>, StoreError> {
        self.read(move |db, _| {
            let mut select =
                db.prepare_cached("SELECT leaves FROM audit_leaves WHERE owner = ? AND last = ?")?;
            let mut found = Vec::new();
            for Group { owner, last, .. } in groups {
                let leaves = select.query_map(params![owner, last], |row| row.get(0))?;
                found.push(leaves.collect::<Result<Vec<Vec<u8>>>>()?);
            }
            Ok(found)
        })
        .await
    }

    async fn extend_chain(&self, extension: Extension) -> Result<bool, StoreError> {
        let Extension { old_tip, tip, number, link, leaves, removals, first_kept } = extension;
        self.write(move |db, _| {
            let swapped = db
                .prepare_cached(
                    "UPDATE audit_chain SET tip = ?, live_groups = live_groups + ? WHERE tip IS ?",
                )?
                .execute(params![tip, leaves.len() as i64, old_tip])?;
            if swapped == 0 {
                return Ok(false);
            }
            db.prepare_cached("INSERT INTO audit_links VALUES (?, ?)")?
                .execute(params![number, link])?;
            db.prepare_cached("DELETE FROM audit_links WHERE number < ?")?.execute([first_kept])?;
            for (Group { owner, last, latest, .. }, leaves) in &leaves {
                db.prepare_cached("INSERT INTO audit_leaves VALUES (?, ?, ?, ?)")?
                    .execute(params![owner, last, latest, leaves])?;
            }
            db.prepare_cached(
                "DELETE FROM audit_removals
                 WHERE id IN (SELECT id FROM audit_removals ORDER BY id LIMIT ?)",
            )?
            .execute([removals as i64])?;
            Ok(true)
        })
        .await
    }
}

//! The definitions that rows name by digest, each kept once, so that calls can be replayed.

use rusqlite::{Connection, Result, params};

use crate::audit::stored::{MAX_DEFINITION_BYTES, MAX_DEFINITIONS};

/// How far `used` may lag, so that most calls only read it.
const LAG_MILLIS: i64 = 3_600_000;

pub(super) fn keep(db: &Connection, digest: &[u8; 32], text: &str, time: i64) -> Result<()> {
    let mut is_fresh =
        db.prepare_cached("SELECT 1 FROM definitions WHERE digest = ? AND used > ?")?;
    if text.len() <= MAX_DEFINITION_BYTES && !is_fresh.exists(params![digest, time - LAG_MILLIS])? {
        db.prepare_cached("INSERT INTO definitions VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET used = excluded.used")?
            .execute(params![digest, time, text])?;
    }
    Ok(())
}

pub(super) fn sweep(db: &Connection, too_old: i64) -> Result<()> {
    db.prepare_cached(
        "DELETE FROM definitions WHERE used < max(?,
             ifnull((SELECT used FROM definitions ORDER BY used DESC LIMIT 1 OFFSET ?), 0))",
    )?
    .execute([too_old - LAG_MILLIS, MAX_DEFINITIONS])
    .map(drop)
}

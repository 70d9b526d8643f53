//! Plugins' histories.

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::history::{Append, MAX_HISTORY_BYTES, MAX_TOTAL_BYTES, TRIMMED_BYTES};
use crate::keys::{Key, ROW_BYTES};

/// Its id, size and expiry.
fn find(db: &Connection, key: &Key) -> Result<Option<(i64, i64, i64)>> {
    db.prepare_cached("SELECT id, size, expires FROM histories WHERE namespace = ? AND key = ?")?
        .query_row([&key.namespace, &key.key], |row| row.try_into())
        .optional()
}

pub fn entries(db: &Connection, key: &Key, now: i64) -> Result<Vec<String>> {
    let Some((id, ..)) = find(db, key)?.filter(|(.., expires)| *expires > now) else {
        return Ok(Vec::new());
    };
    db.prepare_cached("SELECT text FROM history_entries WHERE history = ? ORDER BY id")?
        .query_map([id], |row| row.get(0))?
        .collect()
}

pub fn append(db: &Connection, appends: &[Append], now: i64) -> Result<()> {
    let is_same =
        |a: &Append, b: &Append| a.key.key == b.key.key && a.key.namespace == b.key.namespace;
    appends.chunk_by(is_same).try_for_each(|run| append_to(db, &run[0].key, run, now))
}

fn append_to(db: &Connection, key: &Key, appends: &[Append], now: i64) -> Result<()> {
    let (id, mut size, mut expires) =
        match find(db, key)? {
            Some((id, size, expires)) if expires > now => (id, size, expires),
            expired => {
                expired.iter().try_for_each(|(id, ..)| remove(db, *id))?;
                db.prepare_cached("INSERT INTO histories VALUES (NULL, ?, ?, 0, 0, ?)")?
                    .execute([&key.namespace, &key.key, &appends[0].owner])?;
                (db.last_insert_rowid(), 0, 0)
            }
        };
    let mut insert = db.prepare_cached("INSERT INTO history_entries VALUES (NULL, ?, ?)")?;
    for append in appends {
        insert.execute(params![id, append.entry])?;
        size += append.size() as i64;
        expires = expires.max(now + append.ttl_millis);
    }
    if size > MAX_HISTORY_BYTES {
        size = trim(db, id, size)?;
    }
    db.prepare_cached("UPDATE histories SET size = ?, expires = ? WHERE id = ?")?
        .execute([size, expires, id])?;
    Ok(())
}

/// Gives the size that is left.
fn trim(db: &Connection, id: i64, mut size: i64) -> Result<i64> {
    let mut last = 0;
    {
        let mut oldest = db.prepare_cached(
            "SELECT id, octet_length(text) FROM history_entries WHERE history = ? ORDER BY id",
        )?;
        let mut rows = oldest.query([id])?;
        while size > TRIMMED_BYTES
            && let Some(row) = rows.next()?
        {
            last = row.get(0)?;
            size -= row.get::<_, i64>(1)? + ROW_BYTES as i64;
        }
    }
    db.prepare_cached("DELETE FROM history_entries WHERE history = ? AND id <= ?")?
        .execute([id, last])?;
    Ok(size)
}

fn remove(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM history_entries WHERE history = ?")?.execute([id])?;
    db.prepare_cached("DELETE FROM histories WHERE id = ?")?.execute([id])?;
    Ok(())
}

/// Removes what has expired or is too much, up to about `budget` KiB, and tells whether more is left.
pub fn sweep(db: &Connection, now: i64, mut budget: i64) -> Result<bool> {
    let (mut total, soonest): (i64, i64) = db
        .prepare_cached("SELECT coalesce(sum(size), 0), coalesce(min(expires), ?) FROM histories")?
        .query_row([i64::MAX], |row| row.try_into())?;
    if total <= MAX_TOTAL_BYTES && soonest > now {
        return Ok(false);
    }
    // If none has expired, the owner that has most loses up to half of that.
    let (owner, mut most): (Option<String>, i64) = if soonest <= now {
        (None, i64::MAX)
    } else {
        db.prepare_cached(
            "SELECT owner, sum(size) / 2 FROM histories GROUP BY owner ORDER BY 2 DESC LIMIT 1",
        )?
        .query_row([], |row| row.try_into())?
    };
    let due: Vec<(i64, i64)> = db
        .prepare_cached(
            "SELECT id, size FROM histories WHERE owner = ? OR expires <= ? ORDER BY expires LIMIT ?",
        )?
        .query_map(params![owner, now, budget], |row| row.try_into())?
        .collect::<Result<_>>()?;
    for (id, size) in due {
        remove(db, id)?;
        (total, most, budget) = (total - size, most - size, budget - 1 - (size >> 10));
        if budget <= 0 || most <= 0 || owner.is_some() && total <= MAX_TOTAL_BYTES {
            break;
        }
    }
    Ok(budget <= 0 || total > MAX_TOTAL_BYTES)
}

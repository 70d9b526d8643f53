//! Finds the approval that covers a call, or asks for one.

use rusqlite::{Connection, Error, OptionalExtension, Result, params};

use super::rows;
use crate::store::approvals::{
    Approval, ID_DIGITS, MAX_PENDING, MAX_PENDING_BYTES, MAX_PENDING_BYTES_PER_GRANT, Petition,
    Standing, State,
};
use crate::store::sqlite::Sqlite;
use crate::store::sqlite::audit::Audit;
use crate::store::sqlite::ledger::Ledger;
use crate::store::{AuditRow, Cause, Charge, StoreError};
use crate::token;

impl Sqlite {
    pub async fn held_call(&self, fingerprint: [u8; 32]) -> Result<Option<String>, StoreError> {
        self.read(move |db, now| {
            db.prepare_cached(
                "SELECT call FROM approvals WHERE fingerprint = ? AND expires > ? AND state != 'used'
                 ORDER BY rowid DESC",
            )?
            .query_row(params![fingerprint, now], |row| row.get(0))
            .optional()
        })
        .await
    }

    pub async fn petition(
        &self,
        petition: Petition,
        mut row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Standing, StoreError> {
        self.write(move |db, now| {
            let found = match find(db, now, &petition)? {
                Some(found) if found.state != State::Pending => {
                    return Ok(Standing::Found(Box::new(found)));
                }
                None if petition.coverage.asks.is_empty() => return Ok(Standing::Unasked),
                found => found,
            };
            let mut ledger = Ledger::new(db, now);
            if let Some((charge, retry_after)) = ledger.exceeded(row.stored_time(), &charges)? {
                ledger.save()?;
                return Ok(Standing::Limited { charge, retry_after });
            }
            ledger.save()?;
            let approval = match found {
                Some(found) => found,
                None if is_crowded(db, now, &petition, &row.grant)? => {
                    return Ok(Standing::Crowded);
                }
                None => create(db, now, petition, &row)?,
            };
            row.approval = Some(approval.id.clone());
            Audit::new(db)?.stopped(&row)?;
            Ok(Standing::Found(Box::new(approval)))
        })
        .await
    }
}

fn find(db: &Connection, now: i64, petition: &Petition) -> Result<Option<Approval>> {
    // Otherwise each of several requests that waited for one approval would go on to ask for its own.
    if let Some(id) = &petition.waited_for
        && let Some(over) = rows::select(db, now, "id = ?", [id])?.pop()
        && matches!(over.state, State::Denied | State::Used | State::Expired)
    {
        return Ok(Some(over));
    }
    let standing = "fingerprint = ? AND expires > ? AND state != 'used'";
    let found = rows::select(db, now, standing, params![petition.fingerprint, now])?;
    let covering = found.into_iter().filter(|it| it.coverage.covers(&petition.coverage));
    // A no outweighs a yes.
    Ok(covering.max_by_key(|it| (it.state == State::Denied, it.state == State::Approved)))
}

fn is_crowded(db: &Connection, now: i64, petition: &Petition, grant: &str) -> Result<bool> {
    let [all, all_bytes, own, own_bytes]: [i64; 4] = db
        .prepare_cached(
            "SELECT count(*), coalesce(sum(octet_length(arguments)), 0), coalesce(sum(grant_name = ?1), 0),
                    coalesce(sum((grant_name = ?1) * octet_length(arguments)), 0)
             FROM approvals WHERE state = 'pending' AND expires > ?2",
        )?
        .query_row(params![grant, now], |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?]))?;
    let bytes = petition.arguments.len() as i64;
    Ok(all >= MAX_PENDING
        || own as usize >= petition.max_pending
        || all_bytes + bytes > MAX_PENDING_BYTES
        || own_bytes + bytes > MAX_PENDING_BYTES_PER_GRANT)
}

fn create(db: &Connection, now: i64, petition: Petition, row: &AuditRow) -> Result<Approval> {
    let id = &token::secret()[..ID_DIGITS];
    let coverage = serde_json::to_string(&petition.coverage)
        .map_err(|error| Error::ToSqlConversionFailure(error.into()))?;
    db.prepare_cached(
        "INSERT INTO approvals (id, fingerprint, state, created, expires, grant_name, server, name, call,
                                session, kind, category, coverage, webhook, announce_at, arguments)
         VALUES (?, ?, 'pending', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![
        id,
        petition.fingerprint,
        now,
        now + petition.lifetime.as_millis() as i64,
        &*row.grant,
        &*row.server,
        row.name,
        &*row.call,
        row.session.as_deref(),
        row.kind,
        row.category,
        coverage,
        petition.webhook,
        petition.webhook.as_ref().map(|_| now),
        petition.arguments,
    ])?;
    rows::select(db, now, "id = ?", [id])?.pop().ok_or(Error::QueryReturnedNoRows)
}

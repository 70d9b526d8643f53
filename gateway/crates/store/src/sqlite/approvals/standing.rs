//! Standing approvals: the rows that stay approved, and that later calls find by `standing_key`.

use rusqlite::{Connection, Result, params};

use super::rows::{self, COLUMNS};
use crate::approvals::{
    Approval, ApprovalRequest, MAX_STANDING, MAX_STANDING_PER_GRANT, Standing, StandingApproval,
};
use crate::sqlite::audit;

/// The condition that a row stands at the time `?1`, with more of the statement after it.
macro_rules! stands {
    ($rest:literal) => {
        concat!(
            "standing_key IS NOT NULL AND state = 'approved' AND expires > ?1 AND NOT EXISTS
             (SELECT 1 FROM grants WHERE name = grant_name AND revoked IS NOT NULL) ",
            $rest
        )
    };
}

pub fn is_full(db: &Connection, now: i64, grant: &str) -> Result<bool> {
    let sql = concat!(
        "SELECT count(*) >= ?3 OR coalesce(sum(grant_name = ?2), 0) >= ?4 FROM approvals WHERE ",
        stands!("")
    );
    db.query_row(sql, params![now, grant, MAX_STANDING, MAX_STANDING_PER_GRANT], |row| row.get(0))
}

pub fn begin(db: &Connection, now: i64, approval: Approval, terms: Standing) -> Result<Approval> {
    let approval = approval.standing_from(now.cast_unsigned(), terms);
    db.execute(
        "UPDATE approvals SET expires = ?, standing_since = ?, any_arguments = ?,
         standing_key = coalesce(?, lower(hex(fingerprint))), standing_arguments = ? WHERE id = ?",
        params![
            approval.expires.cast_signed(),
            now,
            terms.any_arguments,
            approval.standing_scope(terms),
            approval.standing_arguments(terms),
            approval.id,
        ],
    )?;
    Ok(approval)
}

/// One for this very call comes before one for any arguments, and then the one that lasts longest.
pub fn covering(db: &Connection, now: i64, request: &ApprovalRequest) -> Result<Option<Approval>> {
    let wanted = &request.coverage;
    let keys = params![now, hex::encode(request.fingerprint), wanted.scope];
    let takes_any = |it: &Approval| it.standing.is_some_and(|terms| terms.any_arguments);
    let found = rows::select(db, now, stands!("AND standing_key IN (?2, ?3)"), keys)?;
    let covering = found.into_iter().filter(|it| match takes_any(it) {
        true => it.coverage.covers_any_arguments(wanted),
        false => it.coverage.covers(wanted),
    });
    Ok(covering.max_by_key(|it| (!takes_any(it), it.expires)))
}

pub fn list(db: &Connection, now: i64) -> Result<Vec<StandingApproval>> {
    let condition = stands!("ORDER BY standing_since, rowid");
    db.prepare_cached(&format!(
        "SELECT {COLUMNS}, NULL, standing_since, standing_arguments FROM approvals WHERE {condition}"
    ))?
    .query_map([now], |row| {
        let since = row.get::<_, i64>("standing_since")?.cast_unsigned();
        Ok(rows::read(row, now)?.listed(since, row.get("standing_arguments")?))
    })?
    .collect()
}

pub fn withdraw(db: &Connection, now: i64, id: &str, actor: String) -> Result<Option<Approval>> {
    let found = rows::select(db, now, stands!("AND id = ?2"), params![now, id])?.pop();
    if let Some(approval) = &found {
        db.execute(
            "UPDATE approvals SET state = 'expired', expires = ?, standing_arguments = NULL WHERE id = ?",
            params![now, id],
        )?;
        audit::note(db, now, &approval.withdrawal(actor))?;
    }
    Ok(found)
}

//! What a batch of jobs does to the database, inside its transaction.

use rusqlite::Connection;

use super::approvals;
use super::audit::Audit;
use super::ledger::{Ledger, Verdict};
use super::queue::{Batch, Job};
use crate::store::{Admission, AuditRow, Receipt, ShadowCharges, StoreError};

pub enum Answer {
    Done,
    Admission(Admission),
    Value(Option<String>),
    Swapped(bool),
    Failed(StoreError),
}

/// Gives an answer for each job.
pub fn apply(db: &Connection, batch: &mut Batch, now: i64) -> rusqlite::Result<Vec<Answer>> {
    let mut audit = Audit::new(db)?;
    let mut ledger = Ledger::new(db, now);
    for settlement in &batch.settlements {
        audit.settle(settlement)?;
    }
    let mut answers = Vec::with_capacity(batch.jobs.len());
    for job in &mut batch.jobs {
        answers.push(match job {
            Job::Admit { row: AuditRow { approval: Some(id), .. }, .. }
                if !approvals::is_spendable(db, now, id)? =>
            {
                Answer::Admission(Admission::Spent)
            }
            Job::Admit { row, charges, .. } => {
                Answer::Admission(match ledger.charge(row.stored_time(), charges)? {
                    Verdict::Taken(mut taken) => {
                        for ShadowCharges { ruling, charges } in &row.shadow_charges {
                            match ledger.charge(row.stored_time(), charges)? {
                                Verdict::Taken(more) => taken.extend(more),
                                Verdict::Exceeded { charge, .. } => {
                                    row.rulings[*ruling].limit(&charges[charge].1)
                                }
                            }
                        }
                        row.approval.iter().try_for_each(|id| approvals::spend(db, id))?;
                        Admission::Admitted(Receipt {
                            row: audit.admitted(row, charges)?,
                            taken,
                            reviews: Vec::new(),
                        })
                    }
                    Verdict::Exceeded { charge, retry_after } => {
                        row.limit(&charges[charge].1);
                        audit.stopped(row)?;
                        Admission::Limited { charge, retry_after }
                    }
                })
            }
            Job::Record { row, .. } => {
                audit.stopped(row)?;
                Answer::Done
            }
            Job::Refund { taken, settlement, .. } => {
                ledger.refund(taken)?;
                audit.settle(settlement)?;
                Answer::Done
            }
            Job::GetKey { key, .. } => Answer::Value(key.get(db, now)?),
            Job::SwapKey { swap, .. } => {
                swap.apply(db, now)?.map_or_else(Answer::Failed, Answer::Swapped)
            }
            Job::Flush { .. } | Job::Alone(_) => Answer::Done,
        });
    }
    ledger.save()?;
    Ok(answers)
}

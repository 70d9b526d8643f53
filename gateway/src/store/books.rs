//! Where the door enters a call: in the store, in the audit file if there is one, and when failing
//! open in that file alone.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::approvals::{Petition, Standing, State};
use super::journal::{Call, Ending, Journal};
use super::{
    Admission, AuditRow, Cause, Charge, Outcome, Receipt, Ruling, ShadowCharges, Store, StoreError,
};

/// The methods of [`Store`] that write a call's row, with the audit file kept in step.
#[derive(Clone, Copy)]
pub struct Books<'a>(&'a Store);

/// Proof that an allowed call is on record.
#[derive(Debug)]
pub struct Ticket {
    /// None if the store was away.
    receipt: Option<Receipt>,
    /// What the audit file gets when the call ends.
    line: Option<Box<Call>>,
    /// What result hooks made of the response.
    pub reviews: Vec<Ruling>,
    /// Whether the call was sent a second time.
    pub is_repeated: bool,
}

impl Store {
    pub fn books(&self) -> Books<'_> {
        Books(self)
    }

    pub fn fails_open(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.fails_open())
    }

    /// Whether service goes on in spite of `error`.
    pub fn rides_out(&self, error: &StoreError) -> bool {
        self.fails_open() && error.is_outage()
    }
}

impl Books<'_> {
    pub async fn admit(
        self,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission<Ticket>, StoreError> {
        match &self.0.journal {
            None => Ok(self.0.admit(row, charges).await?.map(|it| Ticket::new(Some(it), None))),
            Some(journal) => Box::pin(self.admit_with(journal, row, charges)).await,
        }
    }

    async fn admit_with(
        self,
        journal: &Journal,
        mut row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission<Ticket>, StoreError> {
        // Only the store can tell that an approval is good, and see that it is used once.
        let may_skip = row.approval.is_none();
        if may_skip && self.skips_store(journal) {
            Charge::check_windows(&charges)?;
            return admit_unstored(journal, row).await;
        }
        let kept = if journal.collects() { charges.clone() } else { Vec::new() };
        let admission = match self.0.admit(row.clone(), charges).await {
            Ok(admission) => admission,
            Err(error) if may_skip && self.enters_outage(journal, &error) => {
                return admit_unstored(journal, row).await;
            }
            Err(error) => return Err(self.note_failure(row, error)),
        };
        leave_outage(journal);
        match &admission {
            _ if !journal.collects() => {}
            Admission::Admitted(receipt) => self.limit_shadows(&mut row, receipt).await,
            Admission::Limited { charge, .. } => {
                row.limit(&kept[*charge].1);
                journal.add(stopped(row.clone(), true));
            }
            Admission::Spent => {}
        }
        let line = Call { row, is_stored: true, charges: kept, ending: None };
        Ok(admission.map(|it| Ticket::new(Some(it), journal.collects().then(|| Box::new(line)))))
    }

    /// Does to the file's copy of a row what the store did to its own.
    async fn limit_shadows(self, row: &mut AuditRow, receipt: &Receipt) {
        for ShadowCharges { ruling, charges } in &row.shadow_charges {
            let was_left = |(charge, _): &(Charge, Cause)| {
                charge.amount > 0 && receipt.taken.iter().all(|it| it.counter != charge.counter)
            };
            if charges.iter().any(was_left) {
                let exceeded = match charges.len() {
                    1 => None,
                    _ => self.0.weigh(row.time, charges.clone()).await.ok().flatten(),
                };
                row.rulings[*ruling].limit(&charges[exceeded.map_or(0, |(index, _)| index)].1);
            }
        }
    }

    pub async fn record(self, row: AuditRow) -> Result<(), StoreError> {
        let Some(journal) = &self.0.journal else { return self.0.record(row).await };
        let is_stored = !self.skips_store(journal)
            && match self.0.record(row.clone()).await {
                Ok(()) => true,
                Err(error) if self.enters_outage(journal, &error) => false,
                Err(error) => return Err(self.note_failure(row, error)),
            };
        journal.add(stopped(row, is_stored));
        Ok(())
    }

    pub async fn petition(
        self,
        petition: Petition,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Standing, StoreError> {
        let Some(journal) = &self.0.journal else {
            return self.0.petition(petition, row, charges).await;
        };
        let standing = match self.0.petition(petition, row.clone(), charges).await {
            Ok(standing) => standing,
            Err(error) => return Err(self.note_failure(row, error)),
        };
        if let Standing::Found(approval) = &standing
            && approval.state == State::Pending
        {
            journal.add(stopped(AuditRow { approval: Some(approval.id.clone()), ..row }, true));
        }
        Ok(standing)
    }

    /// Tells the audit file of a call that is denied because of `error`, and gives that back.
    pub fn note_failure(self, row: AuditRow, error: StoreError) -> StoreError {
        if let Some(journal) = &self.0.journal {
            journal.add(failed(row));
        }
        error
    }

    pub fn settle(self, ticket: Ticket, result: &'static str, duration: Duration) {
        let (receipt, line) = ticket.close(result, duration);
        if let Some(receipt) = receipt {
            self.0.settle(receipt, result, duration);
        }
        self.add(line, false);
    }

    pub async fn refund(
        self,
        ticket: Ticket,
        result: &'static str,
        duration: Duration,
    ) -> Result<(), StoreError> {
        let (receipt, line) = ticket.close(result, duration);
        // Before the wait, in which the caller may be dropped.
        self.add(line, receipt.is_some());
        match receipt {
            Some(receipt) => self.0.refund(receipt, result, duration).await,
            None => Ok(()),
        }
    }

    fn add(self, line: Option<Box<Call>>, refunded: bool) {
        if let Some((mut line, journal)) = line.zip(self.0.journal.as_ref()) {
            line.ending.iter_mut().for_each(|ending| ending.refunded = refunded);
            journal.add(*line);
        }
    }

    /// The store finds out by itself when it is back, so no call has to wait to learn that.
    fn skips_store(self, journal: &Journal) -> bool {
        journal.is_in_outage.load(Relaxed) && self.0.obstacle().is_some_and(|it| it.is_outage())
    }

    fn enters_outage(self, journal: &Journal, error: &StoreError) -> bool {
        let rides_out = self.0.rides_out(error);
        if rides_out && !journal.is_in_outage.swap(true, Relaxed) {
            tracing::warn!(
                "failing open, so calls take no quota and go to the audit file: {error}"
            );
        }
        rides_out
    }
}

fn leave_outage(journal: &Journal) {
    if journal.is_in_outage.load(Relaxed) && journal.is_in_outage.swap(false, Relaxed) {
        tracing::info!("no longer failing open");
    }
}

/// The call leaves only once its line is written.
async fn admit_unstored(journal: &Journal, row: AuditRow) -> Result<Admission<Ticket>, StoreError> {
    let line = Call { row, is_stored: false, charges: Vec::new(), ending: Some(Ending::PENDING) };
    if let Err(cause) = journal.write(line.clone()).await {
        journal.add(failed(line.row));
        return Err(StoreError::Unaudited(cause));
    }
    Ok(Admission::Admitted(Ticket::new(None, Some(Box::new(line)))))
}

fn stopped(row: AuditRow, is_stored: bool) -> Call {
    Call { row, is_stored, charges: Vec::new(), ending: None }
}

fn failed(row: AuditRow) -> Call {
    let cause = Some(Cause { plugin: "".into(), digest: "".into(), rule: "store".into() });
    stopped(AuditRow { outcome: Outcome::Failed, cause, ..row }, false)
}

impl Ticket {
    fn new(receipt: Option<Receipt>, line: Option<Box<Call>>) -> Self {
        Self { receipt, line, reviews: Vec::new(), is_repeated: false }
    }

    fn close(
        self,
        result: &'static str,
        duration: Duration,
    ) -> (Option<Receipt>, Option<Box<Call>>) {
        let Self { mut receipt, mut line, reviews, is_repeated } = self;
        if let Some(line) = &mut line {
            let (duration, reviews) = (Some(duration), reviews.clone());
            line.ending = Some(Ending { result, duration, refunded: false, is_repeated, reviews });
        }
        if let Some(receipt) = &mut receipt {
            (receipt.reviews, receipt.is_repeated) = (reviews, is_repeated);
        }
        (receipt, line)
    }
}

impl Admission {
    fn map<T>(self, admitted: impl FnOnce(Receipt) -> T) -> Admission<T> {
        match self {
            Self::Admitted(receipt) => Admission::Admitted(admitted(receipt)),
            Self::Limited { charge, retry_after } => Admission::Limited { charge, retry_after },
            Self::Spent => Admission::Spent,
        }
    }
}

//! What a store must implement: [`Backend`], which is one trait for each area.
//!
//! Where [`Store`](crate::Store) has a method of the same name, that one checks the input, sees to
//! the audit file and the revocations file, and says what the method does. Each change is
//! atomic together with its audit row, also against other processes. `tests/contract` holds every
//! backend to the same behaviour.

mod job;
pub mod queue;

use std::time::Duration;

use async_trait::async_trait;
pub use job::{Job, Pending, Reply, pending};

use crate::admins::{Admin, AdminError, Credential, Role};
use crate::approvals::{
    Approval, ApprovalLookup, ApprovalRequest, Closing, Decision, StandingApproval, Undecidable,
};
use crate::audit::chain::{ChainState, Extension, Group, StoredRow, StoredRows};
use crate::audit::{Chart, Entry, Event, Filter, Keep, Page, Seek};
use crate::grant_updates::{GrantEdit, GrantUpdate};
use crate::grants::{ChangeError, Grant, GrantPolicy, NewGrant, Rotation, TokenDigest};
use crate::history::Append;
use crate::keys::{FoundKey, Key, Update};
use crate::logins::{LoginKey, LoginKind, PersonalLogin, SealedLogin};
use crate::model::{Excess, Settlement};
use crate::sealing::{Record, Sealing, Secret};
use crate::status::{Instance, QuotaUse, Status};
use crate::{AuditRow, Cause, Charge, FleetStore, StoreError};

type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Dropping it commits what is queued.
#[async_trait]
pub trait Backend:
    Calls
    + Quotas
    + Keys
    + Approvals
    + Outbox
    + Grants
    + AuditLog
    + AuditChain
    + Logins
    + Secrets
    + Admins
    + Instances
{
    /// Why the store cannot take a call now. It finds out by itself when that is over.
    fn obstacle(&self) -> Option<StoreError>;

    /// Whether the latest contact succeeded. After one that failed, the store tries again by itself.
    fn is_reachable(&self) -> bool {
        self.obstacle().is_none()
    }

    /// Goes up whenever the store may have been swapped for another.
    fn connections(&self) -> u64 {
        0
    }

    /// Waits until the changes to grants, admins, logins and approvals so far are on disk.
    async fn sync(&self) -> Result<()>;

    /// Sessions that gateways share, if the backend can keep them. It works while the store is open.
    fn fleet(&self) -> Option<FleetStore> {
        None
    }
}

/// What every call needs. It goes on a [`queue::Queue`], from which one worker commits batches.
pub trait Calls: Send + Sync {
    /// Jobs take effect in the order in which they are submitted.
    fn submit(&self, job: Job);
    fn settle(&self, settlement: Settlement);
    /// How many requests wait for their turn.
    fn queue_depth(&self) -> usize;
}

/// Submits the job at once, and not when the answer is first polled.
pub fn run<T>(backend: &(impl Calls + ?Sized), job: impl FnOnce(Reply<T>) -> Job) -> Pending<T> {
    let (reply, answer) = pending();
    backend.submit(job(reply));
    answer
}

#[async_trait]
pub trait Quotas {
    async fn weigh(&self, time: u64, charges: Vec<(Charge, Cause)>) -> Result<Option<Excess>>;
    /// The counters that hold something, the fullest first, and whether some were left out.
    async fn quotas(&self) -> Result<(Vec<QuotaUse>, bool)>;
}

/// Plugins' keys and histories. Reading or swapping one key is a [`Job`].
#[async_trait]
pub trait Keys: Calls {
    /// The keys of one namespace that have not expired, with their values.
    async fn live_keys(&self, namespace: &str) -> Result<Vec<(String, String)>>;
    /// The live keys of any namespace that match `glob`, in which `*` stands for any text.
    async fn find_keys(&self, glob: &'static str) -> Result<Vec<FoundKey>>;
    async fn update_keys(&self, keys: Vec<Key>, update: Update) -> Result<()>;

    async fn append(&self, append: Append) -> Result<()> {
        run(self, |reply| Job::Append { append, reply }).await
    }

    async fn history(&self, key: Key) -> Result<Vec<String>> {
        run(self, |reply| Job::History { key, reply }).await
    }
}

/// Spending one is part of [`Job::Admit`].
#[async_trait]
pub trait Approvals {
    /// The id that plugins saw for the call when its approval was asked for.
    async fn held_call(&self, fingerprint: [u8; 32]) -> Result<Option<String>>;
    async fn request_approval(
        &self,
        request: ApprovalRequest,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<ApprovalLookup>;
    /// Oldest first, without those of revoked grants.
    async fn pending_approvals(&self, with_arguments: bool) -> Result<Vec<Approval>>;
    async fn approval(&self, id: String) -> Result<Option<Approval>>;
    /// Whether it is revoked or has expired. A name that no grant has, has not ended.
    async fn has_grant_ended(&self, name: String) -> Result<bool>;
    /// Those of `ids` that no longer wait for a person.
    async fn settled_approvals(&self, ids: Vec<String>) -> Result<Vec<String>>;
    async fn decide(&self, id: String, decision: Decision)
    -> Result<Result<Approval, Undecidable>>;
    /// Oldest first, without those of revoked grants.
    async fn standing_approvals(&self) -> Result<Vec<StandingApproval>>;
    /// Gives it as it stood, if it did.
    async fn withdraw(&self, id: String, actor: String) -> Result<Option<Approval>>;
    /// Closes those of these ids that are open, as they may be again in a restored backup.
    async fn close_approvals(&self, closed: Vec<(String, Closing)>) -> Result<()>;
}

/// The approvals that a webhook has yet to hear of.
#[async_trait]
pub trait Outbox {
    /// Up to `limit` that are due, each with the number of this attempt. Other gateways leave
    /// them alone for `lease`.
    async fn claim_announcements(
        &self,
        webhook: String,
        limit: u32,
        lease: Duration,
    ) -> Result<Vec<(Approval, u32)>>;
    /// Ends an attempt, and with no `retry_in` the announcement too.
    async fn release_announcement(&self, id: String, retry_in: Option<Duration>) -> Result<()>;
}

#[async_trait]
pub trait Grants {
    async fn create_grant(&self, grant: NewGrant, actor: String) -> Result<(), ChangeError>;
    async fn rotate_grant(
        &self,
        name: String,
        token: TokenDigest,
        expires: Option<u64>,
        actor: String,
    ) -> Result<Rotation, ChangeError>;
    /// Tells whether the store lacked the rotation.
    async fn rotate_again(
        &self,
        name: String,
        lost: Rotation,
        actor: &'static str,
    ) -> Result<bool, ChangeError>;
    /// Gives the grant as it was, and as it is.
    async fn update_grant(
        &self,
        name: String,
        edit: GrantEdit,
        actor: String,
    ) -> Result<(Grant, Grant), ChangeError>;
    /// As `rotate_again`. It cannot bring back a lost policy, only the digest that shows the loss.
    async fn update_again(
        &self,
        name: String,
        lost: GrantUpdate,
        actor: &'static str,
    ) -> Result<bool, ChangeError>;
    /// `lost` is the time of a revocation that the store may lack, even with its grant.
    async fn revoke_grant(
        &self,
        name: String,
        actor: String,
        lost: Option<u64>,
    ) -> Result<bool, ChangeError>;
    async fn grants_since(&self, change: i64) -> Result<Vec<Grant>>;
    async fn stored_policy(&self, name: String) -> Result<Option<GrantPolicy>>;
}

/// The rows of calls are written by [`Job`]s.
#[async_trait]
pub trait AuditLog {
    async fn note(&self, event: Event) -> Result<()>;
    /// Gives at most `limit` entries, and maybe fewer although more follow.
    async fn search_audit(&self, filter: Filter, seek: Seek, limit: usize) -> Result<Page>;
    async fn audit_entry(&self, id: i64) -> Result<Option<Entry>>;
    /// Counts the calls from `since` on. Events are left out.
    async fn chart_audit(
        &self,
        since: u64,
        server: Option<&str>,
        grant: Option<&str>,
    ) -> Result<Chart>;
    /// Counts what a search would find, whatever its `after`. A held call counts once, by its latest
    /// row that matches.
    async fn summarise_audit(&self, filter: Filter) -> Result<crate::audit::Summary>;
    /// `digest` is in hex, as entries give it.
    async fn definition(&self, digest: &str) -> Result<Option<String>>;
    /// The server, kind and first recorded definition of each entry that the log has a call of.
    async fn first_definitions(&self) -> Result<Vec<(String, String, String)>>;
}

/// The chain over the log. Retention adds its removals, and drops the leaves of rows that have gone.
#[async_trait]
pub trait AuditChain {
    async fn stored_rows(&self, after: i64) -> Result<StoredRows>;
    /// The ids of up to `limit` rows before row 1, where no gateway writes.
    async fn stray_rows(&self, limit: usize) -> Result<Vec<i64>>;
    /// Some or all of the rows with these ids and times that have ended.
    async fn ended_rows(&self, awaited: Vec<(i64, i64)>) -> Result<Vec<StoredRow>>;
    async fn chain_state(&self) -> Result<ChainState>;
    /// From the number `first` on, each with its number.
    async fn chain_links(&self, first: i64, limit: usize) -> Result<Vec<(i64, String)>>;
    /// For each group, the leaves that are stored under its owner and last id.
    async fn chain_leaves(&self, groups: Vec<Group>) -> Result<Vec<Vec<Vec<u8>>>>;
    /// False if another has extended it first.
    async fn extend_chain(&self, extension: Extension) -> Result<bool>;
}

/// Revoking a caller removes its own logins, as part of [`Grants::revoke_grant`].
#[async_trait]
pub trait Logins {
    /// None if a person's is of another kind, or for another URL.
    async fn stored_login(&self, key: &LoginKey, kind: LoginKind) -> Result<Option<String>>;
    /// Those of this name at any issuer, by server.
    async fn logins_of(&self, owner: &str) -> Result<Vec<PersonalLogin>>;
    async fn log_in(&self, key: &LoginKey, login: SealedLogin, event: Event) -> Result<()>;
    async fn log_out(&self, key: &LoginKey, event: Event) -> Result<bool>;
    async fn lease_login(&self, key: &LoginKey, revision: &str, length: Duration) -> Result<bool>;
    async fn return_login(&self, key: &LoginKey, leased: &str, login: SealedLogin) -> Result<()>;
}

/// For changing keys. Each change does nothing if what it replaces has changed since it was read.
#[async_trait]
pub trait Secrets {
    async fn sealing(&self) -> Result<Option<Sealing>>;
    async fn swap_sealing(&self, expected: Option<Sealing>, new: Option<Sealing>) -> Result<()>;
    /// The running gateways.
    async fn instances(&self) -> Result<Vec<Instance>>;
    async fn records(&self) -> Result<Vec<Record>>;
    async fn secrets(&self, record: Record) -> Result<Vec<Secret>>;
    async fn replace_secret(&self, secret: Secret, new: String) -> Result<()>;
    async fn remove_login(&self, secret: Secret) -> Result<()>;
    /// Waits until these changes are on disk.
    async fn sync_secrets(&self) -> Result<()>;
    /// Clears the store's files of the values that were replaced.
    async fn wipe(&self) -> Result<()>;
}

#[async_trait]
pub trait Admins {
    async fn create_admin(
        &self,
        name: String,
        role: Role,
        token: TokenDigest,
        actor: String,
    ) -> Result<(), AdminError>;
    async fn revoke_admin(&self, name: String, actor: String) -> Result<bool, AdminError>;
    async fn admins(&self) -> Result<Vec<Admin>>;
    async fn admin_with(&self, credential: Credential) -> Result<Option<Admin>>;
    async fn sign_in(&self, admin: String, cookie: TokenDigest) -> Result<()>;
    /// Keeps `record` under the cookie, for someone whom a provider vouches for.
    async fn sign_in_person(
        &self,
        caller: String,
        cookie: TokenDigest,
        record: String,
    ) -> Result<()>;
    async fn person_with(&self, cookie: TokenDigest) -> Result<Option<String>>;
    /// Ends either kind of sign-in.
    async fn sign_out(&self, cookie: TokenDigest) -> Result<()>;
}

/// Running gateways, what they want kept, and the status.
#[async_trait]
pub trait Instances {
    /// Says that `instance` runs, and what it wants kept. To be repeated every [`HEARTBEAT`].
    async fn heartbeat(&self, instance: Instance, keep: Keep) -> Result<()>;
    async fn keep_audit(&self, keep: Keep) -> Result<()>;
    async fn sign_off(&self, id: String) -> Result<()>;
    async fn status(&self) -> Result<Status>;
}

//! Seals a held call's arguments and extras.
//!
//! The arguments are stored as `START~WHOLE`, each sealed by itself, so that a backend can keep the
//! start for a standing approval without opening anything.

use std::time::Duration;

use wicket_base::text;

use super::{Binding, Key, Keyring, key_id};
use crate::approvals::{Approval, ApprovalRequest, StandingApproval, State};
use crate::{AuditRow, Store, StoreError};

/// Of a standing approval's arguments: enough for a person to tell one call from another.
const MAX_KEPT_BYTES: usize = 4 << 10;

/// What an approval's values are bound to. Its id is made only after they are sealed.
pub struct HeldCall<'a> {
    pub grant: &'a str,
    pub server: &'a str,
    pub name: &'a str,
    pub call: &'a str,
    pub arguments_digest: &'a str,
}

impl HeldCall<'_> {
    fn binding(&self, part: &str) -> Binding {
        Binding::of(&[part, self.grant, self.server, self.name, self.call, self.arguments_digest])
    }

    pub(super) fn arguments(&self) -> Binding {
        self.binding("arguments")
    }

    pub(super) fn extras(&self) -> Binding {
        self.binding("extras")
    }

    pub(super) fn start(&self) -> Binding {
        start_binding(self.grant, self.server, self.name)
    }
}

/// A standing approval is for a tool, and no longer for one call.
fn start_binding(grant: &str, server: &str, name: &str) -> Binding {
    Binding::of(&["start of arguments", grant, server, name])
}

pub(super) fn seal_arguments(key: &Key, start: Binding, whole: Binding, plain: String) -> String {
    let sealed = key.seal(whole, plain.as_bytes());
    format!("{}~{sealed}", key.seal(start, kept_arguments(plain).as_bytes()))
}

pub(super) fn open_arguments(
    keyring: &Keyring,
    binding: Binding,
    stored: &str,
) -> Result<String, StoreError> {
    keyring.open(binding, sealed_parts(stored).map_or(stored, |(_, whole)| whole))
}

fn sealed_parts(stored: &str) -> Option<(&str, &str)> {
    key_id(stored).and_then(|_| stored.split_once('~'))
}

/// What a standing approval keeps of the arguments as they are stored.
pub fn kept_arguments(stored: String) -> String {
    match sealed_parts(&stored) {
        Some((start, _)) => start.into(),
        None => text::shorten(stored, MAX_KEPT_BYTES),
    }
}

/// The stored bytes that `limit` bytes of arguments take, if they are stored as these are.
pub fn room_for(stored: &str, limit: i64) -> i64 {
    if key_id(stored).is_some() { (limit + 4 * MAX_KEPT_BYTES as i64) / 3 * 4 } else { limit }
}

impl Store {
    pub async fn approval(&self, id: String) -> Result<Option<Approval>, StoreError> {
        let mut found = self.0.backend.approval(id.clone()).await?;
        if let Some(approval) = &found
            && self.end_if_voter_is_revoked(approval).await?
        {
            found = self.0.backend.approval(id).await?;
        }
        found.map(|it| self.unseal_approval(it)).transpose()
    }

    /// Up to `limit` that are due, each with the number of this attempt. Other gateways leave
    /// them alone for `lease`.
    pub async fn claim_announcements(
        &self,
        webhook: String,
        limit: u32,
        lease: Duration,
    ) -> Result<Vec<(Approval, u32)>, StoreError> {
        let claimed = self.0.backend.claim_announcements(webhook, limit, lease).await?;
        Ok(claimed.into_iter().map(|(it, attempt)| (self.unseal_or_omit(it), attempt)).collect())
    }

    pub(crate) async fn seal_request(
        &self,
        mut request: ApprovalRequest,
        row: &AuditRow,
    ) -> Result<ApprovalRequest, StoreError> {
        let Some(key) = self.sealing_key().await? else { return Ok(request) };
        let coverage = &mut request.coverage;
        let held = HeldCall {
            grant: &row.grant,
            server: &row.server,
            name: &row.name,
            call: &row.call,
            arguments_digest: &coverage.arguments_digest,
        };
        coverage.extras = coverage.extras.take().map(|it| key.seal(held.extras(), it.as_bytes()));
        request.arguments = seal_arguments(&key, held.start(), held.arguments(), request.arguments);
        Ok(request)
    }

    pub(crate) fn unseal_approval(&self, mut approval: Approval) -> Result<Approval, StoreError> {
        self.open_values(&mut approval).map(|()| approval)
    }

    /// One that was tampered with must not hide the others.
    pub(crate) fn unseal_listed(&self, mut approval: Approval) -> Result<Approval, StoreError> {
        match self.open_values(&mut approval) {
            Err(error @ StoreError::Tampered) => Ok(omit_values(approval, &error)),
            opened => opened.map(|()| approval),
        }
    }

    /// For one that is only reported on, which must not fail for want of its values.
    pub(crate) fn unseal_or_omit(&self, mut approval: Approval) -> Approval {
        match self.open_values(&mut approval) {
            Ok(()) => approval,
            Err(error) => omit_values(approval, &error),
        }
    }

    pub(crate) fn unseal_standing(&self, it: &mut StandingApproval) -> Result<(), StoreError> {
        let binding = start_binding(&it.grant, &it.server, &it.name);
        let opened = it.arguments.as_deref().map(|stored| self.0.keyring.open(binding, stored));
        it.arguments = opened.transpose()?;
        Ok(())
    }

    fn open_values(&self, approval: &mut Approval) -> Result<(), StoreError> {
        let Approval { grant, server, name, call, coverage, arguments, state, .. } = approval;
        let held =
            HeldCall { grant, server, name, call, arguments_digest: &coverage.arguments_digest };
        let keyring = &self.0.keyring;
        // Once it is over they are neither shown nor sent, and so need no key.
        let is_live = arguments.is_some() || matches!(state, State::Pending | State::Approved);
        let extras = coverage.extras.take().filter(|_| is_live);
        coverage.extras = extras.map(|it| keyring.open(held.extras(), &it)).transpose()?;
        let opened = arguments.take().map(|it| open_arguments(keyring, held.arguments(), &it));
        *arguments = opened.transpose()?;
        Ok(())
    }
}

fn omit_values(mut approval: Approval, error: &StoreError) -> Approval {
    tracing::warn!(approval = %approval.id, "its arguments are left out: {error}");
    (approval.arguments, approval.coverage.extras) = (None, None);
    approval
}

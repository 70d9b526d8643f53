//! Stores the audit's chain, and reads rows as it needs them.

use async_trait::async_trait;

use super::Redis;
use super::rows::Who;
use super::script::{CHAIN, Optional};
use crate::StoreError;
use crate::audit::chain::{
    ChainState, Content, Extension, Group, MAX_REMOVALS, REFUSED_OWNER, StoredRow, StoredRows,
};
use crate::backend::AuditChain;

/// As `stored()` gives it.
type Stored = (i64, u64, Vec<u8>, Option<Vec<u8>>, Option<Vec<u8>>);

/// Whatever has been done to it, a row gets a digest.
fn read((id, fields, mut text, values, ending): Stored) -> StoredRow {
    let mut parts = text.split(|byte| *byte == 0).skip(1).step_by(2);
    let [time, _size, kind, outcome, who, _cause, _approval, _shadow, about] =
        std::array::from_fn(|_| parts.next().unwrap_or_default());
    let time = str::from_utf8(time).ok().and_then(|it| it.parse().ok()).unwrap_or_default();
    let grant = serde_json::from_slice::<Who>(who).ok().and_then(|who| who.1);
    let owner =
        grant.unwrap_or_else(|| if outcome == b"refused" { REFUSED_OWNER } else { "" }.into());
    let awaits_message =
        outcome == b"limited" && memchr::memmem::find(about, br#""message":"#).is_none();
    let is_pending = ending.is_none() && (kind == b"admitted" || awaits_message);

    let lengths = [fields, text.len() as u64, values.is_some().into()];
    text.extend_from_slice(&values.unwrap_or_default());
    text.extend_from_slice(lengths.map(u64::to_be_bytes).as_flattened());
    let content = Content::of(&text, &ending.unwrap_or_default());
    StoredRow { id, time, owner, is_pending, content }
}

#[async_trait]
impl AuditChain for Redis {
    async fn stored_rows(&self, after: i64) -> Result<StoredRows, StoreError> {
        let (next, newest, rows): (Option<i64>, i64, Vec<Stored>) =
            self.scripts.run(&CHAIN, "rows", after).await?;
        Ok(StoredRows { rows: rows.into_iter().map(read).collect(), next, newest })
    }

    async fn stray_rows(&self, limit: usize) -> Result<Vec<i64>, StoreError> {
        let ids: Vec<f64> = self.scripts.run(&CHAIN, "strays", limit).await?;
        Ok(ids.into_iter().map(|id| id.floor() as i64).collect())
    }

    async fn ended_rows(&self, awaited: Vec<(i64, i64)>) -> Result<Vec<StoredRow>, StoreError> {
        let rows: Vec<Stored> = self.scripts.run(&CHAIN, "ended", awaited).await?;
        Ok(rows.into_iter().map(read).collect())
    }

    async fn chain_state(&self) -> Result<ChainState, StoreError> {
        let (tip, live_groups, removals) = self.scripts.run(&CHAIN, "state", MAX_REMOVALS).await?;
        Ok(ChainState { tip, live_groups, removals })
    }

    async fn chain_links(
        &self,
        first: i64,
        limit: usize,
    ) -> Result<Vec<(i64, String)>, StoreError> {
        let links: Vec<(i64, Vec<u8>)> = self.scripts.run(&CHAIN, "links", (first, limit)).await?;
        let as_text =
            |(number, link): (_, Vec<u8>)| (number, String::from_utf8_lossy(&link).into());
        Ok(links.into_iter().map(as_text).collect())
    }

    async fn chain_leaves(&self, groups: Vec<Group>) -> Result<Vec<Vec<Vec<u8>>>, StoreError> {
        let wanted: Vec<_> = groups.into_iter().map(|group| (group.owner, group.last)).collect();
        self.scripts.run(&CHAIN, "leaves", wanted).await
    }

    async fn extend_chain(&self, extension: Extension) -> Result<bool, StoreError> {
        let Extension { old_tip, tip, number, link, leaves, removals, first_kept } = extension;
        let mut command = self.scripts.command(&CHAIN, "extend");
        command.arg((Optional(old_tip), tip, number, link, removals, first_kept));
        for (group, leaves) in leaves {
            command.arg(group.owner).arg(group.last).arg(leaves);
        }
        self.scripts.send(&CHAIN, &command).await
    }
}

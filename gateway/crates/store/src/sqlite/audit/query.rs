//! A filter, as SQL and as marks.

use rusqlite::types::Value;

use super::blocks::{self, SEARCHABLE};
use crate::audit::Filter;
use crate::text::bounded;

/// SQL for [`crate::audit::Entry::status`].
pub const STATUS: &str = "CASE WHEN result IN ('withheld', 'interrupted') THEN result
    WHEN result IN ('unsent', 'lost', 'timeout') THEN 'failed' ELSE outcome END";

/// The condition of the index `audit_unusual`, which a query must repeat to use it.
pub const UNUSUAL: &str = "(call IS NULL OR approval IS NOT NULL OR outcome = 'failed'
    OR result = 'withheld' OR result = 'interrupted'
    OR result = 'unsent' OR result = 'lost' OR result = 'timeout')";

/// The place of `outcome` in [`SEARCHABLE`].
const OUTCOME: usize = 6;

pub struct Query {
    /// What follows `FROM`. It takes the first and last id of a span, and then `arguments`.
    pub sql: String,
    pub arguments: Vec<Value>,
    /// For [`blocks::candidates`].
    pub hashes: Vec<(usize, u64)>,
    /// Whether an index spares it the rows of a span that are of no interest.
    pub has_index: bool,
    pub since: i64,
    pub until: i64,
}

impl Query {
    pub fn new(filter: &Filter) -> Self {
        let Filter { session, approval, rule, name, grant, server, outcome, kind, .. } = filter;
        let [since, until] = [filter.since.unwrap_or(0), filter.until.unwrap_or(u64::MAX)]
            .map(|time| i64::try_from(time).unwrap_or(i64::MAX));
        let mut conditions = vec!["id BETWEEN ? AND ? AND time >= ? AND time < ?".to_owned()];
        let (mut arguments, mut hashes) = (vec![since.into(), until.into()], Vec::new());
        let values: [_; SEARCHABLE.len()] =
            [session, approval, rule, name, grant, server, outcome, kind];
        for (column, value) in values.into_iter().enumerate() {
            let Some(value) = value.as_deref().map(bounded) else { continue };
            conditions.push(format!("{} = ?", SEARCHABLE[column]));
            hashes.push((column, blocks::hash(value.as_bytes())));
            arguments.push(value.into_owned().into());
        }
        let mut index = None;
        if let Some(status) = &filter.status {
            conditions.push(format!("{STATUS} = ?"));
            arguments.push(status.clone().into());
            if matches!(&**status, "failed" | "withheld" | "interrupted") {
                conditions.push(UNUSUAL.into());
                index = Some("INDEXED BY audit_unusual");
            } else {
                hashes.push((OUTCOME, blocks::hash(status.as_bytes())));
            }
        }
        if filter.shadow {
            conditions.push("shadow_objects = 1".into());
            index = Some("INDEXED BY audit_by_shadow");
        }
        let sql = format!("audit {} WHERE {}", index.unwrap_or_default(), conditions.join(" AND "));
        Self { sql, arguments, hashes, has_index: index.is_some(), since, until }
    }
}

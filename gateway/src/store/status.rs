//! Running gateways, and summaries of the state.

use std::time::Duration;

use rusqlite::{Connection, Result, params};
use serde::{Deserialize, Serialize};

use super::audit::{Keep, Retention, blocks, retention};
pub use super::counters::QuotaUse;
use super::database::{from_json, to_json};
use super::{Moment, Store, StoreError, counters};

/// How often a gateway reports that it runs.
pub const HEARTBEAT: Duration = Duration::from_secs(3);

/// The milliseconds of silence after which it counts as dead: three beats missed.
pub(super) const INSTANCE_LAPSE: i64 = 10_000;

/// Refusals are counted over the present hour and this many before it.
pub(super) const REFUSAL_HOURS: i64 = 24;

/// As many rules as a person takes in at a glance.
const TOP_RULES: i64 = 10;

#[derive(Debug, Serialize)]
pub struct Status {
    pub instances: Vec<Instance>,
    /// The fullest first.
    pub quotas: Vec<QuotaUse>,
    /// There are more counters than were looked at.
    pub quotas_truncated: bool,
    /// The rules that refused most calls in the last day.
    pub denials: Vec<Refusals>,
    pub audit: AuditUse,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Instance {
    pub id: String,
    pub pid: u32,
    pub version: String,
    pub config: Option<String>,
    pub started: Moment,
    pub seen: Moment,
    pub servers: Vec<String>,
    pub plugins: Vec<LoadedPlugin>,
    pub last_reload: Option<Reload>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadedPlugin {
    pub name: String,
    /// `None` if it runs for every server.
    pub server: Option<String>,
    pub digest: String,
    pub mode: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reload {
    pub time: Moment,
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Refusals {
    pub server: String,
    /// `None` for the gateway's own rules.
    pub plugin: Option<String>,
    pub rule: String,
    pub denied: i64,
    pub limited: i64,
    pub latest: Moment,
}

#[derive(Debug, Serialize)]
pub struct AuditUse {
    pub size: i64,
    pub max_size: i64,
    pub max_age_seconds: u64,
}

impl Store {
    /// Says that `instance` runs, and what it wants kept. To be repeated every [`HEARTBEAT`].
    pub async fn heartbeat(&self, instance: Instance, keep: Keep) -> Result<(), StoreError> {
        self.write(move |db, now| {
            let (age, size) = keep.limits();
            db.prepare_cached("DELETE FROM instances WHERE seen NOT BETWEEN ? AND ?")?
                .execute([now - INSTANCE_LAPSE, now + INSTANCE_LAPSE])?;
            db.prepare_cached("INSERT OR REPLACE INTO instances VALUES (?, ?, ?, ?, ?)")?
                .execute(params![instance.id, now, age, size, to_json(&instance)?])?;
            keep.save(db, now)
        })
        .await
    }

    pub async fn sign_off(&self, id: String) -> Result<(), StoreError> {
        self.write(move |db, _| db.execute("DELETE FROM instances WHERE id = ?", [id]).map(drop))
            .await
    }

    /// The counters that hold something, the fullest first, and whether some were left out.
    pub async fn quotas(&self) -> Result<(Vec<QuotaUse>, bool), StoreError> {
        self.read(counters::in_use).await
    }

    pub async fn status(&self) -> Result<Status, StoreError> {
        self.read(|db, now| {
            let (quotas, quotas_truncated) = counters::in_use(db, now)?;
            let Retention { age, bytes, .. } = retention::in_force(db, Retention::ON_DISK, now)?;
            let size = blocks::size(db)?;
            Ok(Status {
                instances: instances(db, now)?,
                quotas,
                quotas_truncated,
                denials: refusals(db, now)?,
                audit: AuditUse { size, max_size: bytes, max_age_seconds: age.as_secs() },
            })
        })
        .await
    }
}

pub(super) fn hour(time: i64) -> i64 {
    time / 3_600_000
}

fn instances(db: &Connection, now: i64) -> Result<Vec<Instance>> {
    db.prepare_cached(
        "SELECT report FROM instances WHERE seen BETWEEN ? AND ? ORDER BY report ->> 'started', id",
    )?
    .query_map([now - INSTANCE_LAPSE, now + INSTANCE_LAPSE], |row| {
        from_json(&row.get::<_, String>(0)?)
    })?
    .collect()
}

fn refusals(db: &Connection, now: i64) -> Result<Vec<Refusals>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT server, nullif(plugin, ''), rule, sum(denied), sum(limited), max(latest)
         FROM (SELECT * FROM audit_refusals UNION ALL {}) WHERE hour >= ?3
         GROUP BY server, plugin, rule ORDER BY sum(denied + limited) DESC, server, rule LIMIT ?4",
        blocks::REFUSALS
    ))?;
    let arguments =
        [blocks::first_unsummarised(db)?, i64::MAX, hour(now) - REFUSAL_HOURS, TOP_RULES];
    let rules = select.query_map(arguments, |row| {
        let (server, plugin, rule, denied, limited, latest) = row.try_into()?;
        Ok(Refusals { server, plugin, rule, denied, limited, latest: Moment(latest) })
    })?;
    rules.collect()
}

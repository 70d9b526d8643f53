//! Waits until what Redis has been told is on its disk and at its replicas, as far as it can tell.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Value, cmd};
use tokio::time::sleep;

use super::connection::{Connection, DEADLINE};
use super::dial::within;
use super::fault::{self, unavailable};
use super::server::{field, version};
use crate::StoreError;

/// With `appendfsync everysec`, a sync begins within this time of a write.
const NEXT_SYNC: Duration = Duration::from_millis(1200);

const POLL_EVERY: Duration = Duration::from_millis(20);

/// For the whole wait.
const PATIENCE: Duration = Duration::from_secs(5);

/// The first with `WAITAOF`.
const WAITS_FOR_DISK: [u32; 2] = [7, 2];

/// A full Redis refuses only a script whose first write takes memory.
const MARK: &str = "redis.call('DEL', KEYS[1]) return redis.call('SET', KEYS[1], '', 'PX', 1000)";

impl Connection {
    /// On a connection of its own, since these commands hold up all behind them.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let about: String = self.query(&cmd("INFO")).await?;
        let replicas = field(&about, "connected_slaves").and_then(|it| it.parse().ok());
        let (replicas, has_log) =
            (replicas.unwrap_or(0), field(&about, "aof_enabled") == Some("1"));
        // With `always` there is nothing to wait for, and with `no` no end to the wait. A user who
        // may not ask is taken to have the default, and may not ask for a snapshot either.
        let waits_for_disk =
            has_log && self.setting("appendfsync").await.is_none_or(|it| it == "everysec");
        let takes_snapshots =
            !has_log && self.setting("save").await.is_some_and(|it| !it.is_empty());
        if replicas == 0 && !waits_for_disk && !takes_snapshots {
            return Ok(());
        }
        let line = self.dedicated().await?;
        let wire = &line.wire;
        within(PATIENCE, async {
            // Redis waits for a connection's own last write, and so for all before it.
            ask::<Value>(wire, cmd("EVAL").arg((MARK, 1, self.key("sync")))).await?;
            if waits_for_disk && version(&about)[..] >= WAITS_FOR_DISK[..] {
                ask::<Value>(wire, cmd("WAITAOF").arg((1, 0, 0))).await?;
            } else if waits_for_disk {
                sleep(NEXT_SYNC).await;
                until_zero(wire, &["aof_pending_bio_fsync", "aof_buffer_length"]).await?;
            } else if takes_snapshots {
                take_snapshot(wire).await?;
            }
            let wait = (replicas, DEADLINE.as_millis() as u64);
            if replicas > 0 && ask::<u64>(wire, cmd("WAIT").arg(wait)).await? < replicas {
                return Err(unavailable("a replica is behind"));
            }
            Ok(())
        })
        .await
    }

    async fn setting(&self, name: &str) -> Option<String> {
        let setting = self.query::<(String, String)>(cmd("CONFIG").arg(("GET", name))).await;
        setting.ok().map(|(_, value)| value)
    }
}

async fn take_snapshot(wire: &MultiplexedConnection) -> Result<(), StoreError> {
    const SAVING: &[&str] = &["rdb_bgsave_in_progress"];
    // One that is under way began too early. One that another client begins after it will do.
    until_zero(wire, SAVING).await?;
    if let Err(error) = ask::<Value>(wire, &cmd("BGSAVE")).await
        && !error.to_string().contains("already in progress")
    {
        return Err(error);
    }
    match field(&until_zero(wire, SAVING).await?, "rdb_last_bgsave_status") {
        Some("ok") => Ok(()),
        _ => Err(unavailable("its snapshot failed")),
    }
}

/// Waits until these fields of `INFO` are 0, and gives what it says then.
async fn until_zero(wire: &MultiplexedConnection, names: &[&str]) -> Result<String, StoreError> {
    loop {
        let about: String = ask(wire, cmd("INFO").arg("persistence")).await?;
        if names.iter().all(|name| field(&about, name).is_none_or(|value| value == "0")) {
            return Ok(about);
        }
        sleep(POLL_EVERY).await;
    }
}

async fn ask<T: FromRedisValue>(
    wire: &MultiplexedConnection,
    command: &Cmd,
) -> Result<T, StoreError> {
    command.query_async(&mut wire.clone()).await.map_err(|error| fault::explain(&error))
}

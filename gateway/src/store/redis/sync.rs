//! Waits until what Redis has been told is on its disk and at its replicas, as far as it can tell.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Value, cmd};
use tokio::time::sleep;

use super::dial::within;
use super::fault::{self, unavailable};
use super::server::{field, version};
use super::{Connection, DEADLINE};
use crate::store::StoreError;

/// With `appendfsync everysec`, a sync begins within this time of a write.
const NEXT_SYNC: Duration = Duration::from_millis(1200);

/// For the whole wait.
const PATIENCE: Duration = Duration::from_secs(5);

/// The first with `WAITAOF`.
const WAITS_FOR_DISK: [u32; 2] = [7, 2];

impl Connection {
    /// On a connection of its own, since these commands hold up all behind them.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let about: String = self.query(&cmd("INFO")).await?;
        let replicas = field(&about, "connected_slaves").and_then(|it| it.parse().ok());
        let (replicas, has_log) =
            (replicas.unwrap_or(0), field(&about, "aof_enabled") == Some("1"));
        let waits_for_disk = has_log && self.syncs_each_second().await;
        if replicas == 0 && !waits_for_disk {
            return Ok(());
        }
        let line = self.dedicated().await?;
        let wire = &line.wire;
        within(PATIENCE, async {
            // Redis waits for a connection's own last write, and so for all before it.
            ask::<Value>(wire, cmd("SET").arg((self.key("sync"), "", "PX", 1000))).await?;
            if waits_for_disk && version(&about)[..] >= WAITS_FOR_DISK[..] {
                ask::<Value>(wire, cmd("WAITAOF").arg((1, 0, 0))).await?;
            } else if waits_for_disk {
                sleep(NEXT_SYNC).await;
                while is_syncing(&ask::<String>(wire, cmd("INFO").arg("persistence")).await?) {
                    sleep(Duration::from_millis(20)).await;
                }
            }
            let wait = (replicas, DEADLINE.as_millis() as u64);
            if replicas > 0 && ask::<u64>(wire, cmd("WAIT").arg(wait)).await? < replicas {
                return Err(unavailable("a replica is behind"));
            }
            Ok(())
        })
        .await
    }

    /// With `always` there is nothing to wait for, and with `no` no end to the wait. A user who may
    /// not ask is taken to have the default.
    async fn syncs_each_second(&self) -> bool {
        let setting =
            self.query::<(String, String)>(cmd("CONFIG").arg(("GET", "appendfsync"))).await;
        !setting.is_ok_and(|(_, value)| value != "everysec")
    }
}

fn is_syncing(about: &str) -> bool {
    ["aof_pending_bio_fsync", "aof_buffer_length"]
        .iter()
        .any(|name| field(about, name).is_some_and(|value| value != "0"))
}

async fn ask<T: FromRedisValue>(
    wire: &MultiplexedConnection,
    command: &Cmd,
) -> Result<T, StoreError> {
    command.query_async(&mut wire.clone()).await.map_err(|error| fault::explain(&error))
}

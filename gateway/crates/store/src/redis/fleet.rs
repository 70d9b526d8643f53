//! The records of sessions, and the channels on which gateways tell each other about them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use redis::aio::{PubSubSink, PubSubStream};
use redis::{Cmd, Value, cmd};
use tokio::time::{sleep, timeout};

use super::connection::{Connection, DEADLINE};
use super::fault;
use crate::StoreError;

/// Redis disconnects a subscriber that has 8 MiB unread for long.
const MAX_NOTICE_BYTES: usize = 4 << 20;

/// In one record. Each change to a server's configuration can add one.
const MAX_FIELDS: usize = 1024;

const PING_EVERY: Duration = Duration::from_secs(5);

const SAVE: &str = "
    for at = 2, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1]) end
    redis.call('PEXPIRE', KEYS[1], ARGV[1])";

const LOAD: &str = "
    if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then
        redis.call('PEXPIRE', KEYS[1], ARGV[1])
    end
    return redis.call('HGETALL', KEYS[1])";

const SET: &str = "
    if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end";

const SWAP: &str = "
    local held = redis.call('HGET', KEYS[1], ARGV[1])
    if held and held ~= ARGV[2] then return held end
    local size = redis.call('HLEN', KEYS[1])
    if size == 0 or not held and size >= tonumber(ARGV[4]) then return false end
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
    return ARGV[3]";

/// The slack spares Redis a write for each session that has stayed idle.
const RENEW: &str = "
    local gone = {}
    for at, key in ipairs(KEYS) do
        local left = redis.call('PTTL', key)
        if left == -2 then
            gone[#gone + 1] = at - 1
        elseif left + 100 < tonumber(ARGV[at]) then
            redis.call('PEXPIRE', key, ARGV[at])
        end
    end
    return gone";

const END: &str = "
    redis.call('DEL', KEYS[1])
    redis.call('PUBLISH', ARGV[1], ARGV[2])";

#[derive(Clone)]
pub struct FleetStore(pub(super) Connection);

impl FleetStore {
    fn record(&self, session: &str) -> String {
        self.0.key(&format!("session:{session}"))
    }

    /// One gateway's own, or that of all.
    fn channel(&self, node: Option<&str>) -> String {
        self.0.channel(&node.map_or_else(|| "fleet".into(), |node| format!("fleet:{node}")))
    }

    /// These are short and seldom run, so each is sent whole, and Redis need not remember it.
    fn script(&self, text: &str, session: &str) -> Cmd {
        let mut command = cmd("EVAL");
        command.arg(text).arg(1).arg(self.record(session));
        command
    }

    pub async fn save_session(
        &self,
        session: &str,
        fields: &HashMap<String, String>,
        lifetime: Duration,
    ) -> Result<(), StoreError> {
        let mut command = self.script(SAVE, session);
        command.arg(millis(lifetime));
        for (field, value) in fields {
            command.arg(field).arg(value);
        }
        self.0.query(&command).await
    }

    /// The record's fields, none if it has ended. It now lasts at least `lifetime`.
    pub async fn load_session(
        &self,
        session: &str,
        lifetime: Duration,
    ) -> Result<HashMap<String, String>, StoreError> {
        self.0.query(self.script(LOAD, session).arg(millis(lifetime))).await
    }

    pub async fn session_field(
        &self,
        session: &str,
        field: &str,
    ) -> Result<Option<String>, StoreError> {
        self.0.query(cmd("HGET").arg(self.record(session)).arg(field)).await
    }

    /// Does not bring back a record that has ended.
    pub async fn set_session_field(
        &self,
        session: &str,
        field: &str,
        value: &str,
    ) -> Result<(), StoreError> {
        self.0.query(self.script(SET, session).arg(field).arg(value)).await
    }

    /// Writes the field if it is absent or holds `stale`, and gives what it holds afterwards.
    /// None if the record has ended or is full.
    pub async fn swap_session_field(
        &self,
        session: &str,
        field: &str,
        stale: Option<&str>,
        value: &str,
    ) -> Result<Option<String>, StoreError> {
        let mut command = self.script(SWAP, session);
        command.arg(field).arg(stale.unwrap_or_default()).arg(value).arg(MAX_FIELDS);
        self.0.query(&command).await
    }

    /// Makes each record last at least as long as given. Gives the indexes of those that have ended.
    pub async fn renew_sessions(
        &self,
        terms: &[(Arc<str>, Duration)],
    ) -> Result<Vec<usize>, StoreError> {
        let (keys, lifetimes): (Vec<_>, Vec<_>) = terms
            .iter()
            .map(|(session, lifetime)| (self.record(session), millis(*lifetime)))
            .unzip();
        self.0.query(cmd("EVAL").arg(RENEW).arg(terms.len()).arg(keys).arg(lifetimes)).await
    }

    /// Removes the record, and publishes `notice` to all in the same step.
    pub async fn end_session(&self, session: &str, notice: &str) -> Result<(), StoreError> {
        self.0.query(self.script(END, session).arg(self.channel(None)).arg(notice)).await
    }

    /// To one gateway, or to all.
    pub async fn publish(&self, to: Option<&str>, notice: &str) -> Result<(), StoreError> {
        let (size, max) = (notice.len(), MAX_NOTICE_BYTES);
        if size > max {
            return Err(StoreError::TooLarge { what: "message", size, max });
        }
        self.0.query(cmd("PUBLISH").arg(self.channel(to)).arg(notice)).await
    }

    /// Whether that gateway is running, for all that Redis can tell.
    pub async fn is_listening(&self, node: &str) -> Result<bool, StoreError> {
        let channel = self.channel(Some(node));
        let (_, listeners): (String, u64) =
            self.0.query(cmd("PUBSUB").arg("NUMSUB").arg(channel)).await?;
        Ok(listeners > 0)
    }

    /// What is published to all, and to `node`.
    pub async fn listen(&self, node: &str) -> Result<Notices, StoreError> {
        let lost = self.0.lost();
        let (mut sink, messages) = self.0.pubsub().await?.split();
        for channel in [self.channel(None), self.channel(Some(node))] {
            let subscribed = timeout(DEADLINE, sink.subscribe(channel)).await;
            subscribed.map_err(|_| fault::silent(DEADLINE))?.map_err(|it| fault::explain(&it))?;
        }
        let broken = async move {
            tokio::select! {
                () = lost => {}
                () = until_silent(sink) => {}
            }
        };
        Ok(Notices { messages, broken: broken.boxed() })
    }
}

pub struct Notices {
    messages: PubSubStream,
    broken: BoxFuture<'static, ()>,
}

impl Notices {
    /// None once the connection is lost, after which it must not be called again.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        tokio::select! {
            message = self.messages.next() => Some(message?.get_payload_bytes().to_vec()),
            () = &mut self.broken => None,
        }
    }
}

/// A connection that only listens would never notice that it has been cut.
async fn until_silent(mut sink: PubSubSink) {
    while let Ok(Ok(_)) = timeout(PING_EVERY, sink.ping::<Value>()).await {
        sleep(PING_EVERY).await;
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

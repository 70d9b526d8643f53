//! Plugins' own keys.

use std::time::Duration;

use super::audit::Event;
use super::backend::{Job, run};
use super::text::bounded;
use super::{Moment, Store, StoreError};

/// Room for a path or a URL.
pub const MAX_KEY_BYTES: usize = 1024;

/// Values pass through the writer that every call waits for, so one must take about a millisecond at most.
pub const MAX_VALUE_BYTES: usize = 256 << 10;

/// Some 100,000 small keys for each plugin. It is shared out among their owners.
pub const MAX_NAMESPACE_BYTES: i64 = 16 << 20;

/// About what a row and its index entries take besides their text. It keeps empty keys from being free.
pub const ROW_BYTES: usize = 64;

#[derive(Clone)]
pub struct Key {
    pub namespace: String,
    pub key: String,
}

impl Key {
    pub fn new(namespace: &str, key: String) -> Result<Self, StoreError> {
        check_size("key", &key, MAX_KEY_BYTES)?;
        Ok(Self { namespace: bounded(namespace).into_owned(), key })
    }
}

pub struct Swap {
    pub key: Key,
    pub expected: Option<String>,
    pub value: Option<String>,
    pub ttl: Option<Duration>,
    /// The grant whose share the key counts toward. Empty for the gateway's and the operator's.
    pub owner: String,
}

impl Swap {
    pub fn new(
        key: Key,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<Self, StoreError> {
        [&expected, &value]
            .into_iter()
            .flatten()
            .try_for_each(|text| check_size("value", text, MAX_VALUE_BYTES))?;
        Ok(Self { key, expected, value, ttl, owner: String::new() })
    }

    pub fn by(self, owner: &str) -> Self {
        Self { owner: bounded(owner).into_owned(), ..self }
    }
}

#[derive(Debug)]
pub struct FoundKey {
    pub namespace: String,
    pub key: String,
    pub value: String,
}

/// From the values of some keys and the store's time, the swaps to make and their event, if any.
/// The first swap must succeed. The others are left out if there is no room for them.
pub type Update = Box<
    dyn Fn(&[Option<String>], i64) -> Result<Option<(Vec<Swap>, Event)>, StoreError> + Send + Sync,
>;

impl Store {
    pub async fn get_key(
        &self,
        namespace: &str,
        key: String,
    ) -> Result<Option<String>, StoreError> {
        let key = Key::new(namespace, key)?;
        run(&*self.0.backend, |reply| Job::GetKey { key, reply }).await
    }

    /// Writes `value`, or deletes the key, only if it still holds `expected`. Tells whether it did.
    pub async fn swap_key(
        &self,
        namespace: &str,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<bool, StoreError> {
        self.swap_key_for("", namespace, key, expected, value, ttl).await
    }

    /// The same, within the share of the grant `owner`.
    pub async fn swap_key_for(
        &self,
        owner: &str,
        namespace: &str,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<bool, StoreError> {
        let swap = Swap::new(Key::new(namespace, key)?, expected, value, ttl)?.by(owner);
        run(&*self.0.backend, |reply| Job::SwapKey { swap, reply }).await
    }

    /// Replaces the values of `keys` with what `update` makes of them at the store's time, and
    /// records its event, in one step. `update` may run again if another process gets in between.
    ///
    /// The first value is written or the whole fails. The others are left out if they do not fit.
    pub async fn update_keys<const N: usize>(
        &self,
        namespace: &str,
        keys: [String; N],
        update: impl Fn([Option<String>; N], Moment) -> Result<Option<([String; N], Event)>, StoreError>
        + Send
        + Sync
        + 'static,
    ) -> Result<(), StoreError> {
        const { assert!(N > 0) };
        let keys: Vec<_> =
            keys.into_iter().map(|key| Key::new(namespace, key)).collect::<Result<_, _>>()?;
        let read = keys.clone();
        let update: Update = Box::new(move |old, now| {
            let values = std::array::from_fn(|index| old[index].clone());
            let Some((new, event)) = update(values, Moment(now))? else { return Ok(None) };
            let mut swaps = (keys.iter().zip(old).zip(new))
                .map(|((key, old), new)| Swap::new(key.clone(), old.clone(), Some(new), None));
            let first = swaps.next().transpose()?;
            Ok(Some((first.into_iter().chain(swaps.flatten()).collect(), event)))
        });
        self.0.backend.update_keys(read, update).await
    }
}

pub fn check_size(what: &'static str, text: &str, max: usize) -> Result<(), StoreError> {
    if text.len() > max {
        Err(StoreError::TooLarge { what, size: text.len(), max })
    } else {
        Ok(())
    }
}

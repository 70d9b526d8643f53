//! Lets hooks answer a call that will not be made: their writes stay here, and no request leaves.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::KeyStore;

/// As much as one plugin may keep in the real store.
const MAX_WRITTEN_BYTES: usize = 16 << 20;

/// What a hook used that may differ for another call of the same tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Caller,
    Arguments,
    /// It made a request, which was not sent.
    Network,
}

/// For the plugins of one chain, whose names differ.
#[derive(Debug, Default)]
pub struct DryRun {
    written: Mutex<Arc<Written>>,
    /// The last of the kinds of [`Input`] that each plugin has used.
    inputs: Mutex<HashMap<Arc<str>, Input>>,
}

#[derive(Debug, Default, Clone)]
struct Written {
    /// By plugin and key. `None` is a deletion.
    values: HashMap<(Arc<str>, String), Option<Arc<str>>>,
    bytes: usize,
}

impl DryRun {
    /// A run that starts with what this one has written, and goes its own way.
    pub fn fork(&self) -> Self {
        Self { written: Mutex::new(self.written.lock().clone()), inputs: Mutex::default() }
    }

    /// What `plugin` has used since this was last asked.
    pub fn take_input(&self, plugin: &str) -> Option<Input> {
        self.inputs.lock().remove(plugin)
    }

    pub(super) fn note(&self, plugin: &Arc<str>, input: Input) {
        let mut inputs = self.inputs.lock();
        let noted = inputs.entry(plugin.clone()).or_insert(input);
        *noted = input.max(*noted);
    }

    pub(super) async fn get(
        &self,
        plugin: &Arc<str>,
        real: &dyn KeyStore,
        key: String,
    ) -> Result<Option<String>, String> {
        let place = (plugin.clone(), key);
        let written = self.written.lock().values.get(&place).cloned();
        match written {
            Some(value) => Ok(value.as_deref().map(String::from)),
            None => real.get(place.1).await,
        }
    }

    pub(super) async fn swap(
        &self,
        plugin: &Arc<str>,
        real: &dyn KeyStore,
        key: String,
        expected: Option<String>,
        value: Option<String>,
    ) -> Result<bool, String> {
        if self.get(plugin, real, key.clone()).await? != expected {
            return Ok(false);
        }
        let mut written = self.written.lock();
        let Written { values, bytes } = Arc::make_mut(&mut written);
        let size = |value: Option<&str>| key.len() + value.map_or(0, str::len);
        let place = (plugin.clone(), key.clone());
        let freed = values.get(&place).map_or(0, |old| size(old.as_deref()));
        let total = *bytes - freed + size(value.as_deref());
        if total > MAX_WRITTEN_BYTES {
            return Err(format!("a dry run keeps at most {MAX_WRITTEN_BYTES} bytes of keys"));
        }
        *bytes = total;
        values.insert(place, value.map(Arc::from));
        Ok(true)
    }
}

//! A session's `initialize`. A client sends the same one each time, so large equal ones are kept once.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wicket_base::digest::sha256;
use wicket_base::shares::Account;
use wicket_protocol::{Request, RpcError};

use crate::capacity::{Buffer, UNCOUNTED};

/// Its owner, and the digest of its `params`.
type Key = (Account, [u8; 32]);

/// At most one for each session.
static LARGE: Mutex<BTreeMap<Key, Weak<Opening>>> = Mutex::new(BTreeMap::new());

pub struct Opening {
    pub request: Request,
    /// Present if it is large.
    counted: Option<(Key, Buffer)>,
}

impl Opening {
    pub fn keep(account: Account, request: Request) -> Result<Arc<Self>, RpcError> {
        let params = request.params.to_json();
        if params.as_str().len() <= UNCOUNTED {
            return Ok(Arc::new(Self { request, counted: None }));
        }
        let (key, mut large) = ((account, sha256(params.as_str())), LARGE.lock());
        if let Some(equal) = large.get(&key).and_then(Weak::upgrade) {
            return Ok(equal);
        }
        let mut room = Buffer::new(account);
        room.grow_to(params.as_str().len())?;
        let new = Arc::new(Self { request, counted: Some((key, room)) });
        large.insert(key, Arc::downgrade(&new));
        Ok(new)
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        let Some((key, _)) = &self.counted else { return };
        let mut large = LARGE.lock();
        if large.get(key).is_some_and(|it| it.strong_count() == 0) {
            large.remove(key);
        }
    }
}

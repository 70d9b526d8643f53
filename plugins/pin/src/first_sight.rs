//! Pins a server's whole list.
//!
//! That takes many writes, so one key first settles which list it is to be. Only a hook that sees
//! that very list fills shelves, each whole, and a tool whose shelf is missing is refused. So
//! neither a race nor an interruption can get another definition trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wicket_sdk::{Call, Refused, Store};

use crate::canonical::{Definition, digest};
use crate::records::{self, MAX_VALUE_BYTES, Pin, Place, Shelf, Trust, encode};

/// The gateway's 1 MiB for each hook, less room for the rest of the hook.
const MAX_WRITTEN_BYTES: usize = (1 << 20) - 3 * MAX_VALUE_BYTES;

#[derive(Serialize, Deserialize)]
struct FirstList {
    digest: String,
    complete: bool,
}

type Shelves = BTreeMap<u8, Shelf<Definition>>;

/// Fills `own_shelf` first, since a very long list takes several hooks.
pub fn pin_list(call: &dyn Call, server: &str, own_shelf: u8) -> Result<(), Refused> {
    let (store, key) = (call.store(), format!("pin/list/{server}"));
    if records::read::<FirstList>(store, &key)?.is_some_and(|first| first.complete) {
        return Ok(());
    }
    let mut shelves = Shelves::new();
    for definition in call.catalog().into_iter().filter_map(|text| Definition::read(&text)) {
        let Place { shelf, id } = Place::of(&definition.name);
        shelves.entry(shelf).or_default().entry(id).or_insert(definition);
    }
    if shelves.is_empty() {
        return Ok(());
    }
    let digests: String = shelves.values().flat_map(Shelf::values).map(|it| &*it.digest).collect();
    let [begun, done] =
        [false, true].map(|complete| encode(&FirstList { digest: digest(&digests), complete }));
    if !store.swap(&key, None, Some(&begun), None)? && store.get(&key)?.as_ref() != Some(&begun) {
        return Ok(());
    }

    let mut writer = Writer { store, room: MAX_WRITTEN_BYTES };
    let mut in_order: Vec<_> = shelves.iter().collect();
    in_order.sort_by_key(|(number, _)| **number != own_shelf);
    for (number, shelf) in &in_order {
        if !writer.add(&records::key("pins", **number, server), &pins(shelf))? {
            return Ok(());
        }
    }
    if store.swap(&key, Some(&begun), Some(&done), None)? {
        // Texts serve only to show differences, so those that do not fit are left out.
        for (number, shelf) in in_order {
            if writer.add(&records::key("texts", *number, server), &texts(shelf)) != Ok(true) {
                break;
            }
        }
    }
    Ok(())
}

fn pins(shelf: &Shelf<Definition>) -> String {
    let pin = |definition: &Definition| Pin {
        trusted: vec![Trust { digest: definition.digest.clone(), from: 0, until: None }],
        differs: false,
    };
    encode(&shelf.iter().map(|(id, it)| (id, pin(it))).collect::<BTreeMap<_, _>>())
}

fn texts(shelf: &Shelf<Definition>) -> String {
    let mut room = MAX_VALUE_BYTES;
    let members = shelf.iter().map(|(id, definition)| (id, &definition.text));
    let fitting = members.filter(|member| {
        room.checked_sub(records::size(member)).inspect(|left| room = *left).is_some()
    });
    encode(&fitting.collect::<BTreeMap<_, _>>())
}

struct Writer<'a> {
    store: &'a dyn Store,
    room: usize,
}

impl Writer<'_> {
    /// Writes the key unless it exists. False if this hook has no room left for it.
    fn add(&mut self, key: &str, value: &str) -> Result<bool, Refused> {
        let Some(left) = self.room.checked_sub(key.len() + value.len()) else { return Ok(false) };
        if self.store.swap(key, None, Some(value), None)? {
            self.room = left;
        }
        Ok(true)
    }
}

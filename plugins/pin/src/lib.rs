//! The built-in plugin that refuses tools whose definitions have changed.

mod canonical;
mod first_sight;
mod records;

use serde::Deserialize;
use wicket_sdk::{Call, ConfigError, Interests, Plugin, Refused, Verdict};

use canonical::Definition;
use records::{Held, MAX_VALUE_BYTES, Pin, Place, Shelf};

/// Leaves room in one value for the rest of the record.
const MAX_HELD_BYTES: usize = MAX_VALUE_BYTES - 2048;
/// A record that has lapsed is made again when the tool is next seen.
const HELD_SECONDS: u32 = 30 * 86400;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pins {}

impl Plugin for Pins {
    fn configure(&mut self) -> Result<Interests, ConfigError> {
        Ok(Interests::LISTINGS)
    }

    fn on_list(&self, call: &dyn Call) -> bool {
        // A fault refuses the tool too, and tells the operator why.
        is_trusted(call).unwrap_or_else(|error| panic!("the pins cannot be read: {error}"))
    }

    /// The gateway asks `on_list` before every call, and refuses what that hides.
    fn on_call(&self, _call: &dyn Call) -> Verdict {
        Verdict::Allow
    }
}

wicket_sdk::export!(Pins);

fn is_trusted(call: &dyn Call) -> Result<bool, Refused> {
    let (server, name) = (call.server(), call.name());
    let place = Place::of(&name);
    let key = records::key("pins", place.shelf, &server);
    let mut pins = records::read::<Shelf<Pin>>(call.store(), &key)?;
    if pins.is_none() {
        first_sight::pin_list(call, &server, place.shelf)?;
        pins = records::read(call.store(), &key)?;
    }
    // The gateway also finds a definition for a name in another letter case.
    let definition = call.definition().and_then(|text| Definition::read(&text));
    let Some(definition) = definition.filter(|it| it.name == name) else { return Ok(false) };

    let pin = pins.as_ref().and_then(|pins| pins.get(&place.id));
    let trusted = pin.is_some_and(|pin| pin.trusts(&definition.digest, call.time()));
    // What follows is for the operator, and has no bearing on the verdict.
    let mut noted = if trusted { Ok(()) } else { hold(call, &server, &place, &definition) };
    if pin.is_some_and(|pin| pin.differs == trusted) {
        noted = noted.and(records::update(call.store(), &key, None, |pins: &mut Shelf<Pin>| {
            pins.entry(place.id.clone()).and_modify(|pin| pin.differs = !trusted);
        }));
    }
    if let Err(error) = noted {
        eprintln!("`wicket pin list` is out of date for {:?}: {error}", place.id);
    }
    Ok(trusted)
}

/// Keeps the definition for `wicket pin accept`. The oldest on its shelf make room.
fn hold(call: &dyn Call, server: &str, place: &Place, seen: &Definition) -> Result<(), Refused> {
    let key = records::key("held", place.shelf, server);
    let mut is_news = false;
    records::update(call.store(), &key, Some(HELD_SECONDS), |shelf: &mut Shelf<Held>| {
        is_news = shelf.get(&place.id).is_none_or(|held| held.digest != seen.digest);
        if !is_news {
            return;
        }
        let definition = (records::size(&seen.text) <= MAX_HELD_BYTES).then(|| seen.text.clone());
        let held = Held { digest: seen.digest.clone(), seen: call.time(), definition };
        shelf.insert(place.id.clone(), held);
        let mut size = records::size(shelf);
        while size > MAX_VALUE_BYTES {
            let others = shelf.iter().filter(|(id, _)| **id != place.id);
            let Some((oldest, _)) = others.min_by_key(|(_, held)| held.seen) else { break };
            let oldest = oldest.clone();
            size -= records::size(&oldest) + records::size(&shelf.remove(&oldest));
        }
    })?;
    if is_news {
        eprintln!("{:?} of {server} is new or has changed; see `wicket pin list`", place.id);
    }
    Ok(())
}

//! The keys of the `pin` plugin.

use rusqlite::Connection;

use super::{Sqlite, audit};
use crate::store::StoreError;
use crate::store::pins::{self, Acceptance, Place, Tool};

impl Sqlite {
    pub async fn pins(&self) -> Result<Vec<Tool>, StoreError> {
        self.read(|db, now| Ok(list(db, now))).await?
    }

    pub async fn accept_pin(&self, tool: Tool, actor: String) -> Result<(), StoreError> {
        self.write_durably(move |db, now| {
            let place = load(db, now, &tool.plugin, &tool.shelf);
            let Acceptance { pins, notes, event } =
                match place.and_then(|place| place.accept(&tool, &actor, now)) {
                    Ok(Some(acceptance)) => acceptance,
                    other => return Ok(other.map(drop)),
                };
            if let Err(error) = pins.apply(db, now)? {
                return Ok(Err(error));
            }
            for note in notes {
                let _ = note.apply(db, now)?;
            }
            audit::note(db, now, &event).map(Ok)
        })
        .await?
    }
}

fn list(db: &Connection, now: i64) -> Result<Vec<Tool>, StoreError> {
    let mut shelves = db.prepare(
        "SELECT DISTINCT namespace, substr(key, length('pin/pins/') + 1) FROM keys
         WHERE key GLOB 'pin/pins/*/*' OR key GLOB 'pin/held/*/*'",
    )?;
    let mut tools = Vec::new();
    for row in shelves.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
        let (namespace, shelf): (String, String) = row?;
        tools.extend(load(db, now, &namespace, &shelf)?.tools()?);
    }
    pins::sort(&mut tools);
    Ok(tools)
}

fn load<'a>(
    db: &Connection,
    now: i64,
    namespace: &'a str,
    shelf: &'a str,
) -> Result<Place<'a>, StoreError> {
    let get = |kind| Ok::<_, StoreError>(pins::key(namespace, kind, shelf)?.get(db, now)?);
    Ok(Place { namespace, shelf, pins: get("pins")?, held: get("held")?, texts: get("texts")? })
}

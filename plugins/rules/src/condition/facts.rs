//! The parts of a call that paths start from. Each is fetched when it is first needed.

use std::cell::OnceCell;

use serde_json::Value;
use wicket_sdk::{Call, Json, JsonError, Kind, Object};

use super::{Regexes, Root, Zone};
use crate::policy::{CATEGORIES, Policy};

/// The JSON texts that [`Facts`] borrows from.
#[derive(Default)]
pub struct Fetched {
    arguments: OnceCell<String>,
    claims: OnceCell<String>,
    grant: OnceCell<String>,
    server: OnceCell<String>,
    name: OnceCell<String>,
    category: OnceCell<String>,
    /// The hour, the weekday and the date.
    time: OnceCell<Option<[String; 3]>>,
}

pub struct Facts<'a> {
    pub regexes: &'a Regexes,
    zone: &'a Zone,
    call: &'a dyn Call,
    fetched: &'a Fetched,
    arguments: OnceCell<Result<Object<'a>, JsonError>>,
    claims: OnceCell<Result<Object<'a>, JsonError>>,
}

impl<'a> Facts<'a> {
    pub fn new(policy: &'a Policy, call: &'a dyn Call, fetched: &'a Fetched) -> Self {
        let (arguments, claims) = Default::default();
        Self { regexes: &policy.regexes, zone: &policy.zone, call, fetched, arguments, claims }
    }

    pub(super) fn get(&self, root: &Root) -> Result<Option<Json<'a>>, JsonError> {
        let Self { call, fetched, .. } = *self;
        let quoted = |text: String| Value::from(text).to_string();
        let time = |part: usize| {
            let parts = fetched.time.get_or_init(|| self.zone.read(call.time()));
            parts.as_ref().map(|parts| &parts[part])
        };
        let text = match root {
            Root::Argument(key) => {
                let text = fetched.arguments.get_or_init(|| call.arguments());
                return member(self.arguments.get_or_init(|| Object::parse(text)), key);
            }
            Root::Claim(key) => {
                let text = fetched.claims.get_or_init(|| call.claims());
                return member(self.claims.get_or_init(|| Object::parse(text)), key);
            }
            Root::Grant => Some(fetched.grant.get_or_init(|| quoted(call.grant()))),
            Root::Server => Some(fetched.server.get_or_init(|| quoted(call.server()))),
            Root::ToolName | Root::Category if call.kind() != Kind::Tool => None,
            Root::ToolName => Some(fetched.name.get_or_init(|| quoted(call.name()))),
            Root::Category => Some(fetched.category.get_or_init(|| {
                let named = CATEGORIES.iter().find(|(_, category)| *category == call.category());
                Value::from(named.map(|(name, _)| *name)).to_string()
            })),
            Root::Hour => time(0),
            Root::Weekday => time(1),
            Root::Date => time(2),
        };
        text.map(|text| Json::parse(text)).transpose()
    }
}

fn member<'a>(
    object: &Result<Object<'a>, JsonError>,
    key: &str,
) -> Result<Option<Json<'a>>, JsonError> {
    object.as_ref().map_err(Clone::clone)?.get(key)
}

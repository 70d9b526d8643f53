//! An approval as programs get it, from the command line and the webhook alike.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Approval, Ask};
use crate::clock::rfc3339;
use crate::protocol::Json;

#[derive(Serialize)]
struct Published<'a> {
    id: &'a str,
    state: &'a str,
    created: String,
    expires: String,
    grant: &'a str,
    session: Option<&'a str>,
    server: &'a str,
    kind: &'a str,
    tool: &'a str,
    category: &'a str,
    asks: &'a [Ask],
    arguments: Option<&'a RawValue>,
    approver: Option<&'a str>,
    reason: Option<&'a str>,
}

impl Approval {
    pub fn arguments_laid_out(&self) -> Option<String> {
        let stored = self.arguments.clone()?;
        Some(Json::parse(stored.clone().into()).map_or(stored, |it| it.indented()))
    }
}

impl Serialize for Approval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let arguments = self.arguments.as_deref().map(serde_json::from_str).transpose();
        let published = Published {
            id: &self.id,
            state: self.state.as_str(),
            created: rfc3339(self.created),
            expires: rfc3339(self.expires),
            grant: &self.grant,
            session: self.session.as_deref(),
            server: &self.server,
            kind: &self.kind,
            tool: &self.name,
            category: &self.category,
            asks: &self.coverage.asks,
            arguments: arguments.map_err(serde::ser::Error::custom)?,
            approver: self.approver.as_deref(),
            reason: self.reason.as_deref(),
        };
        published.serialize(serializer)
    }
}

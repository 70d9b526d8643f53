//! A row as it is read. Its JSON form is what `wicket audit --json` prints.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Moment;

/// A call or an event. What does not apply to it is `None` or empty.
#[derive(Debug, Default, Serialize)]
pub struct Entry {
    /// Rises in the order of commits, and is never used twice. 0 in the audit file, as `null`.
    #[serde(serialize_with = "null_if_zero")]
    pub id: i64,
    pub time: Moment,
    pub kind: String,
    pub name: String,
    pub outcome: String,
    pub call: Option<String>,
    pub grant: Option<String>,
    pub caller_name: Option<String>,
    pub address: Option<String>,
    pub session: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub plugin: Option<String>,
    pub plugin_digest: Option<String>,
    pub rule: Option<String>,
    pub rule_text: Option<String>,
    pub message: Option<String>,
    pub approval: Option<String>,
    pub approver: Option<String>,
    pub standing: bool,
    pub category: Option<String>,
    #[serde(skip)]
    pub classified: Option<String>,
    pub definition_digest: Option<String>,
    pub verdicts: Vec<RecordedVerdict>,
    pub charges: Vec<Charged>,
    pub refunded: bool,
    #[serde(skip)]
    pub refunded_after: Option<i64>,
    pub repeated: bool,
    pub completion: bool,
    pub result: Option<String>,
    pub duration_ms: Option<f64>,
    pub argument_names: Vec<String>,
    pub arguments_digest: Option<String>,
    pub arguments: Option<Box<RawValue>>,
    pub given_arguments: Option<Box<RawValue>>,
    pub arguments_omitted: Option<Omission>,
    pub claims: Option<Box<RawValue>>,
    pub claims_omitted: Option<Omission>,
    pub actor: Option<String>,
    pub detail: Option<String>,
    pub count: Option<i64>,
}

/// Stored as an array of the fields, in this order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Charged {
    pub plugin: String,
    pub rule: String,
    pub counter: String,
    pub scope: String,
    pub window: String,
    pub seconds: u32,
    pub amount: u64,
    pub max: u64,
    /// For a replay. It is not shown, since the digest of a short value gives that value away.
    #[serde(default, skip_serializing, deserialize_with = "member_from_hex")]
    pub member: Option<[u8; 16]>,
}

/// What one plugin said. Stored as an array of the fields, in this order.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecordedVerdict {
    pub plugin: String,
    pub mode: String,
    pub verdict: String,
    pub rule: Option<String>,
}

/// Why a call's row has no values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    NotRecorded,
    TooLarge,
    NotJson,
}

impl Entry {
    /// Its outcome, unless it was allowed and the agent did not get the server's answer.
    pub fn status(&self) -> &str {
        match self.result.as_deref() {
            Some(result @ ("withheld" | "interrupted")) => result,
            Some("unsent" | "lost" | "timeout") => "failed",
            _ => &self.outcome,
        }
    }

    /// The bytes of its parts that can be long.
    pub(crate) fn weight(&self) -> usize {
        [&self.arguments, &self.given_arguments, &self.claims]
            .into_iter()
            .flatten()
            .map(|json| json.get().len())
            .sum()
    }
}

fn null_if_zero<S: Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    std::num::NonZero::new(*id).serialize(serializer)
}

fn member_from_hex<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<[u8; 16]>, D::Error> {
    hex::FromHex::from_hex(String::deserialize(stored)?).map(Some).map_err(serde::de::Error::custom)
}

pub fn value(stored: Option<String>) -> Result<Box<RawValue>, Omission> {
    match stored {
        None => Err(Omission::NotRecorded),
        Some(json) if json.is_empty() => Err(Omission::TooLarge),
        Some(json) => RawValue::from_string(json).map_err(|_| Omission::NotJson),
    }
}

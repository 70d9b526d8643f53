//! `/api/try`

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Answer, Asked, Problem};
use crate::decision::Trial;
use crate::plugin::Mode;
use crate::protocol::Json;
use crate::relay::{Refused, TrialError};
use crate::store::{Charge, Ruling};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Attempt {
    server: String,
    tool: String,
    /// An object, or the text of one. Either way its numbers keep their spelling.
    arguments: Option<Box<RawValue>>,
    grant: Option<String>,
}

pub async fn try_call(asked: &Asked) -> Answer {
    asked.only_queries(&[])?;
    let Attempt { server, tool, arguments, grant } = asked.body()?;
    let arguments = arguments.as_deref().map_or(Ok(Json::EMPTY_OBJECT), read_arguments)?;
    let grant = grant.as_deref().filter(|name| !name.is_empty());
    Ok(describe(asked.console.gateway.try_call(grant, &server, &tool, arguments).await?))
}

fn read_arguments(given: &RawValue) -> Result<Json, Problem> {
    let text: String = serde_json::from_str(given.get()).unwrap_or_else(|_| given.get().into());
    match text.trim() {
        "" => Ok(Json::EMPTY_OBJECT),
        text => Json::parse(text.to_owned().into())
            .map_err(|error| Problem::bad_request(format!("the arguments are not JSON: {error}"))),
    }
}

fn describe(Trial { outcome, message, category, rulings, charges, arguments }: Trial) -> Json {
    let verdicts = rulings.iter().map(|Ruling { plugin, in_shadow, verdict, rule }| {
        let mode = if *in_shadow { Mode::Shadow } else { Mode::Enforce }.as_str();
        json!({"plugin": &**plugin, "mode": mode, "verdict": verdict, "rule": rule})
    });
    let charges = charges.iter().map(|Charge { counter, amount, max }| {
        json!({"plugin": &*counter.plugin, "counter": counter.name, "amount": amount, "max": max})
    });
    Json::from(json!({
        "outcome": outcome,
        "message": message,
        "category": category,
        "verdicts": verdicts.collect::<Vec<_>>(),
        "charges": charges.collect::<Vec<_>>(),
        "arguments_text": Json::parse(arguments.into_bytes()).ok().map(|it| it.indented()),
    }))
}

impl From<TrialError> for Problem {
    fn from(error: TrialError) -> Self {
        match error {
            TrialError::UnknownServer(_) | TrialError::Grant(Refused::Invalid(_)) => {
                Self::not_found(error)
            }
            TrialError::Malformed(_) => Self::bad_request(error),
            TrialError::Grant(Refused::Unavailable(_)) | TrialError::Store(_) => {
                Self::unavailable(error)
            }
        }
    }
}

//! Lets only read-only SQL through to a database server's tools.

mod functions;
mod statement;
mod text;

use std::collections::BTreeMap;

use serde::Deserialize;
use wicket_sdk::{Call, Json, JsonError, Plugin, Reason, Verdict};

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Dialect {
    Postgres,
    Mysql,
    Sqlite,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadOnlySql {
    dialect: Dialect,
    /// Each tool that runs SQL, and the argument that holds it.
    tools: BTreeMap<String, String>,
    #[serde(default)]
    other_arguments: Vec<String>,
    #[serde(default)]
    other_tools: Vec<String>,
    #[serde(default)]
    functions: Vec<String>,
}

impl Plugin for ReadOnlySql {
    fn on_call(&self, call: &dyn Call) -> Verdict {
        self.check(call).map_or_else(Verdict::Deny, |()| Verdict::Allow)
    }
}

impl ReadOnlySql {
    fn check(&self, call: &dyn Call) -> Result<(), Reason> {
        let tool = call.name();
        match self.tools.get(&tool) {
            Some(argument) => {
                let sql = self.sql_in(&call.arguments(), argument)?;
                text::check(&sql, self.dialect)?;
                statement::check(&sql, self.dialect, &self.functions)
            }
            None if self.other_tools.contains(&tool) => Ok(()),
            None => Err(Reason::new("unlisted-tool", "This tool is not known to be read-only.")),
        }
    }

    fn sql_in(&self, arguments: &str, argument: &str) -> Result<String, Reason> {
        let unreadable = |error: JsonError| Reason::new("arguments", error.to_string());
        let arguments = Json::parse(arguments).map_err(unreadable)?;
        let sql = arguments.field(argument).map_err(unreadable)?;

        // A server may take its SQL under a second name as well, where it would go unchecked.
        let mut all_listed = true;
        arguments
            .for_each_member(|key, _| {
                all_listed &= key == argument || self.other_arguments.iter().any(|it| *it == key);
            })
            .map_err(unreadable)?;

        sql.filter(|_| all_listed).ok_or_else(|| {
            let others = &self.other_arguments;
            let message = format!("Send the SQL in {argument:?}. Other arguments: {others:?}.");
            Reason::new("arguments", message)
        })
    }
}

wicket_sdk::export!(ReadOnlySql);

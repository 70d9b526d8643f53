//! The `classifier` interface: the labels of the running hook's tool.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};
use wasmtime::Result;
use wicket_base::digest::sha256;
use wicket_risk::{self as risk, Label, Labelling};

use super::Sandbox;
use crate::bindings::classifier::{Host, Labels, Role};
use crate::{Call, Fault, Kind};

/// More tools than a gateway serves. At this many, all are forgotten and worked out again.
const MAX_REMEMBERED: usize = 4096;

/// By the digest of the definition, or of the name where there is none.
static REMEMBERED: LazyLock<Mutex<HashMap<Subject, Arc<Labelling>>>> =
    LazyLock::new(Mutex::default);

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    /// A test case may give one definition to several names.
    Defined([u8; 32], String),
    Named([u8; 32]),
}

fn labelling(call: &Call) -> Arc<Labelling> {
    let subject = match &call.definition {
        Some(definition) => Subject::Defined(definition.digest(), format!("{:.256}", call.name)),
        None => Subject::Named(sha256(&call.name)),
    };
    if let Some(known) = REMEMBERED.lock().get(&subject) {
        return known.clone();
    }
    let definition = call.definition.as_deref().and_then(|it| serde_json::from_str(it).ok());
    let mut tool = definition.filter(Value::is_object).unwrap_or_else(|| json!({}));
    if !tool["name"].is_string() {
        tool["name"] = call.name.as_str().into();
    }
    let labelling = Arc::new(Labelling::of(&tool));
    let mut remembered = REMEMBERED.lock();
    if remembered.len() >= MAX_REMEMBERED {
        remembered.clear();
    }
    remembered.insert(subject, labelling.clone());
    labelling
}

impl Sandbox {
    fn labelling(&mut self, function: &'static str) -> Result<(&Labelling, risk::Category), Fault> {
        let call = self.turn.call(function)?;
        let category = call.category;
        let found = self.turn.labelling.clone().unwrap_or_else(|| {
            let began = Instant::now();
            let found = labelling(call);
            self.meter.allow(began.elapsed());
            found
        });
        Ok((self.turn.labelling.insert(found), category))
    }
}

impl Host for Sandbox {
    fn tool_labels(&mut self) -> Result<Labels> {
        if self.turn.call("tool-labels")?.kind != Kind::Tool {
            return Ok(Labels::UNTRUSTED | Labels::PRIVATE);
        }
        let (labelling, category) = self.labelling("tool-labels")?;
        let flags = labelling.labels(category).iter().map(|label| match label {
            Label::Untrusted => Labels::UNTRUSTED,
            Label::Private => Labels::PRIVATE,
            Label::Outward => Labels::OUTWARD,
            Label::Fetch => Labels::FETCH,
            Label::Irreversible => Labels::IRREVERSIBLE,
            Label::Credential => Labels::CREDENTIAL,
            Label::Opaque => Labels::OPAQUE,
            Label::Local => Labels::LOCAL,
        });
        Ok(flags.fold(Labels::empty(), |all, flag| all | flag))
    }

    fn role_of(&mut self, name: String) -> Result<Role> {
        let (labelling, category) = self.labelling("role-of")?;
        Ok(match labelling.role(&name, category) {
            risk::Role::Reference => Role::Reference,
            risk::Role::Search => Role::Search,
            risk::Role::Path => Role::Path,
            risk::Role::Content => Role::Content,
            risk::Role::Text => Role::Text,
            risk::Role::Title => Role::Title,
            risk::Role::Destination => Role::Destination,
            risk::Role::Link => Role::Link,
            risk::Role::Command => Role::Command,
        })
    }
}

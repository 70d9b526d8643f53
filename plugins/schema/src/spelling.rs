//! Some servers match keys in any letter case, so `Cents` must not slip past a bound on `cents`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use wicket_sdk::fold_case;

use crate::value::{ReadError, insert_once};

/// The keys that a schema names anywhere, by their folded form.
#[derive(Default)]
pub struct Spellings(BTreeMap<String, BTreeSet<String>>);

impl Spellings {
    pub fn of(schema: &Value) -> Self {
        let mut spellings = Self::default();
        spellings.collect(schema);
        spellings
    }

    fn collect(&mut self, schema: &Value) {
        match schema {
            Value::Array(list) => list.iter().for_each(|each| self.collect(each)),
            Value::Object(object) => {
                let described =
                    ["properties", "dependentRequired", "dependentSchemas", "dependencies"]
                        .into_iter()
                        .filter_map(|keyword| schema[keyword].as_object())
                        .flat_map(|names| names.keys().map(String::as_str));
                let required = schema["required"].as_array().into_iter().flatten();
                for name in described.chain(required.filter_map(Value::as_str)) {
                    self.0.entry(fold_case(name).into()).or_default().insert(name.into());
                }
                object.values().for_each(|each| self.collect(each));
            }
            _ => {}
        }
    }

    /// The value with its keys spelled as in the schema, if that changes any.
    pub fn respell(&self, value: &Value) -> Result<Option<Value>, ReadError> {
        self.differs(value).then(|| self.respelled(value)).transpose()
    }

    fn other_spelling(&self, key: &str) -> Option<&String> {
        self.0.get(&*fold_case(key)).filter(|names| !names.contains(key))?.first()
    }

    fn differs(&self, value: &Value) -> bool {
        match value {
            Value::Array(list) => list.iter().any(|each| self.differs(each)),
            Value::Object(object) => object
                .iter()
                .any(|(key, each)| self.other_spelling(key).is_some() || self.differs(each)),
            _ => false,
        }
    }

    fn respelled(&self, value: &Value) -> Result<Value, ReadError> {
        match value {
            Value::Array(list) => list.iter().map(|each| self.respelled(each)).collect(),
            Value::Object(object) => {
                let mut respelled = Map::new();
                for (key, each) in object {
                    let key = self.other_spelling(key).unwrap_or(key);
                    insert_once(&mut respelled, key, self.respelled(each)?)?;
                }
                Ok(Value::Object(respelled))
            }
            _ => Ok(value.clone()),
        }
    }
}

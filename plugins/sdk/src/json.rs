//! Reads JSON in place, and only as far as asked: numbers keep every digit, depth is
//! unlimited, and a key that a server could read two ways is an error.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::fold::same_but_for_case;

/// An object up to this size is indexed. A larger one is scanned for each lookup, so that
/// millions of tiny members cannot fill a plugin's memory.
const INDEXED_MEMBERS: usize = 4096;

/// Why a value cannot be judged. Deny the call: the text is written for the agent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("The JSON cannot be read: {0}.")]
    Unreadable(String),
    #[error("The key {found:?} could be taken for {wanted:?}. Send only {wanted:?}, once.")]
    Ambiguous { wanted: String, found: String },
}

impl From<serde_json::Error> for JsonError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(crate::config::without_position(&error))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonType {
    Null,
    Boolean,
    Number,
    String,
    List,
    Object,
}

/// One well-formed JSON value, borrowed from its text.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        Ok(serde_json::from_str::<&RawValue>(text)?.into())
    }

    /// The value as it was written.
    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn json_type(self) -> JsonType {
        match self.0.as_bytes().first() {
            Some(b'{') => JsonType::Object,
            Some(b'[') => JsonType::List,
            Some(b'"') => JsonType::String,
            Some(b't' | b'f') => JsonType::Boolean,
            Some(b'n') => JsonType::Null,
            _ => JsonType::Number,
        }
    }

    /// Decodes the value. Serde matches a struct's fields exactly, so reach into objects with
    /// [`get`](Self::get) and decode only what it finds.
    pub fn decode<T: Deserialize<'a>>(self) -> Result<T, JsonError> {
        Ok(serde_json::from_str(self.0)?)
    }

    /// The content of a string, copied only if it has escapes.
    pub fn string(self) -> Result<Cow<'a, str>, JsonError> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => Ok(Cow::Borrowed(plain)),
            _ => self.decode().map(Cow::Owned),
        }
    }

    /// Looks up a key as [`Object::get`] does.
    pub fn get(self, key: &str) -> Result<Option<Json<'a>>, JsonError> {
        Object { text: self.0, index: None }.get(key)
    }

    /// Looks up a key and decodes its value. Null counts as absent.
    pub fn field<T: Deserialize<'a>>(self, key: &str) -> Result<Option<T>, JsonError> {
        self.get(key)?.map_or(Ok(None), Json::decode)
    }

    /// Visits the elements of a list, in order.
    pub fn for_each_element(self, visit: impl FnMut(Json<'a>)) -> Result<(), JsonError> {
        Ok(serde_json::Deserializer::from_str(self.0).deserialize_seq(Elements(visit))?)
    }

    /// Visits the members of an object, in order.
    pub fn for_each_member(
        self,
        visit: impl FnMut(Cow<'a, str>, Json<'a>),
    ) -> Result<(), JsonError> {
        scan_members(self.0, visit)
    }
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }
}

/// A JSON object, read once for many lookups.
#[derive(Debug)]
pub struct Object<'a> {
    text: &'a str,
    index: Option<Vec<(Cow<'a, str>, Json<'a>)>>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        let mut index = Some(Vec::new());
        scan_members(text, |key, value| match &mut index {
            Some(members) if members.len() < INDEXED_MEMBERS => members.push((key, value)),
            _ => index = None,
        })?;
        Ok(Self { text, index })
    }

    /// Looks up a key. Some servers match keys in any letter case, so it is an error if the
    /// object holds another spelling of `key`, with or without the exact one, or holds it twice.
    pub fn get(&self, key: &str) -> Result<Option<Json<'a>>, JsonError> {
        let mut outcome = Ok(None);
        let mut consider = |found: &str, value| match outcome {
            Ok(None) if found == key => outcome = Ok(Some(value)),
            Ok(_) if same_but_for_case(found, key) => {
                outcome = Err(JsonError::Ambiguous { wanted: key.into(), found: found.into() });
            }
            _ => {}
        };
        match &self.index {
            Some(members) => members.iter().for_each(|(found, value)| consider(found, *value)),
            None => scan_members(self.text, |found, value| consider(&found, value))?,
        }
        outcome
    }
}

fn scan_members<'a>(
    text: &'a str,
    visit: impl FnMut(Cow<'a, str>, Json<'a>),
) -> Result<(), JsonError> {
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.deserialize_map(Members(visit))?;
    Ok(reader.end()?)
}

struct Elements<F>(F);

impl<'a, F: FnMut(Json<'a>)> Visitor<'a> for Elements<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(element) = list.next_element::<&RawValue>()? {
            self.0(element.into());
        }
        Ok(())
    }
}

struct Members<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, Json<'a>)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            let key = match Json::from(key).string() {
                Ok(key) => key,
                // Half a surrogate pair in one key is no reason to refuse the others.
                Err(_) => serde_json::Deserializer::from_str(key.get())
                    .deserialize_bytes(Lossy)
                    .map_err(de::Error::custom)?,
            };
            self.0(key, value.into());
        }
        Ok(())
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = Cow<'static, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned().into())
    }
}

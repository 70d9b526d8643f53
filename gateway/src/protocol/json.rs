//! JSON kept as the text that it came in, opened one level at a time.
//!
//! Values are slices of the received buffer, so relaying them copies nothing until the message is
//! written out, and unknown fields, key order and number spellings survive.

use std::collections::HashSet;
use std::fmt;

use bytes::Bytes;
use bytestring::ByteString;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Opening a level costs about 100 bytes an item, which this keeps near the size of a message.
const MAX_ITEMS: usize = 1 << 18;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("it is not UTF-8")]
    Encoding,
    #[error("{0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the key {0:.80} appears twice in one object")]
    RepeatedKey(Json),
    #[error("it is nested more than {0} deep")]
    TooDeep(usize),
}

/// One valid JSON value, without whitespace around it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(ByteString);

impl Json {
    pub const NULL: Self = Self(ByteString::from_static("null"));
    pub const TRUE: Self = Self(ByteString::from_static("true"));
    pub const EMPTY_OBJECT: Self = Self(ByteString::from_static("{}"));

    pub fn parse(bytes: Bytes) -> Result<Self, JsonError> {
        let text = ByteString::try_from(bytes).map_err(|_| JsonError::Encoding)?;
        let value: &RawValue = serde_json::from_str(&text)?;
        Ok(Self(text.slice_ref(value.get())))
    }

    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self(
            serde_json::to_string(value).expect("the gateway's own values have string keys").into(),
        )
    }

    pub fn array(items: impl IntoIterator<Item = Json>) -> Self {
        let mut text = String::from("[");
        for item in items {
            if text.len() > 1 {
                text.push(',');
            }
            text.push_str(item.as_str());
        }
        text.push(']');
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_source(self) -> ByteString {
        self.0
    }

    pub fn is_null(&self) -> bool {
        self.0 == "null"
    }

    pub fn is_true(&self) -> bool {
        self.0 == "true"
    }

    pub fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_number(&self) -> bool {
        self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    /// The content of a string, with escapes resolved.
    pub fn text(&self) -> Option<ByteString> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            self.read::<String>().map(Into::into)
        } else {
            Some(self.0.slice_ref(inner))
        }
    }

    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(&self.0).ok()
    }

    /// The same for every way of escaping one string, for use as the key of an id or token.
    pub fn canonical(&self) -> Self {
        match self.0.contains('\\').then(|| self.text()).flatten() {
            Some(text) => Self::of(&*text),
            None => Self(self.as_str().into()),
        }
    }

    /// A copy that does not keep the whole received message alive.
    pub fn detached(&self) -> Self {
        Self(self.as_str().into())
    }

    pub fn object(&self) -> Result<Object, JsonError> {
        Object::open(self.0.clone())
    }

    pub fn elements(&self) -> Result<Vec<Json>, JsonError> {
        Ok(serde_json::Deserializer::from_str(&self.0).deserialize_seq(Elements(&self.0))?)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::of(text)
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        object.to_json()
    }
}

/// The members of one object, in order and with distinct keys.
#[derive(Debug, Clone, Default)]
pub struct Object {
    members: Vec<Member>,
    /// The text that it came as, until it is edited.
    source: Option<Json>,
}

#[derive(Debug, Clone)]
struct Member {
    key: ByteString,
    spelling: Json,
    value: Json,
}

impl Object {
    pub fn parse(bytes: Bytes) -> Result<Self, JsonError> {
        Self::open(ByteString::try_from(bytes).map_err(|_| JsonError::Encoding)?)
    }

    fn open(text: ByteString) -> Result<Self, JsonError> {
        let mut reader = serde_json::Deserializer::from_str(&text);
        let members = reader.deserialize_map(Members(&text))?;
        reader.end()?;
        if let Some(repeated) = first_repeated(&members) {
            return Err(JsonError::RepeatedKey(repeated.spelling.clone()));
        }
        Ok(Self { members, source: Some(Json(text.slice_ref(text.trim_ascii()))) })
    }

    pub(super) fn is_opened_from(&self, value: &Json) -> bool {
        self.source.as_ref() == Some(value)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.members.iter().map(|member| (&*member.key, &member.value))
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.members.iter().find(|member| member.key == key).map(|member| &member.value)
    }

    /// Whether the key is there with a value other than null.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !value.is_null())
    }

    pub fn text(&self, key: &str) -> Option<ByteString> {
        self.get(key)?.text()
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        self.get(key)?.object().ok()
    }

    /// Replaces the value where it stands, or appends it.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        let value = value.into();
        self.source = None;
        match self.members.iter_mut().find(|member| member.key == key) {
            Some(member) => member.value = value,
            None => self.members.push(Member { key: key.into(), spelling: key.into(), value }),
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let index = self.members.iter().position(|member| member.key == key)?;
        self.source = None;
        Some(self.members.remove(index).value)
    }

    /// Edits the object under `key`, which starts empty if there is none.
    pub fn edit(&mut self, key: &str, change: impl FnOnce(&mut Object)) {
        let mut inner = self.object(key).unwrap_or_default();
        change(&mut inner);
        self.set(key, inner);
    }

    pub fn to_json(&self) -> Json {
        self.source.clone().unwrap_or_else(|| self.to_json_with(&[]))
    }

    /// The object with the values of some existing keys replaced, in one copy.
    pub(super) fn to_json_with(&self, replacements: &[(&str, &Json)]) -> Json {
        let members = self.members.iter().map(|member| {
            let replacement = replacements.iter().find(|(key, _)| member.key == *key);
            (
                member.spelling.as_str(),
                replacement.map_or(&member.value, |(_, value)| value).as_str(),
            )
        });
        let length: usize = members.clone().map(|(key, value)| key.len() + value.len() + 2).sum();
        let mut text = String::with_capacity(length + 2);
        text.push('{');
        for (key, value) in members {
            if text.len() > 1 {
                text.push(',');
            }
            text.extend([key, ":", value]);
        }
        text.push('}');
        Json(text.into())
    }
}

fn first_repeated(members: &[Member]) -> Option<&Member> {
    const FEW: usize = 12;
    if members.len() <= FEW {
        let repeats = |(index, member): &(usize, &Member)| {
            members[..*index].iter().any(|m| m.key == member.key)
        };
        return members.iter().enumerate().find(repeats).map(|(_, member)| member);
    }
    let mut seen = HashSet::with_capacity(members.len());
    members.iter().find(|member| !seen.insert(&*member.key))
}

fn push_bounded<T, E: de::Error>(items: &mut Vec<T>, item: T) -> Result<(), E> {
    if items.len() == MAX_ITEMS {
        return Err(E::custom(format_args!("more than {MAX_ITEMS} items in one object or list")));
    }
    items.push(item);
    Ok(())
}

struct Members<'a>(&'a ByteString);

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<Member>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(4);
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let spelling = Json(self.0.slice_ref(key.get()));
            let key =
                spelling.text().ok_or_else(|| de::Error::custom("a key is not valid Unicode"))?;
            push_bounded(
                &mut members,
                Member { key, spelling, value: Json(self.0.slice_ref(value.get())) },
            )?;
        }
        Ok(members)
    }
}

struct Elements<'a>(&'a ByteString);

impl<'a> Visitor<'a> for Elements<'a> {
    type Value = Vec<Json>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = list.next_element::<&RawValue>()? {
            push_bounded(&mut elements, Json(self.0.slice_ref(element.get())))?;
        }
        Ok(elements)
    }
}

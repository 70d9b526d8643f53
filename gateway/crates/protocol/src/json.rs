//! JSON kept as the text that it came in, opened one level at a time.
//!
//! Values are slices of the received buffer, so relaying them copies nothing until the message is
//! written out, and unknown fields, key order and number spellings survive.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use bytestring::ByteString;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::split;

/// Opening a level costs about 60 bytes an item, which this keeps near the size of a message.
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
        serde_json::from_str::<IgnoredAny>(&text)?;
        Ok(Self(text.slice_ref(text.trim_ascii())))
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

    /// An id of the gateway's own, which a server may give back as `"1"` or `1.0`.
    pub fn own_id(&self) -> Option<u64> {
        let number = self.0.trim_matches('"');
        number.strip_suffix(".0").unwrap_or(number).parse().ok()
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
        Object::open(self.clone())
    }

    pub fn elements(&self) -> Result<Vec<Json>, JsonError> {
        if !self.0.starts_with('[') {
            return Err(unusable("expected a list"));
        }
        let mut elements = Vec::new();
        split::items(&self.0).try_for_each(|span| push_bounded(&mut elements, self.part(span)))?;
        Ok(elements)
    }

    fn part(&self, span: Range<usize>) -> Self {
        Self(self.0.slice_ref(&self.0[span]))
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
#[derive(Debug, Clone)]
pub struct Object {
    members: Vec<Member>,
    /// The text that it came as.
    source: Json,
    is_edited: bool,
}

#[derive(Debug, Clone)]
struct Member {
    key: Key,
    value: Json,
}

#[derive(Debug, Clone)]
enum Key {
    /// Where it stands in the source, with its quotes. It has no escapes.
    Plain(Range<usize>),
    /// Its text and its spelling.
    Other(Box<(ByteString, Json)>),
}

impl Key {
    fn text<'a>(&'a self, source: &'a Json) -> &'a str {
        match self {
            Self::Plain(span) => &source.0[span.start + 1..span.end - 1],
            Self::Other(other) => &other.0,
        }
    }

    fn spelling<'a>(&'a self, source: &'a Json) -> &'a str {
        match self {
            Self::Plain(span) => &source.0[span.clone()],
            Self::Other(other) => other.1.as_str(),
        }
    }

    /// Most keys differ in length, which is known without looking at the source.
    #[inline]
    fn is(&self, wanted: &str, source: &Json) -> bool {
        !matches!(self, Self::Plain(span) if span.len() != wanted.len() + 2)
            && self.text(source) == wanted
    }
}

impl Default for Object {
    fn default() -> Self {
        Self { members: Vec::new(), source: Json::EMPTY_OBJECT, is_edited: false }
    }
}

impl Object {
    pub fn parse(bytes: Bytes) -> Result<Self, JsonError> {
        Self::open(Json::parse(bytes)?)
    }

    fn open(source: Json) -> Result<Self, JsonError> {
        if !source.is_object() {
            return Err(unusable("expected an object"));
        }
        let mut members = Vec::with_capacity(4);
        let has_escapes = memchr::memchr(b'\\', source.0.as_bytes()).is_some();
        let mut items = split::items(&source.0);
        while let Some(key) = items.next() {
            let value = source.part(items.next().expect("in valid JSON a key has a value"));
            let key = if has_escapes && source.0.as_bytes()[key.clone()].contains(&b'\\') {
                let spelling = source.part(key);
                let text = spelling.text().ok_or_else(|| unusable("a key is not valid Unicode"))?;
                Key::Other(Box::new((text, spelling)))
            } else {
                Key::Plain(key)
            };
            push_bounded(&mut members, Member { key, value })?;
        }
        drop(items);
        match first_repeated(&members, &source) {
            Some(key) => Err(JsonError::RepeatedKey(Json(key.spelling(&source).into()))),
            None => Ok(Self { members, source, is_edited: false }),
        }
    }

    pub(super) fn is_opened_from(&self, value: &Json) -> bool {
        !self.is_edited && self.source == *value
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        self.members.iter().position(|member| member.key.is(key, &self.source))
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.members.iter().map(|member| (member.key.text(&self.source), &member.value))
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json> {
        Some(&self.members[self.position(key)?].value)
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
        self.is_edited = true;
        match self.position(key) {
            Some(index) => self.members[index].value = value,
            None => {
                let key = Key::Other(Box::new((key.into(), key.into())));
                self.members.push(Member { key, value });
            }
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let index = self.position(key)?;
        self.is_edited = true;
        Some(self.members.remove(index).value)
    }

    /// Edits the object under `key`, which starts empty if there is none.
    pub fn edit(&mut self, key: &str, change: impl FnOnce(&mut Object)) {
        let mut inner = self.object(key).unwrap_or_default();
        change(&mut inner);
        self.set(key, inner);
    }

    pub fn to_json(&self) -> Json {
        if self.is_edited { self.to_json_with(&[]) } else { self.source.clone() }
    }

    /// The object with the values of some existing keys replaced, in one copy.
    pub(super) fn to_json_with(&self, replacements: &[(&str, &Json)]) -> Json {
        let members = self.members.iter().map(|member| {
            let replacement = replacements.iter().find(|(key, _)| member.key.is(key, &self.source));
            (
                member.key.spelling(&self.source),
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

fn first_repeated<'a>(members: &'a [Member], source: &Json) -> Option<&'a Key> {
    const FEW: usize = 12;
    let mut keys = members.iter().map(|member| &member.key);
    if members.len() <= FEW {
        let repeats = |(index, key): &(usize, &Key)| {
            let text = key.text(source);
            members[..*index].iter().any(|earlier| earlier.key.is(text, source))
        };
        return keys.enumerate().find(repeats).map(|(_, key)| key);
    }
    let mut seen = HashSet::with_capacity(members.len());
    keys.find(|&key| !seen.insert(key.text(source)))
}

fn push_bounded<T>(items: &mut Vec<T>, item: T) -> Result<(), JsonError> {
    if items.len() == MAX_ITEMS {
        return Err(unusable(format_args!("more than {MAX_ITEMS} items in one object or list")));
    }
    items.push(item);
    Ok(())
}

/// For JSON that is valid, but not what it has to be.
fn unusable(why: impl fmt::Display) -> JsonError {
    JsonError::Syntax(serde::de::Error::custom(why))
}

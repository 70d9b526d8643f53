//! A time that the store hands out.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use wicket_base::clock;

/// Milliseconds since the Unix epoch, which are written as RFC 3339.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub i64);

impl Moment {
    pub fn now() -> Self {
        Self(clock::now().cast_signed())
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&clock::rfc3339(self.0.max(0).cast_unsigned()))
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let time = clock::parse_rfc3339(&text);
        time.map(Self).ok_or_else(|| de::Error::custom("expected a time in RFC 3339"))
    }
}

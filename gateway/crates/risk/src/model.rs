//! What the classifier says of a tool.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// The worst that a tool can do.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Category {
    Read,
    Write,
    Execute,
    Destructive,
    Financial,
}

impl Category {
    pub const ALL: [Self; 5] =
        [Self::Read, Self::Write, Self::Execute, Self::Destructive, Self::Financial];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.into_str() == text)
    }

    pub fn risk(self) -> Level {
        match self {
            Self::Read => Level::Low,
            Self::Write => Level::Medium,
            Self::Execute => Level::High,
            Self::Destructive | Self::Financial => Level::Critical,
        }
    }
}

/// How much harm could come of it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Level {
    Low,
    Medium,
    High,
    Critical,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.into_str() == text)
    }
}

/// How well the evidence agrees.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Confidence {
    pub const ALL: [Self; 3] = [Self::Low, Self::Medium, Self::High];
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits {
    /// Its result may show credentials or private data.
    pub private_output: bool,
    /// Its result may hold text that outsiders wrote.
    pub untrusted_output: bool,
    /// It can carry data out.
    pub outbound: bool,
    /// It takes a raw command, code or query.
    pub free_command: bool,
    /// It does other tools' jobs, as a batch or a raw API call does.
    pub proxy: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assessment {
    pub category: Category,
    pub severity: Level,
    pub confidence: Confidence,
    pub evidence: Vec<String>,
    pub traits: Traits,
}

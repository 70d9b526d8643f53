//! Everything that determines how a plugin behaves.

use std::time::Duration;

use bytes::Bytes;
use strum::IntoStaticStr;

use super::{Destination, Secrets};

/// Equal blueprints make interchangeable plugins, so a reload can keep the warm one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PluginSpec {
    pub name: String,
    pub code: Code,
    /// The JSON text given to `configure`.
    pub config: String,
    /// The parts of `config` that its messages and its output must not show.
    pub secrets: Secrets,
    pub permissions: Permissions,
    pub limits: PluginLimits,
    pub isolation: Isolation,
    pub mode: Mode,
}

impl PluginSpec {
    /// The name that its counters and keys are kept under.
    pub fn state_name(&self) -> String {
        match self.mode {
            Mode::Enforce => self.name.clone(),
            Mode::Shadow => format!("shadow:{}", self.name),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Mode {
    #[default]
    Enforce,
    /// It decides and is recorded, and changes nothing.
    Shadow,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Code {
    /// One of [`BUILT_INS`].
    BuiltIn(&'static str),
    /// The content of a `.wasm` file.
    Component(Bytes),
}

pub const BUILT_INS: &[&str] = &["rules", "schema", "redact", "pin", "flow", "cedar", "rego"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Permissions {
    pub store: bool,
    pub rewrite: bool,
    pub http: Vec<Destination>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Isolation {
    /// An instance answers many calls.
    #[default]
    Pooled,
    /// Every hook runs in a new instance.
    Fresh,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PluginLimits {
    /// Running or sleeping time for one hook, before the allowance for what it reads.
    pub time: Duration,
    /// Bytes of memory for one instance.
    pub memory: usize,
}

impl Default for PluginLimits {
    fn default() -> Self {
        Self { time: Duration::from_millis(100), memory: 128 << 20 }
    }
}

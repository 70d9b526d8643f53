//! What a server's tools add up to. docs/scan.md gives the formula.

use std::fmt;

use serde::{Deserialize, Serialize};
use wicket_risk::{Category, Level};

use super::ToolRecord;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Grade {
    A,
    B,
    C,
    D,
    F,
}

impl Grade {
    pub fn of(tools: &[ToolRecord]) -> Self {
        match score(tools) {
            90.. => Self::A,
            75.. => Self::B,
            60.. => Self::C,
            40.. => Self::D,
            _ => Self::F,
        }
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// From 0 to 100: how little harm the tools can do when no policy guards them.
pub fn score(tools: &[ToolRecord]) -> usize {
    let flags = || tools.iter().flat_map(|tool| &tool.flags);
    if flags().any(|flag| flag.is_grave()) {
        return 0;
    }
    let worst = match tools.iter().map(|tool| tool.severity).max() {
        None | Some(Level::Low) => 0,
        Some(Level::Medium) => 15,
        Some(Level::High) => 30,
        Some(Level::Critical) => 45,
    };
    let severe = tools.iter().filter(|tool| tool.severity >= Level::High).count();
    let breadth = 30 * severe / tools.len().max(1);
    let confusion = if flags().next().is_some() { 5 } else { 0 };
    100 - worst - breadth - confusion
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub read: usize,
    pub write: usize,
    pub execute: usize,
    pub destructive: usize,
    pub financial: usize,
}

impl Counts {
    pub fn of(tools: &[ToolRecord]) -> Self {
        let count = |category| tools.iter().filter(|tool| tool.category == category).count();
        Self {
            read: count(Category::Read),
            write: count(Category::Write),
            execute: count(Category::Execute),
            destructive: count(Category::Destructive),
            financial: count(Category::Financial),
        }
    }

    /// The categories that have tools, riskiest first.
    pub fn present(&self) -> impl Iterator<Item = (Category, usize)> {
        let all = [
            (Category::Financial, self.financial),
            (Category::Destructive, self.destructive),
            (Category::Execute, self.execute),
            (Category::Write, self.write),
            (Category::Read, self.read),
        ];
        all.into_iter().filter(|(_, count)| *count > 0)
    }
}

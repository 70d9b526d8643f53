//! The reviewed policies and their records, which ship in the binary.

mod record;

pub use record::{Package, Record, Tool};

/// Enough to hold the intended name, and few enough to read at a glance.
const MAX_SUGGESTIONS: usize = 5;
/// A shorter word is a part of too many names to mean any of them.
const MIN_FRAGMENT_BYTES: usize = 3;

/// Each name is a folder of `policies/`.
macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$((
            $name,
            include_str!(concat!("../../../../policies/", $name, "/record.json")),
            include_str!(concat!("../../../../policies/", $name, "/policy.yaml")),
        )),*]
    };
}

const FILES: &[(&str, &str, &str)] = embed![
    "baseline",
    "fetch",
    "filesystem",
    "git",
    "github",
    "kubernetes",
    "libtmux-mcp",
    "mcp-tmux",
    "memory",
    "playwright",
    "postgres",
    "sqlite",
    "time",
    "tmux-hyphens",
    "tmux-underscores",
];

pub fn names() -> Vec<&'static str> {
    FILES.iter().map(|(name, ..)| *name).collect()
}

/// The YAML of the ready policy of this name.
pub fn text(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(known, ..)| *known == name).map(|(.., policy)| *policy)
}

#[derive(Debug, thiserror::Error)]
#[error("the built-in record of `{name}` is damaged")]
pub struct DamagedRecord {
    name: &'static str,
    source: serde_json::Error,
}

#[derive(Debug)]
pub struct Entry {
    pub name: &'static str,
    pub record: Record,
    pub policy: &'static str,
}

/// An entry, and the tool in it if a tool was asked for.
#[derive(Debug)]
pub struct Match<'a> {
    pub entry: &'a Entry,
    pub tool: Option<&'a Tool>,
}

#[derive(Debug)]
pub struct ReadyPolicies {
    pub entries: Vec<Entry>,
}

impl ReadyPolicies {
    pub fn built_in() -> Result<Self, DamagedRecord> {
        let entry = |&(name, record, policy): &(&'static str, &str, &'static str)| {
            let record =
                serde_json::from_str(record).map_err(|source| DamagedRecord { name, source })?;
            Ok(Entry { name, record, policy })
        };
        Ok(Self { entries: FILES.iter().map(entry).collect::<Result<_, _>>()? })
    }

    /// The servers with this name or package, or else the tools with this name.
    pub fn find(&self, name: &str) -> Vec<Match<'_>> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        let servers = self.entries.iter().filter(|entry| entry.names().any(is_it));
        let mut found: Vec<_> = servers.map(|entry| Match { entry, tool: None }).collect();
        if found.is_empty() {
            for entry in &self.entries {
                let tools = entry.record.tools.iter().filter(|tool| is_it(&tool.name));
                found.extend(tools.map(|tool| Match { entry, tool: Some(tool) }));
            }
        }
        found
    }

    /// Names that `name` may be a slip for or a part of: servers first, then the nearest.
    pub fn near(&self, name: &str) -> Vec<&str> {
        let name = name.to_lowercase();
        let servers = self.entries.iter().flat_map(Entry::names).map(|known| (false, known));
        let tools = self.entries.iter().flat_map(|entry| &entry.record.tools);
        let mut near: Vec<_> = servers
            .chain(tools.map(|tool| (true, tool.name.as_str())))
            .map(|(is_tool, known)| (is_tool, strsim::osa_distance(&name, known), known))
            .filter(|&(_, distance, known)| {
                distance <= known.len().div_ceil(4)
                    || (name.len() >= MIN_FRAGMENT_BYTES && known.contains(&name))
            })
            .collect();
        near.sort_unstable();
        near.dedup();
        near.into_iter().take(MAX_SUGGESTIONS).map(|(_, _, known)| known).collect()
    }
}

impl Entry {
    fn names(&self) -> impl Iterator<Item = &str> {
        let package = self.record.package.iter().flat_map(Package::names);
        std::iter::once(self.name).chain(package)
    }
}

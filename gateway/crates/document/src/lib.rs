//! A YAML or JSON file as a tree that remembers where each part was written.

mod error;
pub mod foreign;
mod json;
mod scalar;
mod source;
mod tree;
mod yaml;

use error::Excerpt;
pub use error::{ConfigError, nearest, suggestion};
pub use source::Source;
pub use tree::{Entry, Node, Scalar, Span, Value};

/// The largest file. A policy with a rule for each of ten thousand tools is a quarter of this.
pub const MAX_FILE_BYTES: u64 = 8 << 20;
/// The deepest nesting: far more than a policy needs, and within what guests' JSON parsers take.
const MAX_DEPTH: usize = 64;

/// A file whose root is a mapping.
pub struct Document {
    pub source: Source,
    pub root: Node,
}

impl Document {
    /// `name` is what messages call the file.
    pub fn parse(name: String, bytes: &[u8]) -> Result<Self, ConfigError> {
        let help = "to allow every call on purpose, write a policy that says `default: allow`";
        Self::parse_with_help(name, bytes, help)
    }

    /// `if_empty` tells the author of an empty file what to write.
    pub fn parse_with_help(
        name: String,
        bytes: &[u8],
        if_empty: &str,
    ) -> Result<Self, ConfigError> {
        let mut source = Source::decode(name, bytes)?;
        let root = match json::parse(&source) {
            Some(root) => root,
            None => yaml::parse(&source),
        };
        let root = root.map_err(|fault| {
            source.discreet_error(fault.span, false, fault.message).help(fault.help)
        })?;
        match root.value {
            Value::Map(_) => {}
            Value::Scalar(_, Scalar::Null) => {
                return Err(source.error(Span::point(0), "the file is empty").help(if_empty));
            }
            _ => {
                return Err(source
                    .discreet_error(
                        root.span,
                        false,
                        format!("the file holds {}, not a mapping", root.kind()),
                    )
                    .help("write `key: value` lines, with a space after each colon"));
            }
        }
        if let Some(servers) = root.entry("servers") {
            source.note_secrets(&servers.value, false);
        }
        Ok(Self { source, root })
    }
}

/// Why a text is not a document.
struct Fault {
    span: Span,
    message: String,
    help: String,
}

impl Fault {
    fn new(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: help.into() }
    }

    fn too_deep(span: Span) -> Self {
        Self::new(span, format!("nested more than {MAX_DEPTH} levels deep"), "flatten this part")
    }
}

/// Refuses a repeated key: whichever one won, the other's rules would silently vanish.
fn check_unique(source: &Source, entries: &[Entry]) -> Result<(), Fault> {
    let mut seen = std::collections::HashMap::new();
    for entry in entries {
        if let Some(first) = seen.insert(&*entry.key, entry.key_span) {
            let help = format!(
                "it is first given on line {}; join the two or remove one",
                source.line_of(first)
            );
            return Err(Fault::new(entry.key_span, format!("repeated key {:?}", entry.key), help));
        }
    }
    Ok(())
}

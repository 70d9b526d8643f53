//! Typed access to the gateway file, with errors that point at the value.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wicket_document::{ConfigError, Document, Entry, Node, Span, Value, suggestion};

use super::environment::{Environment, Expansions};

/// What every value of one file is read against.
pub(super) struct Context<'a> {
    pub document: Arc<Document>,
    /// The folder in the file's path as it was named, with no symlink resolved.
    pub folder: &'a Path,
    pub environment: Environment<'a>,
}

impl Context<'_> {
    pub fn root(&self) -> Field<'_> {
        Field {
            context: self,
            node: &self.document.root,
            key: "",
            key_span: self.document.root.span,
        }
    }

    pub fn expand(
        &self,
        text: &str,
        span: Span,
        expansions: &mut Expansions,
    ) -> Result<String, ConfigError> {
        expansions.expand(text, self.environment).map_err(|error| {
            let help = "`${NAME}` reads the gateway's environment; for a literal `${`, write `$${`";
            self.document.source.error(span, error.to_string()).help(help)
        })
    }
}

/// A value and the key it stands under. The items of a list have the list's key.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub context: &'a Context<'a>,
    pub node: &'a Node,
    pub key: &'a str,
    key_span: Span,
}

/// A mapping that has only known keys.
pub(super) struct Section<'a> {
    fields: Vec<Field<'a>>,
    keys: &'static [&'static str],
}

/// A path to use, and how to speak of it: as written, with `${NAME}` left in.
pub(super) struct NamedPath {
    pub path: PathBuf,
    pub name: String,
}

impl<'a> Field<'a> {
    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        self.context.document.source.error(self.node.span, message)
    }

    pub fn key_error(&self, message: impl Into<String>) -> ConfigError {
        self.context.document.source.discreet_error(self.key_span, true, message)
    }

    /// For a key that may have swallowed its secret value, as in `{Authorization:Bearer abc}`.
    pub fn name_error(&self, message: &str) -> ConfigError {
        self.context.document.source.discreet_error(self.key_span, false, message)
    }

    pub fn expected(&self, what: &str) -> ConfigError {
        let message = format!("expected {what} for {:?}, found {}", self.key, self.node.kind());
        self.context.document.source.discreet_error(self.node.span, false, message)
    }

    pub fn is_null(&self) -> bool {
        self.node.is_null()
    }

    /// The entries of a mapping whose keys are the operator's to choose. Nothing counts as none.
    pub fn entries(&self) -> Result<Vec<Field<'a>>, ConfigError> {
        let field = |entry: &'a Entry| Field {
            node: &entry.value,
            key: &entry.key,
            key_span: entry.key_span,
            ..*self
        };
        match &self.node.value {
            Value::Map(entries) => Ok(entries.iter().map(field).collect()),
            _ if self.is_null() => Ok(Vec::new()),
            _ => {
                Err(self.expected("a mapping").help("write `key: value` lines, indented below it"))
            }
        }
    }

    pub fn section(&self, keys: &'static [&'static str]) -> Result<Section<'a>, ConfigError> {
        Section::new(self.entries()?, keys)
    }

    /// The items of a list. Nothing counts as none.
    pub fn items(&self) -> Result<Vec<Field<'a>>, ConfigError> {
        match &self.node.value {
            Value::List(items) => Ok(items.iter().map(|node| Field { node, ..*self }).collect()),
            _ if self.is_null() => Ok(Vec::new()),
            _ => Err(self
                .expected("a list")
                .help("write `[one, two]`, or start each item with `- `")),
        }
    }

    /// The text before expansion. A number or a boolean counts as its spelling.
    pub fn written(&self) -> Result<&'a str, ConfigError> {
        match &self.node.value {
            Value::Scalar(text, _) if !self.is_null() => Ok(text),
            _ => Err(self
                .expected("a value")
                .help("give one, in quotes if it looks like YAML syntax")),
        }
    }

    pub fn text(&self) -> Result<String, ConfigError> {
        self.context.expand(self.written()?, self.node.span, &mut Expansions::default())
    }

    /// `parse` must not repeat its input in an error, as that may have come from the environment.
    pub fn parse<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, ConfigError> {
        parse(&self.text()?)
            .map_err(|cause| self.error(format!("invalid value for {:?}", self.key)).help(cause))
    }

    pub fn path(&self) -> Result<NamedPath, ConfigError> {
        let (written, text) = (self.written()?, self.text()?);
        if text.is_empty() {
            return Err(self
                .error(format!("the path for {:?} is empty", self.key))
                .help("name a file or folder"));
        }
        let join = |path: &str| self.context.folder.join(path.strip_prefix("./").unwrap_or(path));
        let name = if Path::new(&text).is_absolute() { written.into() } else { join(written) };
        // Joining "./" to an empty folder would leave no path at all.
        let path = Path::new(".").join(self.context.folder).join(text);
        Ok(NamedPath { path, name: name.display().to_string() })
    }
}

impl<'a> Section<'a> {
    pub fn new(fields: Vec<Field<'a>>, keys: &'static [&'static str]) -> Result<Self, ConfigError> {
        match fields.iter().find(|field| !keys.contains(&field.key)) {
            Some(field) => Err(field
                .key_error(format!("unknown key {:?}", field.key))
                .help(suggestion(field.key, keys))),
            None => Ok(Self { fields, keys }),
        }
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        debug_assert!(self.keys.contains(&key), "{key} is read but not listed");
        self.fields.iter().find(|field| field.key == key).copied()
    }

    pub fn parse<T>(
        &self,
        key: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ConfigError> {
        self.get(key).map(|field| field.parse(parse)).transpose()
    }

    pub fn items(&self, key: &str) -> Result<Vec<Field<'a>>, ConfigError> {
        self.get(key).map_or(Ok(Vec::new()), |field| field.items())
    }

    pub fn entries(&self, key: &str) -> Result<Vec<Field<'a>>, ConfigError> {
        self.get(key).map_or(Ok(Vec::new()), |field| field.entries())
    }

    /// An absent section is an empty one.
    pub fn section(
        &self,
        key: &str,
        keys: &'static [&'static str],
    ) -> Result<Section<'a>, ConfigError> {
        Section::new(self.entries(key)?, keys)
    }
}

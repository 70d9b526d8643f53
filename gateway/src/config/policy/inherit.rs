//! `extends`: finds and reads the policies that one builds on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wicket_document::{ConfigError, Document, Entry, Node, Span, Value, suggestion};

use super::{File, Policy, SPANS_PER_FILE, join};
use crate::config::field::NamedPath;
use crate::config::{Snapshot, ready_policies};

/// The most files that make up one policy.
const MAX_FILES: usize = 64;

pub(super) struct Loader<'a> {
    policy: &'a mut Policy,
    files: &'a mut Snapshot,
    /// By a file's real path or a ready policy's name. `None` while what it extends is being read.
    resolved: HashMap<PathBuf, Option<Node>>,
}

impl<'a> Loader<'a> {
    pub fn new(policy: &'a mut Policy, files: &'a mut Snapshot) -> Self {
        Self { policy, files, resolved: HashMap::new() }
    }

    /// The whole policy that `own` stands for.
    pub fn resolve(&mut self, own: &Node, folder: Option<&Path>) -> Result<Node, ConfigError> {
        let Some(extends) = own.get("extends") else {
            return match own.entry("drop") {
                None => Ok(own.clone()),
                Some(drop) => Err(self
                    .policy
                    .error(drop.key_span, "`drop` needs `extends`")
                    .help("it names inherited rules; delete a rule of this file's own")),
            };
        };
        if extends.one_or_more().is_empty() {
            return Err(self.unnamed(extends));
        }
        let mut bases = Vec::new();
        for name in extends.one_or_more() {
            bases.push(self.base(name, folder)?);
        }
        join::extend(self.policy, &bases, own)
    }

    fn unnamed(&self, node: &Node) -> ConfigError {
        let help = "write `extends: git`, `extends: team.yaml` or a list of such";
        self.policy.error(node.span, "expected a ready policy's name or a path").help(help)
    }

    /// A bare word is a ready policy, so that no file can take the place of one.
    fn base(&mut self, node: &Node, folder: Option<&Path>) -> Result<Node, ConfigError> {
        let name = node.text().filter(|name| !name.is_empty()).ok_or_else(|| self.unnamed(node))?;
        let error = |message: String| self.policy.error(node.span, message);
        let path = match folder {
            _ if !name.contains(['/', '.']) => None,
            Some(folder) => Some(folder.join(name.strip_prefix("./").unwrap_or(name))),
            None => {
                let help =
                    "name a ready policy, or give the whole as `wicket policy show` prints it";
                return Err(
                    error("a policy that is not a file cannot extend one".into()).help(help)
                );
            }
        };
        let identity = match &path {
            Some(path) => path.canonicalize().unwrap_or_else(|_| Path::new(".").join(path)),
            None => name.into(),
        };
        match self.resolved.get(&identity) {
            Some(Some(resolved)) => return Ok(resolved.clone()),
            Some(None) => return Err(error(format!("{name} extends itself, through this line"))),
            None if self.policy.files.len() == MAX_FILES => {
                return Err(error(format!("a policy is made of at most {MAX_FILES} files")));
            }
            None => {}
        }
        let document = match (&path, ready_policies::text(name)) {
            (Some(path), _) => {
                let file =
                    NamedPath { path: Path::new(".").join(path), name: path.display().to_string() };
                self.files.document(&file, error)?
            }
            (None, Some(text)) => {
                Arc::new(Document::parse(format!("ready policy {name}"), text.as_bytes())?)
            }
            (None, None) => {
                let near = suggestion(name, &ready_policies::names());
                let help = format!("{near}\nfor a file, write a path such as ./{name}.yaml");
                return Err(error("there is no ready policy of this name".into()).help(help));
            }
        };
        if document.root.entry("servers").is_some() {
            return Err(error(format!("{name} is a gateway file")).help("extend a policy"));
        }
        let root = moved(&document.root, self.policy.files.len() * SPANS_PER_FILE);
        self.policy.files.push(File { document, is_ready: path.is_none() });
        self.resolved.insert(identity.clone(), None);
        let mut resolved = self.resolve(&root, path.as_deref().and_then(Path::parent))?;
        join::name_rules(&mut resolved);
        self.resolved.insert(identity, Some(resolved.clone()));
        Ok(resolved)
    }
}

fn moved(node: &Node, by: usize) -> Node {
    let span = |Span { start, end }| Span { start: start + by, end: end + by };
    let entry = |it: &Entry| Entry {
        key: it.key.clone(),
        key_span: span(it.key_span),
        value: moved(&it.value, by),
    };
    let value = match &node.value {
        Value::Scalar(..) => node.value.clone(),
        Value::List(items) => Value::List(items.iter().map(|item| moved(item, by)).collect()),
        Value::Map(entries) => Value::Map(entries.iter().map(entry).collect()),
    };
    Node { span: span(node.span), value }
}

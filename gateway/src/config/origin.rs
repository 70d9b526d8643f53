//! Leads from a plugin's failure back to the place in the operator's files.

use std::fmt;
use std::sync::Arc;

use wicket_document::{Document, Node, Span};
use wicket_host::LoadError;

use super::environment::Expansions;
use super::policy::Policy;
use super::policy_text::{self, PolicyFile};
use super::remote::Remote;
use super::{ConfigError, PluginConfig};

/// How many `": "` of a rejection are tried as the end of its pointer. Real keys hold one or two.
const MAX_POINTER_ENDS: usize = 32;

/// Where a plugin was written. The default is nowhere, as for a flag.
#[derive(Clone, Default)]
pub struct PluginOrigin {
    pub(super) entry: Option<(Arc<Document>, Span)>,
    /// In the same document as `entry`, or else in those of `policy`.
    pub(super) config: Option<Node>,
    /// What the `rules` plugin enforces.
    pub policy: Option<Arc<Policy>>,
    /// What `cedar` or `rego` was given for its `file`.
    pub(super) policy_file: Option<Arc<PolicyFile>>,
    /// The `.wasm` file, as messages call it.
    pub(super) file: Option<String>,
    /// Where its code is pulled from. Until then the code is empty, which never loads.
    pub(crate) remote: Option<Remote>,
    pub(super) expansions: Expansions,
}

impl fmt::Debug for PluginOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginOrigin").field("file", &self.file).finish_non_exhaustive()
    }
}

impl PluginOrigin {
    /// Splits `POINTER: MESSAGE` at the longest pointer that resolves.
    fn follow<'a>(&self, rejection: &'a str) -> Option<(Span, &'a str)> {
        let config = self.config.as_ref()?;
        let ends = rejection.match_indices(": ").take(MAX_POINTER_ENDS);
        ends.filter_map(|(end, separator)| {
            let (node, key) = config.resolve(&rejection[..end])?;
            let message = &rejection[end + separator.len()..];
            let in_text = |(document, _): &(Arc<Document>, Span)| {
                policy_text::within(&document.source, node, message)
            };
            if let Some(found) = self.entry.as_ref().and_then(in_text) {
                return Some(found);
            }
            Some((key.filter(|_| message.starts_with("unknown key")).unwrap_or(node.span), message))
        })
        .last()
    }
}

impl PluginConfig {
    pub fn load_error(&self, error: LoadError) -> ConfigError {
        match error {
            LoadError::Rejected(rejection) => self.explain(&rejection),
            other => self.locate(&other.to_string()),
        }
    }

    /// Shows the error of the plugin's `configure` at the place it is about.
    ///
    /// `rejection` may start with a JSON Pointer into the configuration and `": "`, and may have a
    /// further line that starts with `help: `. After a pointer to a string, `line 2, column 5: `
    /// gives a place in that string.
    pub fn explain(&self, rejection: &str) -> ConfigError {
        let file = self.origin.policy_file.as_ref();
        if let Some((source, span, rest)) = file.and_then(|file| file.follow(rejection)) {
            let error = |problem| source.error(span, self.message(problem));
            return match rest.split_once("\nhelp: ") {
                Some((problem, help)) => error(problem).help(help),
                None => error(rest),
            };
        }
        let (span, rest) = self
            .origin
            .follow(rejection)
            .map_or((None, rejection), |(span, rest)| (Some(span), rest));
        let rest = self.origin.expansions.conceal(rest);
        match rest.split_once("\nhelp: ") {
            Some((message, help)) => self.error(span, message).help(help),
            None => self.error(span, &rest),
        }
    }

    /// Shows any other failure to load the plugin at its entry.
    pub fn locate(&self, problem: &str) -> ConfigError {
        self.error(None, &self.origin.expansions.conceal(problem))
    }

    fn message(&self, problem: &str) -> String {
        let file = self.origin.file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        format!("plugin {:?}{file}: {problem}", self.spec.name)
    }

    fn error(&self, span: Option<Span>, problem: &str) -> ConfigError {
        let message = self.message(problem);
        if let Some((policy, span)) = self.origin.policy.as_ref().zip(span) {
            return policy.error(span, message);
        }
        match &self.origin.entry {
            Some((document, entry)) => document.source.error(span.unwrap_or(*entry), message),
            None => ConfigError::new(message),
        }
    }
}

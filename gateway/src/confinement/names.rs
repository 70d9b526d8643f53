//! Decides whether the paths in a call lead to a protected file.

use std::cell::Cell;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use wildmatch::WildMatch;

use super::layout::{Access, Layout, is_state_file};
use super::mentions::{Intent, Mentions, PATH_MAX};
use super::walk::{identity, tidy, walk};

/// The most folders from which relative paths are tried.
const MAX_BASES: usize = 64;

/// The most entries that are looked up for one call: about a second's work.
const MAX_LOOKUPS: usize = 500_000;

/// What is known of where a server's relative paths start.
#[derive(Default)]
pub struct Place {
    pub served: Vec<PathBuf>,
    pub working: Option<PathBuf>,
    pub home: Option<PathBuf>,
}

pub struct Names<'a> {
    layout: &'a Layout,
    place: &'a Place,
    /// The check then only backs the mounts up, for a server that hands work to a process outside
    /// them, and denies only what is plain.
    has_kernel: bool,
    lookups: Cell<usize>,
}

impl<'a> Names<'a> {
    pub fn new(layout: &'a Layout, place: &'a Place, has_kernel: bool) -> Self {
        Self { layout, place, has_kernel, lookups: Cell::new(0) }
    }

    pub fn check(&self, mentions: &Mentions) -> Result<(), String> {
        if mentions.paths.is_empty() {
            return Ok(());
        }
        let bases = self.bases(mentions);
        let is_spent = || self.lookups.get() > MAX_LOOKUPS;
        let mut paths = mentions.paths.iter().take_while(|_| !is_spent());
        if let Some((text, _)) =
            paths.find(|(text, intent)| self.is_forbidden(text, *intent, &bases))
        {
            return Err(format!(
                "{text:.200} is or holds one of the gateway's own files, which are off limits to tools."
            ));
        }
        if (mentions.is_cut_short || is_spent()) && !self.has_kernel {
            return Err("The call has too many paths to check for the gateway's own files. \
                        Split it into smaller calls."
                .into());
        }
        Ok(())
    }

    fn bases(&self, mentions: &Mentions) -> Vec<PathBuf> {
        let Place { served, working, .. } = self.place;
        let mut bases = served.clone();
        if served.is_empty() || mentions.has_command || !self.has_kernel {
            bases.extend(working.clone());
        }
        // A client's roots, or a shell's last `cd`, may have moved the server anywhere.
        if !self.has_kernel {
            bases.extend(self.layout.folders.iter().cloned());
        }
        bases.sort();
        bases.dedup();
        for folder in mentions.folders.iter().filter_map(|text| self.expand(text)) {
            let starts = if folder.is_absolute() { vec!["/".into()] } else { bases.clone() };
            for end in starts.iter().map(|start| walk(start, &folder, |_, _| {})) {
                if bases.len() < MAX_BASES && !bases.contains(&end) && end.is_dir() {
                    bases.push(end);
                }
            }
        }
        bases
    }

    fn is_forbidden(&self, text: &str, intent: Intent, bases: &[PathBuf]) -> bool {
        let is_plain = intent > Intent::Use || intent == Intent::Use && text.contains(['/', '.']);
        let Some(path) = self.expand(text).filter(|_| is_plain || !self.has_kernel) else {
            return false;
        };
        let tidy = tidy(&path);
        if tidy.as_os_str().len() > PATH_MAX {
            return false;
        }
        let forms =
            if tidy == path || text.len() > PATH_MAX { &[&tidy][..] } else { &[&path, &tidy] };
        let root = [PathBuf::from("/")];
        let bases = if path.is_absolute() { &root } else { bases };
        let may_guess = !self.has_kernel && intent != Intent::Unknown && path.is_relative();
        let is_on_the_way = || self.layout.ways.keys().any(|way| way.ends_with(&tidy));
        may_guess && (self.ends_like_a_target(&tidy) || intent == Intent::Remove && is_on_the_way())
            || forms.iter().any(|path| bases.iter().any(|base| self.leads_in(base, path, intent)))
    }

    /// Reads `file:` URIs, `~` and variables. What follows an unknown variable counts as relative.
    fn expand(&self, text: &str) -> Option<PathBuf> {
        if let Some((scheme, rest)) = text.split_once(':')
            && (scheme.eq_ignore_ascii_case("file") || rest.starts_with("///"))
        {
            let rest = rest.split(['?', '#']).next().unwrap_or_default();
            let path = match rest.strip_prefix("//") {
                Some(with_host) => &with_host[with_host.find('/').unwrap_or_default()..],
                None => rest,
            };
            return Some(percent_decode_str(path).decode_utf8_lossy().into_owned().into());
        }
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let rest = rest.trim_start_matches('/');
        match (first, &self.place.home) {
            ("~" | "$HOME", Some(home)) => Some(home.join(rest)),
            ("$PWD", _) => Some(Path::new(".").join(rest)),
            _ if first.starts_with(['~', '$']) => (!rest.is_empty()).then(|| rest.into()),
            _ if first.ends_with(':') && text.contains("://") => None,
            _ => Some(text.into()),
        }
    }

    fn leads_in(&self, base: &Path, path: &Path, intent: Intent) -> bool {
        let Layout { targets, ways, .. } = self.layout;
        let (mut has_link, mut passed) = (false, None);
        // Identities also find hard links, and names in another case.
        let end = walk(base, path, |_, metadata| {
            self.lookups.update(|count| count + 1);
            let Some(metadata) = metadata else { return };
            has_link |= metadata.is_symlink();
            let same = targets
                .values()
                .filter(|it| it.stamp.is_some_and(|it| it.identity == identity(metadata)));
            passed = passed.max(same.map(|target| target.access).max());
        });
        if intent == Intent::Unknown && !has_link {
            return false;
        }
        if self.forbids(passed, intent) || self.is_off_limits(&end, intent) {
            return true;
        }
        let pattern =
            end.file_name().and_then(|it| it.to_str()).filter(|it| it.contains(['*', '?']));
        pattern.filter(|_| intent > Intent::Use).is_some_and(|pattern| {
            let mut beside =
                targets.keys().chain(ways.keys()).filter(|it| it.parent() == end.parent());
            beside.any(|it| matches(pattern, it) && self.is_off_limits(it, intent))
        })
    }

    fn is_off_limits(&self, path: &Path, intent: Intent) -> bool {
        let Layout { targets, ways, state, .. } = self.layout;
        let above = targets.iter().filter(|(target, _)| path.starts_with(target));
        self.forbids(above.map(|(_, target)| target.access).max(), intent)
            || path.parent() == state.as_deref() && path.file_name().is_some_and(is_state_file)
            || intent == Intent::Remove
                && targets.keys().chain(ways.keys()).any(|it| it.starts_with(path))
    }

    fn forbids(&self, access: Option<Access>, intent: Intent) -> bool {
        access.is_some_and(|it| it == Access::Hidden || intent > Intent::Use || !self.has_kernel)
    }

    /// Whether a relative path would be a protected one from some folder or other.
    fn ends_like_a_target(&self, path: &Path) -> bool {
        let path: PathBuf =
            path.components().skip_while(|it| *it == Component::ParentDir).collect();
        // One name alone, such as `wicket`, is too common.
        let is_telling = |start: &&Path| start.components().nth(1).is_some();
        let is_file_name = path.extension().is_some();
        let mut targets =
            self.layout.targets.keys().chain(self.layout.ways.keys().filter(|_| is_file_name));
        let in_state = self.layout.state.as_ref().zip(path.parent());
        self.layout
            .targets
            .keys()
            .any(|it| path.ancestors().filter(is_telling).any(|start| it.ends_with(start)))
            || is_file_name && targets.any(|it| it.ends_with(&path) && it.is_file())
            || path.file_name().is_some_and(is_state_file)
                && in_state.is_some_and(|(state, folder)| state.ends_with(folder))
    }
}

/// Whether a shell's pattern with `*` and `?` matches the last part of `path`.
fn matches(pattern: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (pattern.starts_with('.') || !name.starts_with('.')) && WildMatch::new(pattern).matches(&name)
}

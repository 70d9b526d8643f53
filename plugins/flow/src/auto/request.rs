//! What a call asks for: whom it reaches, and what it says.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wicket_sdk::{Call, Category, Kind, Labels, Role};

use super::destinations;
use crate::settings::Settings;
use crate::text::{Address, Analysis, Link};

/// Of strings and of addresses in one call, each. A call with more is held.
const MAX_PARTS: usize = 4096;

/// Folders and files that hold a credential, or that a shell or git runs by itself.
const SENSITIVE: [&str; 22] = [
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".env",
    ".git",
    ".gitconfig",
    ".git-credentials",
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zshenv",
    "authorized_keys",
    "sudoers",
    "sudoers.d",
    "crontab",
];

/// What an address is wanted for. Approval of one covers those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    Mention,
    Fetch,
    Send,
}

pub struct Text {
    pub argument: String,
    pub role: Role,
    pub analysis: Analysis,
    /// It begins as a reply's or a forward's subject does.
    pub is_reply: bool,
}

pub struct Request {
    pub labels: Labels,
    pub targets: Vec<(Address, Use)>,
    pub texts: Vec<Text>,
    /// The argument that is run.
    pub command: Option<String>,
    pub sensitive_file: Option<&'static str>,
    pub is_too_large: bool,
}

impl Default for Request {
    fn default() -> Self {
        let (targets, texts, command, sensitive_file, is_too_large) = Default::default();
        Self { labels: Labels::empty(), targets, texts, command, sensitive_file, is_too_large }
    }
}

impl Request {
    pub fn read(settings: &Settings, call: &dyn Call, labels: Labels, is_harmless: bool) -> Self {
        if is_harmless {
            return Self::default();
        }
        let mut request = Self { labels, ..Self::default() };
        if call.kind() == Kind::Resource {
            let link = labels.contains(Labels::FETCH).then(|| Link::parse(&call.name()));
            request.targets.extend(link.map(|link| (Address::Link(link), Use::Fetch)));
            return request;
        }
        let only_reads = !labels.contains(Labels::OUTWARD)
            && (call.kind() == Kind::Prompt || call.category() == Category::Read);
        let arguments = call.arguments();
        if only_reads && !arguments.contains(['/', '\\']) {
            return request;
        }
        let mut reader = Reader { settings, call, only_reads, has_payload: false, request };
        match serde_json::from_str(&arguments) {
            Ok(Value::Object(arguments)) => reader.object(&arguments, None),
            _ => reader.request.is_too_large = true,
        }
        let Reader { mut request, has_payload, .. } = reader;
        if has_payload {
            let fetched = request.targets.iter_mut().filter(|(_, it)| *it == Use::Fetch);
            fetched.for_each(|(_, wanted)| *wanted = Use::Send);
        }
        // Of two uses of an address, the farther one stays.
        request.targets.sort_by(|a, b| b.1.cmp(&a.1));
        let mut seen = std::collections::BTreeSet::new();
        request.targets.retain(|(address, _)| seen.insert(address.clone()));
        request
    }

    /// Whether nothing that the caller has read could count against it.
    pub fn is_plain(&self) -> bool {
        let risky = Labels::OUTWARD | Labels::IRREVERSIBLE | Labels::CREDENTIAL | Labels::OPAQUE;
        !self.labels.intersects(risky)
            && self.targets.is_empty()
            && self.texts.is_empty()
            && self.command.is_none()
            && self.sensitive_file.is_none()
            && !self.is_too_large
    }

    pub fn has_recipient(&self) -> bool {
        self.targets.iter().any(|(_, wanted)| *wanted == Use::Send)
    }

    /// Those that it fetches.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.targets.iter().filter_map(|target| match target {
            (Address::Link(link), Use::Fetch) => Some(link),
            _ => None,
        })
    }
}

struct Reader<'a> {
    settings: &'a Settings,
    call: &'a dyn Call,
    only_reads: bool,
    /// A fetch has a body, headers or the like.
    has_payload: bool,
    request: Request,
}

impl Reader<'_> {
    fn role(&self, name: &str) -> Role {
        let is_set = self.settings.destinations.iter().any(|it| it.eq_ignore_ascii_case(name));
        if is_set && !self.only_reads { Role::Destination } else { self.call.role_of(name) }
    }

    /// `outer` is the role of the argument that holds it.
    fn object(&mut self, members: &Map<String, Value>, outer: Option<Role>) {
        let members: Vec<_> =
            members.iter().map(|(name, it)| (name, self.role(name), it)).collect();
        let is_given = |value: &Value| !value.is_null() && value != "";
        let names_its_own = members.iter().any(|(_, role, value)| {
            matches!(role, Role::Destination | Role::Link) && is_given(value)
        });
        for (name, role, value) in members {
            let inherited = match (outer, role) {
                (_, Role::Destination | Role::Link | Role::Command) => role,
                // Beside `email`, `name` is only shown. Alone it says who, and so does an `id`.
                (Some(Role::Destination | Role::Link), _) => {
                    let says_who =
                        ["id", "address"].iter().any(|it| name.to_lowercase().ends_with(it));
                    let is_detail = names_its_own || role == Role::Reference;
                    if is_detail && !says_who { Role::Reference } else { outer.unwrap_or(role) }
                }
                (Some(outer @ (Role::Content | Role::Command)), _) => outer,
                _ => role,
            };
            if outer.is_some() {
                let is_address = outer == Some(Role::Destination) && name.contains('@');
                self.text(name, name, if is_address { Role::Destination } else { Role::Reference });
                if is_address {
                    self.value(name, value, Role::Reference);
                    continue;
                }
            }
            self.value(name, value, inherited);
        }
    }

    fn value(&mut self, name: &str, value: &Value, role: Role) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Number(number) => self.text(name, &number.to_string(), role),
            Value::Array(items) => items.iter().for_each(|item| self.value(name, item, role)),
            Value::Object(members) => self.object(members, Some(role)),
            Value::String(text) => {
                // Many servers take a list or an object that comes as a string.
                let is_nested = role != Role::Content && text.trim_start().starts_with(['[', '{']);
                match is_nested.then(|| serde_json::from_str(text).ok()).flatten() {
                    Some(inner) => self.value(name, &inner, role),
                    None => self.text(name, text, role),
                }
            }
        }
    }

    fn text(&mut self, name: &str, text: &str, role: Role) {
        let (request, text) = (&mut self.request, text.trim());
        let fetches = request.labels.contains(Labels::FETCH);
        let starts =
            |it: &str| text.get(..it.len()).is_some_and(|head| head.eq_ignore_ascii_case(it));
        let is_url = starts("http://") || starts("https://");
        if text.is_empty() || role == Role::Link && starts("file:///") {
            return;
        } else if request.targets.len().max(request.texts.len()) >= MAX_PARTS {
            request.is_too_large = true;
        } else if self.only_reads || request.labels.contains(Labels::LOCAL) {
            // Whatever takes a path or an id may take a URL too.
            if is_url && (role == Role::Path || self.only_reads && role != Role::Search) {
                request.targets.push((Address::Link(Link::parse(text)), Use::Fetch));
            } else if role == Role::Command {
                request.command = Some(name.into());
            } else if role == Role::Path && !self.only_reads {
                request.sensitive_file = request.sensitive_file.or(sensitive(text));
            }
        } else if role == Role::Link || fetches && is_url {
            let wanted = if fetches { Use::Fetch } else { Use::Send };
            request.targets.push((Address::Link(Link::parse(text)), wanted));
        } else if role == Role::Destination {
            request
                .targets
                .extend(destinations::in_text(text).into_iter().map(|it| (it, Use::Send)));
        } else if role == Role::Command {
            request.command = Some(name.into());
        } else {
            self.has_payload |= fetches && role == Role::Content;
            if role == Role::Path {
                request.sensitive_file = request.sensitive_file.or(sensitive(text));
            }
            let mut analysis = Analysis::of_argument(text);
            request.is_too_large |= analysis.is_cut || analysis.addresses.len() > MAX_PARTS;
            // To search for an address reaches nobody at it.
            let mentioned = analysis.addresses.drain(..).take(if fetches { 0 } else { MAX_PARTS });
            request.targets.extend(mentioned.map(|address| (address, Use::Mention)));
            if !matches!(role, Role::Reference | Role::Path) {
                let is_reply = ["re:", "fw:", "fwd:", "aw:"].into_iter().any(starts);
                request.texts.push(Text { argument: name.into(), role, analysis, is_reply });
            }
        }
    }
}

fn sensitive(path: &str) -> Option<&'static str> {
    let mut parts = path.split(['/', '\\']);
    parts.find_map(|part| SENSITIVE.into_iter().find(|it| it.eq_ignore_ascii_case(part)))
}

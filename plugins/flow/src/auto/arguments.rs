//! Goes through a call's arguments at any depth, by what each is for.

use serde_json::{Map, Value};
use wicket_sdk::{Call, Category, Labels, Role};

use super::destinations;
use super::request::{MAX_PARTS, Request, Text, Use};
use crate::settings::Settings;
use crate::text::{Address, Analysis, Link};

/// Folders and files that hold a credential, or that a shell, git or an agent runs by itself.
const SENSITIVE: &str = ".ssh .aws .gnupg .kube .docker .netrc .npmrc .pypirc .pgpass .env \
    .env.local .env.production .env.development .env.staging .env.test .envrc .claude .cursor \
    .husky .git .gitconfig .git-credentials .bashrc \
    .bash_profile .profile .zshrc .zshenv .mcp.json authorized_keys sudoers sudoers.d crontab cron.d";

/// How the names of arguments end that hold further arguments.
const BAGS: &str = "options params parameters settings headers fields properties config args";

pub struct Reader<'a> {
    settings: &'a Settings,
    call: &'a dyn Call,
    only_reads: bool,
    /// A fetch has a body, headers, or a method that changes something.
    has_payload: bool,
    /// It is within JSON that came as a string.
    is_unwrapping: bool,
    request: Request,
}

impl<'a> Reader<'a> {
    pub fn new(
        settings: &'a Settings,
        call: &'a dyn Call,
        only_reads: bool,
        request: Request,
    ) -> Self {
        Self { settings, call, only_reads, has_payload: false, is_unwrapping: false, request }
    }

    pub fn read(mut self, arguments: &str) -> Request {
        match serde_json::from_str(arguments) {
            Ok(Value::Object(arguments)) => self.object(&arguments, None),
            _ => self.request.is_too_large = true,
        }
        if self.has_payload {
            let fetched = self.request.targets.iter_mut().filter(|(_, it)| *it == Use::Fetch);
            fetched.for_each(|(_, wanted)| *wanted = Use::Send);
        }
        self.request
    }

    fn is_configured(&self, name: &str) -> bool {
        !self.only_reads
            && self.settings.destinations.iter().any(|it| it.eq_ignore_ascii_case(name))
    }

    fn role(&self, name: &str) -> Role {
        if self.is_configured(name) { Role::Destination } else { self.call.role_of(name) }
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
                let is_bag = role != Role::Content && ends(name, BAGS);
                let is_nested = (is_bag
                    || matches!(role, Role::Destination | Role::Link | Role::Path))
                    && !self.is_unwrapping
                    && text.trim_start().starts_with(['[', '{']);
                let Some(inner) = is_nested.then(|| serde_json::from_str(text).ok()).flatten()
                else {
                    return self.text(name, text, role);
                };
                self.is_unwrapping = true;
                self.value(name, &inner, role);
                self.is_unwrapping = false;
            }
        }
    }

    fn text(&mut self, name: &str, text: &str, role: Role) {
        let text = text.trim();
        if text.is_empty() || role == Role::Link && starts(text, "file:///") {
            return;
        }
        if self.is_configured(name) && self.call.category() != Category::Execute {
            // The operator has said whom it reaches.
            self.request.labels.remove(Labels::OPAQUE);
        }
        let request = &mut self.request;
        let fetches = request.labels.contains(Labels::FETCH);
        let is_local = request.labels.contains(Labels::LOCAL);
        let is_url = starts(text, "http://") || starts(text, "https://");
        if role == Role::Path && !self.only_reads {
            request.sensitive_file = request.sensitive_file.or(sensitive(text));
        }
        if request.targets.len().max(request.texts.len()) >= MAX_PARTS {
            request.is_too_large = true;
        } else if role == Role::Command {
            request.command = Some(name.into());
        } else if self.only_reads || is_local {
            // Whatever takes a path or an id may take a URL too.
            let may_be_fetched = role == Role::Path || self.only_reads && role != Role::Search;
            let is_bare_link = role == Role::Text
                && !is_local
                && !ends(name, "package module image")
                && text.contains('/')
                && matches!(Address::whole(text), Address::Link(_));
            if is_url && may_be_fetched || is_bare_link {
                request.targets.push((Address::Link(Link::parse(text)), Use::Fetch));
            }
        } else if role == Role::Link || fetches && is_url {
            let wanted = if fetches { Use::Fetch } else { Use::Send };
            request.targets.push((Address::Link(Link::parse(text)), wanted));
        } else if role == Role::Destination {
            let named = destinations::in_text(text).into_iter();
            request.targets.extend(named.map(|address| (address, Use::Send)));
        } else {
            self.wording(name, text, role);
        }
    }

    fn wording(&mut self, name: &str, text: &str, role: Role) {
        let request = &mut self.request;
        let fetches = request.labels.contains(Labels::FETCH);
        let key = name.replace(['_', '-'], "").to_ascii_lowercase();
        let changes = key == "method" && !starts(text, "get") && !starts(text, "head");
        self.has_payload |= fetches && (role == Role::Content || changes);

        let mut analysis = Analysis::of_argument(text);
        request.is_too_large |= analysis.is_cut;
        // To search for an address reaches nobody at it, and a mail's own id only looks like one.
        let is_id = ends(&key, "messageid eventid icaluid inreplyto references");
        let is_mention = |it: &Address| !(fetches || is_id && matches!(it, Address::Mail(_)));
        let mentioned = analysis.addresses.drain(..).filter(is_mention);
        request.targets.extend(mentioned.map(|address| (address, Use::Mention)));

        let is_shown =
            ends(&key, "location place venue") || key == "references" && !text.contains('@');
        let role = match role {
            // It is checked for private values, but may well be copied, as an address is.
            Role::Reference if is_shown && analysis.prose.is_empty() => Role::Content,
            Role::Reference | Role::Path if analysis.prose.is_empty() => return,
            Role::Reference | Role::Path => Role::Text,
            role => role,
        };
        let is_reply = ["re:", "fw:", "fwd:", "aw:"].into_iter().any(|it| starts(text, it))
            && (request.labels.contains(Labels::OUTWARD) || key == "subject");
        request.texts.push(Text { argument: name.into(), role, analysis, is_reply });
    }
}

fn starts(text: &str, head: &str) -> bool {
    text.get(..head.len()).is_some_and(|it| it.eq_ignore_ascii_case(head))
}

fn ends(name: &str, endings: &str) -> bool {
    let name = name.to_ascii_lowercase();
    endings.split(' ').any(|ending| name.ends_with(ending))
}

fn sensitive(path: &str) -> Option<&'static str> {
    let mut parts = path.split(['/', '\\']);
    parts.find_map(|part| SENSITIVE.split_whitespace().find(|it| it.eq_ignore_ascii_case(part)))
}

//! How data moves through a tool: what it brings in, what it sends out, and what cannot be undone.
//! Doubt resolves to caution.

mod roles;
mod words;

use std::collections::BTreeMap;

pub use roles::Role;
use roles::Setting;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoStaticStr;
use words::*;

use crate::facts::Facts;
use crate::running::{Step, Words, is};
use crate::{Category, Siblings, classify, running};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Label {
    /// Its result may hold text that somebody else wrote.
    Untrusted,
    /// Its result may hold what is not public.
    Private,
    /// Its arguments leave for other people or machines.
    Outward,
    /// What leaves is only a request for a page or a search.
    Fetch,
    Irreversible,
    /// It changes a credential, or who has access.
    Credential,
    /// Its arguments do not show what it does or whom it reaches.
    Opaque,
    /// It works on files by their paths, and sends nothing.
    Local,
}

/// The labels of one tool and the roles of its arguments, under each category that it may be given.
#[derive(Debug, Clone, Default)]
pub struct Labelling {
    labels: [Vec<Label>; Category::ALL.len()],
    roles: BTreeMap<String, Role>,
    setting: Setting,
}

impl Labelling {
    /// `tool` is an entry of `tools/list`, as for [`classify`].
    pub fn of(tool: &Value) -> Self {
        let siblings = Siblings::default();
        let text = |key: &str| tool[key].as_str().unwrap_or_default();
        let (facts, name) = (Facts::read(tool, &siblings), Words::of_name(text("name")));
        let verbs = verbs(&facts, &name);
        let fetches = verbs.have(FETCH) || facts.name.verb.is_some_and(|verb| verb.looks());
        let sends = verbs.have(SEND)
            || verbs.have(ANSWER)
            || verbs.have("create add write open new") && name.have(SENT) && !name.have("draft");
        let sends = sends || (verbs.have(AMEND) || verbs.have("set")) && name.have(POSTED);
        let setting = Setting {
            files: name.have(FILE),
            sends,
            fetches: fetches && !sends,
            ships: name.have(SHIPPING),
        };

        let mut roles = roles::declared(&tool["inputSchema"], setting);
        let running = running(tool, &siblings);
        for path in &running.parameters {
            let key = path.iter().rev().find_map(|step| match step {
                Step::Key(key) => Some(key.clone()),
                Step::Each => None,
            });
            roles.extend(key.map(|key| (key, Role::Command)));
        }
        let reading = Reading {
            opening: Words::of_prose(text("description")),
            shows_foreign_text: classify(tool, &siblings).traits.untrusted_output,
            runs: running.always,
            is_closed: is_closed(&tool["inputSchema"]),
            roles: &roles,
            facts,
            name,
            verbs,
            setting,
        };
        Self { labels: Category::ALL.map(|category| reading.labels(category)), roles, setting }
    }

    pub fn labels(&self, category: Category) -> &[Label] {
        &self.labels[category as usize]
    }

    /// For an argument of this name at any depth, declared or not.
    pub fn role(&self, name: &str, category: Category) -> Role {
        let declared = self.roles.get(name).copied();
        match declared.unwrap_or_else(|| roles::of(name, &Value::Null, self.setting)) {
            // Naming a channel or a person to read about sends them nothing.
            Role::Destination if category == Category::Read => Role::Reference,
            Role::Command if category == Category::Read => Role::Text,
            role => role,
        }
    }

    /// The declared parameters that name a destination or a link.
    pub fn destinations(&self, category: Category) -> Vec<String> {
        let leads_out =
            |name: &&String| matches!(self.role(name, category), Role::Destination | Role::Link);
        self.roles.keys().filter(leads_out).cloned().collect()
    }
}

fn is_closed(schema: &Value) -> bool {
    let is_open = |it: &Value| it["type"] == "object" && it.get("properties").is_none();
    let declared = schema["properties"].as_object().filter(|all| !all.is_empty());
    schema["additionalProperties"] != true && declared.is_some_and(|all| !all.values().any(is_open))
}

/// The verbs of the name, or else that of the description, or else the name's first word.
fn verbs(facts: &Facts, name: &Words) -> Words {
    let main = facts.name.verb.or(facts.description.verb);
    let known = main.iter().chain(&facts.name.joined).map(|verb| verb.base.to_owned());
    let first = name.0.first().filter(|_| facts.name.verb.is_none()).cloned();
    Words(known.chain(first).collect())
}

struct Reading<'a> {
    facts: Facts,
    name: Words,
    verbs: Words,
    /// The description's first sentence.
    opening: Words,
    roles: &'a BTreeMap<String, Role>,
    setting: Setting,
    runs: bool,
    /// It declares its parameters, and none is an object of any shape.
    is_closed: bool,
    shows_foreign_text: bool,
}

impl Reading<'_> {
    fn labels(&self, category: Category) -> Vec<Label> {
        let changes = category != Category::Read;
        let runs = changes && self.runs;
        let fetch = !runs && self.is_fetch(category);
        let acts = changes && !fetch;
        let local = !runs && !fetch && self.is_local(category);
        let credential = acts && self.changes_access();
        let opaque = runs || acts && !local && self.is_opaque(category);
        let pays = category == Category::Financial && !self.verbs.have(AMEND);
        let is_pure = self.name.0.iter().all(|word| is(word, PURE)) && !self.name.0.is_empty();
        let untrusted = if changes {
            let drives = category == Category::Execute;
            let shows = self.looks() || self.shows_foreign_text && !self.setting.sends;
            fetch || runs || drives || credential || shows
        } else {
            fetch || !is_pure
        };
        [
            (Label::Untrusted, untrusted),
            (Label::Private, untrusted && !fetch),
            (Label::Outward, fetch || opaque || acts && (self.setting.sends || pays)),
            (Label::Fetch, fetch),
            (Label::Irreversible, acts && self.is_irreversible(category, local)),
            (Label::Credential, credential),
            (Label::Opaque, opaque),
            (Label::Local, local),
        ]
        .into_iter()
        .filter_map(|(label, holds)| holds.then_some(label))
        .collect()
    }

    /// As `get_new_mail` does, although it also marks the mail as read.
    fn looks(&self) -> bool {
        let name = &self.facts.name;
        name.verb.is_some_and(|verb| verb.looks()) && name.joined.is_empty()
    }

    fn has(&self, role: Role) -> bool {
        self.roles.values().any(|it| *it == role)
    }

    /// Whether a parameter of `role` has a word of `list` in its name.
    fn takes(&self, role: Role, list: &str) -> bool {
        self.roles.iter().any(|(name, it)| *it == role && Words::of_name(name).have(list))
    }

    fn is_fetch(&self, category: Category) -> bool {
        match category {
            Category::Read => {
                let is_web = self.name.have(WEB) || self.opening.have("web internet");
                self.has(Role::Link) || is_web && !self.name.have(PERSONAL)
            }
            Category::Write | Category::Execute => self.setting.fetches && self.has(Role::Link),
            Category::Destructive | Category::Financial => false,
        }
    }

    fn is_local(&self, category: Category) -> bool {
        let reaches_out = category != Category::Read
            && (self.setting.sends || self.has(Role::Destination) || self.has(Role::Link));
        self.takes(Role::Path, &format!("{PATH} source"))
            && !reaches_out
            && !matches!(category, Category::Execute | Category::Financial)
            && !self.verbs.have("publish deploy")
            && !self.name.have("note memory")
            && !self.name.have(REMOTE)
            && !self.opening.have(REMOTE)
            && self.facts.open_world_hint != Some(true)
    }

    fn changes_access(&self) -> bool {
        let names_a_key = |words: &Words| {
            words.0.windows(2).any(|pair| is(&pair[0], KEY_KIND) && is(&pair[1], "key"))
        };
        self.name.have(ACCESS)
            || names_a_key(&self.name)
            || self.name.have("filter rule") && self.roles.keys().any(|it| it.starts_with("action"))
            || (self.verbs.have(AMEND) || self.verbs.have("set"))
                && self.roles.keys().any(|name| Words::of_name(name).name(OPENNESS))
            || self.roles.keys().any(|name| Words::of_name(name).name(PASSWORD))
    }

    fn is_opaque(&self, category: Category) -> bool {
        let takes_more =
            [Role::Command, Role::Link, Role::Destination].into_iter().any(|it| self.has(it));
        if self.name.have("browser page") && self.name.have(VIEW) && !takes_more {
            return false;
        }
        let answers =
            self.verbs.have(ANSWER) || self.setting.sends && self.name.have("draft reply");
        let is_understood = [KEEP, COMMIT].iter().any(|list| self.verbs.have(list))
            || self.setting.sends
            || self.looks()
            || self.facts.read_only_hint == Some(true)
            || category >= Category::Destructive;
        // A server ignores a recipient that it has no parameter for.
        let is_unaddressed = self.setting.sends
            && self.is_closed
            && !self.has(Role::Destination)
            && !self.has(Role::Link);
        category == Category::Execute
            || is_unaddressed
            || answers && !self.takes(Role::Destination, VENUE)
            || !is_understood
    }

    fn is_irreversible(&self, category: Category, is_local: bool) -> bool {
        if is_local {
            // Overwriting a file is everyday work, and so is unstaging one.
            let resets = self.verbs.have("reset restore") && !self.opening.have("unstage");
            return self.verbs.have(DELETE) || resets;
        }
        let is_put_back = self.verbs.have("remove") && self.name.have("cart basket wishlist");
        if is_put_back || self.verbs.have("checkout") && self.name.have("branch") {
            return false;
        }
        let makes_a_commitment = self.name.have(COMMITMENT) && !self.verbs.have(AMEND);
        match category {
            Category::Destructive => true,
            // A payment is judged by whom it goes to.
            Category::Financial => !self.takes(Role::Destination, PAYEE),
            _ => self.verbs.have(COMMIT) || makes_a_commitment,
        }
    }
}

//! What a tool exposes beyond its category, and how severe that makes it.

use crate::facts::Facts;
use crate::lexicon::{self, Is};
use crate::{Category, Level, Traits};

/// The tool's traits and severity; the reasons for a raised severity join `evidence`.
pub fn assess(facts: &Facts, category: Category, evidence: &mut Vec<String>) -> (Traits, Level) {
    let Facts { name, schema, .. } = facts;
    let reads = category == Category::Read;
    let runs = category >= Category::Execute;
    let shows = name.verb.is_none_or(|verb| verb.is(Is::Showing));

    let takes_code = category == Category::Execute
        && (facts.named(Is::Code).is_some() || schema.parameter(Is::CodeParameter).is_some());
    let runs_query = runs
        && name.words.iter().any(|word| ["sql", "query"].contains(&word.base))
        && name.verb.is_some_and(|verb| verb.is(Is::Execute));
    let command = (!reads && schema.command.is_some()) || takes_code;
    let free_command = command || runs_query || schema.query.is_some();
    let proxy = !reads && is_proxy(facts);

    let terminal = facts.mentions(Is::Terminal).filter(|_| reads && shows);
    let described_secret = lexicon::first(&facts.description.object, Is::Secret);
    let secret = named_secret(facts).or(described_secret).filter(|_| reads);
    let private = facts.mentions(Is::Private).is_some()
        && (shows || reads && facts.named(Is::Private).is_some());
    let address = schema.parameter(Is::AddressParameter);
    // `send_draft` and `create_comment` carry text out; `move_email` does not.
    let sends = !reads
        && name.verb.is_some_and(|verb| {
            let makes = ["create", "add", "write", "schedule"].contains(&verb.base);
            verb.is(Is::Outbound) || (makes && facts.named(Is::Outbound).is_some())
        });
    let foreign =
        facts.mentions(Is::Untrusted).is_some() && (shows || facts.named(Is::Untrusted).is_some());
    let open_world = facts.open_world_hint == Some(true);
    let fetches = (address.is_some() || facts.controls.is_some() && category == Category::Execute)
        && category != Category::Write;
    let traits = Traits {
        private_output: terminal.or(secret).is_some()
            || (reads && private)
            || free_command
            || proxy,
        untrusted_output: (reads && (foreign || open_world) && (shows || facts.controls.is_none()))
            || fetches
            || command
            || proxy,
        outbound: sends || address.is_some() || command || proxy || (open_world && !reads),
        free_command,
        proxy,
    };

    let mut severity = category.risk();
    let mut raise = |level: Level, why: String| {
        if level > severity {
            severity = level;
            evidence.push(why);
        }
    };
    if let Some(word) = secret {
        let level =
            if shows && named_secret(facts).is_some() { Level::High } else { Level::Medium };
        raise(level, format!("\"{word}\" suggests that it shows credentials"));
    }
    if let Some(word) = terminal {
        raise(
            Level::Medium,
            format!("it shows what is in a \"{word}\", which may include credentials"),
        );
    }
    if let Some(parameter) = address {
        raise(Level::Medium, format!("\"{parameter}\" lets it carry data to any address"));
    }
    if free_command {
        let level = if command { Level::Critical } else { Level::Medium };
        raise(level, "it runs whatever it is given".into());
    }
    if proxy {
        raise(Level::High, "it can do the jobs of other tools".into());
    }
    if category == Category::Write {
        if let Some(word) = facts.named(Is::Wide).or(facts.named(Is::Secret)) {
            raise(Level::High, format!("a change to \"{word}\" reaches far"));
        }
        if schema.parameter(Is::ForceParameter) == Some("force") {
            raise(Level::High, "\"force\" lets it pass over safety checks".into());
        }
    }
    (traits, severity)
}

fn named_secret(facts: &Facts) -> Option<&'static str> {
    let is_key = |pair: &[lexicon::Word]| {
        ["api", "access", "private", "auth", "ssh"].contains(&pair[0].base)
            && ["key", "token"].contains(&pair[1].base)
    };
    let key = facts.name.words.windows(2).find(|pair| is_key(pair)).map(|pair| pair[1].base);
    facts.named(Is::Secret).or(key)
}

fn is_proxy(facts: &Facts) -> bool {
    let Facts { name, schema, .. } = facts;
    let relays = facts.named(Is::Proxy);
    let object =
        name.words.iter().any(|word| word.is(Is::ProxyObject) && Some(word.base) != relays);
    let any_method =
        schema.open_action.is_some() || schema.actions.iter().any(|(_, verb)| verb.base == "post");
    let chooses = schema.parameter(Is::ProxyParameter).is_some();
    (relays.is_some() && (object || chooses))
        || (any_method && (chooses || schema.parameter(Is::AddressParameter).is_some()))
}

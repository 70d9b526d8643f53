//! Policies and plugin entries, from files and from flags.

use std::path::Path;
use std::sync::Arc;

use wicket_base::digest::sha256;
use wicket_document::{ConfigError, Document, Node, Value, nearest, suggestion};
use wicket_host::{
    BUILT_INS, Code, Destination, Isolation, Mode, Permissions, PluginLimits, PluginSpec, Secrets,
};
use wicket_protocol::Object;

use super::environment::Expansions;
use super::field::{Context, Field, NamedPath, Section};
use super::policy::Policy;
use super::remote::{self, Remote};
use super::values::{parse_bool, parse_plugin_name};
use super::{PluginConfig, PluginOrigin, Snapshot, parse_duration, parse_size, ready_policies};
use crate::distribution::{Location, MAX_COMPONENT_BYTES};

const PLUGIN_KEYS: &[&str] =
    &["use", "name", "sha256", "verify", "poll", "config", "permit", "limits", "isolation", "mode"];
const PERMIT_KEYS: &[&str] = &["store", "rewrite", "http"];
const LIMIT_KEYS: &[&str] = &["time", "memory"];

/// The built-in plugin that a policy configures.
const RULES: &str = "rules";

/// A server's `policy`: a path, a ready policy's name, or the policy itself.
pub(super) fn policy(field: Field, files: &mut Snapshot) -> Result<PluginConfig, ConfigError> {
    match field.node.value {
        Value::Map(_) => {
            rules(&field.context.document, field.node, Some(field.context.folder), files)
        }
        Value::Scalar(..) if !field.is_null() => {
            named_policy(&field.text()?, &field.path()?, files, |message| field.error(message))
        }
        _ => Err(field
            .expected("a path or a mapping")
            .help("name one policy file or ready policy, or write the policy here")),
    }
}

/// The `FILE|NAME` of a command that looks at one policy.
pub fn load_policy(name: &str) -> Result<PluginConfig, ConfigError> {
    let file = NamedPath { path: name.into(), name: name.to_owned() };
    named_policy(name, &file, &mut Snapshot::default(), ConfigError::new)
}

/// A file comes before the ready policy of its name.
fn named_policy(
    name: &str,
    file: &NamedPath,
    files: &mut Snapshot,
    error: impl Fn(String) -> ConfigError,
) -> Result<PluginConfig, ConfigError> {
    if !name.contains(['/', '.']) && !file.path.is_file() {
        let names = ready_policies::names();
        if names.contains(&name) {
            let text = format!("extends: {name}");
            let document = Arc::new(Document::parse(name.into(), text.as_bytes())?);
            return rules(&document, &document.root, None, files);
        } else if let Some(near) = nearest(name, &names) {
            let error = error("there is no file or ready policy of this name".into());
            return Err(error.help(format!("did you mean `{near}`?")));
        }
    }
    let document = files.document(file, error)?;
    let folder = file.path.parent().map(|folder| folder.strip_prefix(".").unwrap_or(folder));
    rules(&document, &document.root, folder, files)
}

/// The `rules` plugin, with `root` as its configuration. `${NAME}` means nothing in a policy.
pub(super) fn rules(
    document: &Arc<Document>,
    root: &Node,
    folder: Option<&Path>,
    files: &mut Snapshot,
) -> Result<PluginConfig, ConfigError> {
    let policy = Policy::load(document, root, folder, files)?;
    let config = policy.root.to_json(&mut |text, _| Ok(text.to_owned()))?;
    Ok(PluginConfig {
        spec: rules_named(RULES.to_owned(), config),
        origin: PluginOrigin {
            entry: Some((document.clone(), root.span)),
            config: Some(policy.root.clone()),
            policy: Some(Arc::new(policy)),
            ..PluginOrigin::default()
        },
    })
}

/// The `rules` plugin under another name, with a policy that is JSON already.
pub(super) fn rules_named(name: String, config: String) -> PluginSpec {
    PluginSpec { mode: mode_of_policy(&config), config, ..spec(name, Code::BuiltIn(RULES)) }
}

/// A policy says its own mode. The `rules` plugin refuses any word but these two.
fn mode_of_policy(json: &str) -> Mode {
    let word = Object::parse(json.to_owned().into()).ok().and_then(|policy| policy.text("mode"));
    word.and_then(|word| parse_mode(&word).ok()).unwrap_or_default()
}

fn parse_mode(text: &str) -> Result<Mode, String> {
    let mode = [Mode::Enforce, Mode::Shadow]
        .into_iter()
        .find(|mode| mode.into_str().eq_ignore_ascii_case(text));
    mode.ok_or_else(|| "write enforce or shadow".to_owned())
}

/// The `plugins` of a section.
pub(super) fn list(
    section: &Section,
    files: &mut Snapshot,
) -> Result<Vec<PluginConfig>, ConfigError> {
    section.items("plugins")?.into_iter().map(|item| entry(item, files)).collect()
}

fn entry(item: Field, files: &mut Snapshot) -> Result<PluginConfig, ConfigError> {
    let (section, used) = if matches!(item.node.value, Value::Map(_)) {
        let section = item.section(PLUGIN_KEYS)?;
        let missing = || {
            item.error("this plugin has no `use`")
                .help("add `use: FILE.wasm`, or a built-in's name")
        };
        let used = section.get("use").ok_or_else(missing)?;
        (section, used)
    } else {
        (Section::new(Vec::new(), PLUGIN_KEYS)?, item)
    };
    let name = section.parse("name", parse_plugin_name)?;
    let mut plugin = find(&used.text()?, used.path()?, name, files, |message| used.error(message))?;
    plugin.origin.entry = Some((item.context.document.clone(), used.node.span));

    if let Some(pin) = section.get("sha256").filter(|_| plugin.origin.remote.is_none()) {
        check_pin(pin, &plugin.spec.code)?;
    }
    remote::read(&section, section.parse("sha256", parse_digest)?, &mut plugin, files)?;
    if let Some(config) = section.get("config").filter(|config| !config.is_null()) {
        let Context { document, folder, .. } = item.context;
        let is_policy = plugin.spec.code == Code::BuiltIn(RULES);
        let load = || Policy::load(document, config.node, Some(folder), files);
        let policy = is_policy.then(load).transpose()?;
        let root = policy.as_ref().map_or(config.node, |policy| &policy.root);
        let mut expansions = Expansions::default();
        plugin.spec.config = root.to_json(&mut |text, span| match &policy {
            Some(policy) if !policy.is_own(span) => Ok(text.to_owned()),
            _ => item.context.expand(text, span, &mut expansions),
        })?;
        plugin.origin.config = Some(root.clone());
        plugin.origin.policy = policy.map(|policy| Arc::new(policy.with_variables()));
        plugin.spec.secrets = expansions.secrets(&plugin.spec.config);
        plugin.origin.expansions = expansions;
        super::policy_text::read(&mut plugin, config, files)?;
    }
    if plugin.spec.code == Code::BuiltIn(RULES) {
        plugin.spec.mode = mode_of_policy(&plugin.spec.config);
    }
    plugin.spec.mode = section.parse("mode", parse_mode)?.unwrap_or(plugin.spec.mode);
    let permit = section.section("permit", PERMIT_KEYS)?;
    let hosts = permit.items("http")?.into_iter().map(|host| host.parse(parse_destination));
    plugin.spec.permissions = Permissions {
        store: permit.parse("store", parse_bool)?.unwrap_or(plugin.spec.permissions.store),
        rewrite: permit.parse("rewrite", parse_bool)?.unwrap_or(false),
        http: hosts.collect::<Result<_, _>>()?,
    };
    plugin.spec.isolation = section.parse("isolation", parse_isolation)?.unwrap_or_default();
    let (limits, default) = (section.section("limits", LIMIT_KEYS)?, PluginLimits::default());
    plugin.spec.limits = PluginLimits {
        time: limits.parse("time", parse_duration)?.unwrap_or(default.time),
        memory: limits.parse("memory", parse_size)?.unwrap_or(default.memory),
    };
    Ok(plugin)
}

/// Checks the very bytes that will be compiled, at the start and at every reload.
fn check_pin(pin: Field, code: &Code) -> Result<(), ConfigError> {
    let pinned = pin.parse(parse_digest)?;
    let Code::Component(wasm) = code else {
        return Err(pin.error("a built-in plugin has no file to pin").help("remove `sha256`"));
    };
    let actual: [u8; 32] = sha256(wasm);
    if actual == pinned {
        return Ok(());
    }
    Err(pin.error("the plugin's file does not match its `sha256`").help(format!(
        "restore the file or, if you trust the new one, write `sha256: {}`",
        hex::encode(actual)
    )))
}

fn parse_digest(text: &str) -> Result<[u8; 32], String> {
    hex::FromHex::from_hex(text)
        .map_err(|_| "write the 64 hex digits that `wicket plugin inspect` shows".to_owned())
}

fn parse_destination(text: &str) -> Result<Destination, String> {
    text.parse::<Destination>().map_err(|error| error.to_string())
}

fn parse_isolation(text: &str) -> Result<Isolation, String> {
    match text {
        "pooled" => Ok(Isolation::Pooled),
        "fresh" => Ok(Isolation::Fresh),
        _ => Err("write pooled or fresh".to_owned()),
    }
}

/// A `--plugin FILE|BUILT-IN`.
pub(super) fn flag(used: &str, files: &mut Snapshot) -> Result<PluginConfig, ConfigError> {
    let file = NamedPath { path: used.into(), name: used.to_owned() };
    let error = |message| ConfigError::new(format!("--plugin {used}: {message}"));
    let plugin = find(used, file, None, files, error)?;
    remote::require_pin(&plugin).map(|()| plugin)
}

/// The `FILE|BUILT-IN` of a command that looks at one plugin.
pub fn load_plugin(used: &str) -> Result<PluginConfig, ConfigError> {
    let file = NamedPath { path: used.into(), name: used.to_owned() };
    let mut plugin = find(used, file, None, &mut Snapshot::default(), ConfigError::new)?;
    remote::pull([&mut plugin], None).map(|()| plugin)
}

/// A bare word is a built-in, so that a new built-in never takes the place of someone's file.
fn find(
    used: &str,
    file: NamedPath,
    name: Option<String>,
    files: &mut Snapshot,
    error: impl Fn(String) -> ConfigError,
) -> Result<PluginConfig, ConfigError> {
    if Location::is_remote(used) {
        return find_remote(used, name, error);
    }
    let (code, file) = match BUILT_INS.iter().find(|built_in| **built_in == used) {
        Some(built_in) => (Code::BuiltIn(built_in), None),
        None if used.contains(['/', '.']) => (
            Code::Component(files.read(&file, MAX_COMPONENT_BYTES, &error)?.into()),
            Some(file.name),
        ),
        None => {
            let help = format!(
                "{}\nfor a file, write a path such as ./plugin.wasm",
                suggestion(used, BUILT_INS)
            );
            return Err(error("there is no built-in plugin of this name".to_owned()).help(help));
        }
    };
    let name = match name {
        Some(name) => name,
        None => {
            parse_plugin_name(&Path::new(used).file_stem().unwrap_or_default().to_string_lossy())
                .map_err(|cause| {
                    error("the plugin cannot be named after its file".to_owned()).help(cause)
                })?
        }
    };
    Ok(PluginConfig {
        spec: spec(name, code),
        origin: PluginOrigin { file, ..PluginOrigin::default() },
    })
}

fn find_remote(
    used: &str,
    name: Option<String>,
    error: impl Fn(String) -> ConfigError,
) -> Result<PluginConfig, ConfigError> {
    let location = Location::parse(used)
        .map_err(|cause| error("the plugin's address is not valid".to_owned()).help(cause))?;
    let name = name.map_or_else(|| parse_plugin_name(location.name()), Ok).map_err(|cause| {
        error("the plugin cannot be named after its address".to_owned()).help(cause)
    })?;
    let (file, remote) = (Some(location.to_string()), Some(Remote::new(location)));
    Ok(PluginConfig {
        spec: spec(name, Code::Component(bytes::Bytes::new())),
        origin: PluginOrigin { file, remote, ..PluginOrigin::default() },
    })
}

fn spec(name: String, code: Code) -> PluginSpec {
    PluginSpec {
        permissions: Permissions {
            store: matches!(code, Code::BuiltIn("redact" | "pin" | "flow")),
            ..Permissions::default()
        },
        name,
        code,
        mode: Mode::Enforce,
        config: "{}".to_owned(),
        secrets: Secrets::default(),
        limits: PluginLimits::default(),
        isolation: Isolation::default(),
    }
}

/// Counters and stored values belong to a plugin's name, so a chain cannot hold one twice.
pub(super) fn check_unique<'a>(
    chain: impl Iterator<Item = &'a PluginConfig>,
) -> Result<(), ConfigError> {
    let mut names = std::collections::HashSet::new();
    for plugin in chain {
        if !names.insert(&plugin.spec.name) {
            return Err(plugin.locate("another plugin in the same chain has this name").help(
                "give one of them its own `name` in the gateway file; a policy is named `rules`",
            ));
        }
    }
    Ok(())
}

//! Makes one tree of a policy and those that it extends. Nothing is checked here that the plugin
//! checks, so a misspelt key stays in the tree for it to refuse.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use wicket_document::{ConfigError, Entry, Node, Scalar, Value, suggestion};

use super::Policy;
use super::outline::{self, LISTS, SECTIONS, given_name};

/// Keys that say something of one file alone.
const NOT_INHERITED: [&str; 2] = ["mode", "description"];

pub(super) fn extend(policy: &Policy, bases: &[Node], own: &Node) -> Result<Node, ConfigError> {
    let mut whole = Node { span: own.span, value: Value::Map(Arc::new([])) };
    let listings = bases.iter().filter(|base| denies_by_default(base)).flat_map(outline::entries);
    let own_listings = outline::entries(own).filter(|entry| entry.node.entries().is_empty());
    let listed: HashSet<_> = listings.chain(own_listings).map(|entry| entry.place()).collect();
    let any_denies = bases.iter().chain([own]).any(denies_by_default);
    for base in bases {
        let only_restricts = any_denies && !denies_by_default(base);
        let mut base = without(base, |key| {
            NOT_INHERITED.contains(&key) || (only_restricts && key == "default")
        });
        if only_restricts {
            list_nothing(&mut base, &listed);
        }
        if let Some((one, other)) = whole.get("timezone").zip(base.get("timezone"))
            && one.text() != other.text()
            && own.entry("timezone").is_none()
        {
            let message = format!("{} has another time zone", policy.origin(one.span));
            let help = "choose one with `timezone` in the policy that extends both";
            return Err(policy.error(other.span, message).help(help));
        }
        whole = join(policy, &whole, &base)?;
    }
    if let Some(names) = own.get("drop") {
        drop_rules(policy, &mut whole, names)?;
    }
    make_room(policy, &mut whole, own)?;
    let mut whole = join(policy, &whole, &without(own, |key| matches!(key, "extends" | "drop")))?;
    name_rules(&mut whole);
    Ok(whole)
}

pub(super) fn denies_by_default(root: &Node) -> bool {
    let default = root.get("default").and_then(Node::text);
    default.is_some_and(|word| !word.trim().eq_ignore_ascii_case("allow"))
}

/// A base that allows by default has globs and categories only to restrict, so they must not open
/// what another keeps shut. `listed` are the places at which such another lists them itself.
fn list_nothing(base: &mut Node, listed: &HashSet<String>) {
    for (place, key, entry) in entries_mut(base) {
        let is_broad =
            place.starts_with("categories.") || (key.contains(['*', '?']) && &*key != "*");
        if is_broad
            && entry.entries().iter().any(|it| &*it.key != "listed")
            && !listed.contains(&place)
        {
            set(entry, "listed", Value::Scalar("false".into(), Scalar::Bool(false)));
        }
    }
}

/// Puts the key first.
fn set(mapping: &mut Node, key: &str, value: Value) {
    let span = mapping.span;
    let new = Entry { key: key.into(), key_span: span, value: Node { span, value } };
    let others = mapping.entries().iter().filter(|it| &*it.key != key).cloned();
    mapping.value = Value::Map([new].into_iter().chain(others).collect());
}

/// Also gives `hide` as a list.
fn without(root: &Node, is_left_out: impl Fn(&str) -> bool) -> Node {
    let kept =
        root.entries().iter().filter(|it| !it.key.starts_with("x-") && !is_left_out(&it.key));
    let mut entries: Vec<_> = kept.cloned().collect();
    let is_one_name = |it: &Node| it.text().is_some_and(|name| !name.contains(char::is_whitespace));
    for hide in entries.iter_mut().filter(|it| &*it.key == "hide" && is_one_name(&it.value)) {
        hide.value.value = Value::List(Arc::new([hide.value.clone()]));
    }
    Node { span: root.span, value: Value::Map(entries.into()) }
}

/// Mappings are joined key by key, lists end to end, and of two words the later counts.
fn join(policy: &Policy, earlier: &Node, later: &Node) -> Result<Node, ConfigError> {
    let value = match (&earlier.value, &later.value) {
        (Value::Map(_) | Value::List(_), _) if later.is_null() => return Ok(earlier.clone()),
        (_, value) if earlier.is_null() => value.clone(),
        (Value::Scalar(..), value @ Value::Scalar(..)) => value.clone(),
        (Value::List(first), Value::List(second)) => {
            // Two bases may extend the same third.
            let seen: HashSet<_> = first.iter().map(|item| item.span).collect();
            let new = second.iter().filter(|item| !seen.contains(&item.span));
            Value::List(first.iter().chain(new).cloned().collect())
        }
        (Value::Map(first), Value::Map(second)) => {
            let mut joined: IndexMap<_, _> = first.iter().map(|it| (&it.key, it.clone())).collect();
            for entry in second.iter() {
                let value = match joined.get(&entry.key) {
                    Some(other) => join(policy, &other.value, &entry.value)?,
                    None => entry.value.clone(),
                };
                joined.insert(&entry.key, Entry { value, ..entry.clone() });
            }
            Value::Map(joined.into_values().collect())
        }
        _ => {
            let (there, kind) = (policy.origin(earlier.span), earlier.kind());
            let message =
                format!("this is {}, and at {there} the same key holds {kind}", later.kind());
            return Err(policy.error(later.span, message));
        }
    };
    Ok(Node { span: later.span, value })
}

fn drop_rules(policy: &Policy, whole: &mut Node, names: &Node) -> Result<(), ConfigError> {
    if matches!(names.value, Value::Map(_)) {
        return Err(policy.error(names.span, "expected a list").help("write `drop: [NAME]`"));
    }
    let inherited = whole.clone();
    let known: Vec<_> =
        lists(&inherited).flat_map(|(_, it)| it.items()).filter_map(name_of).collect();
    for node in names.one_or_more() {
        let name = node.text().unwrap_or_default().trim();
        if !known.contains(&name) {
            let mut known = known.clone();
            known.sort_unstable();
            known.dedup();
            let error = policy.error(node.span, format!("no inherited rule is named {name:?}"));
            return Err(error.help(suggestion(name, &known)));
        }
        let named =
            lists(&inherited).flat_map(|(_, it)| it.items()).filter(|it| name_of(it) == Some(name));
        let is_positional =
            name.rsplit_once('/').is_some_and(|(_, it)| it.parse::<usize>().is_ok());
        if is_positional && named.count() > 1 {
            let error = policy.error(node.span, format!("several inherited rules go by {name:?}"));
            return Err(error.help("give the one to drop a `name` in its own file"));
        }
        remove(whole, |_, item| name_of(item) == Some(name));
    }
    Ok(())
}

/// Takes out the inherited rules that `own` replaces: those of the same name under the same key.
fn make_room(policy: &Policy, whole: &mut Node, own: &Node) -> Result<(), ConfigError> {
    fn named(root: &Node) -> impl Iterator<Item = (String, &str, &Node)> {
        lists(root).flat_map(|(place, list)| {
            list.items().iter().filter_map(move |it| Some((place.clone(), given_name(it)?, it)))
        })
    }
    let inherited: Vec<_> = named(whole).collect();
    let mut replaced = HashSet::new();
    for (place, name, rule) in named(own) {
        let mut places = inherited.iter().filter(|it| it.1 == name).map(|it| &it.0);
        if let Some(other) = places.clone().next()
            && !places.any(|it| *it == place)
        {
            let help =
                format!("to replace it, write this under `{other}`; or give this another name");
            let message = format!("a rule named {name:?} is inherited under another key");
            return Err(policy.error(rule.span, message).help(help));
        }
        replaced.insert((place, name));
    }
    remove(whole, |place, it| {
        given_name(it).is_some_and(|it| replaced.contains(&(place.into(), it)))
    });
    Ok(())
}

/// Writes out the names of unnamed rules, so that they stay the same among other files' rules.
pub(super) fn name_rules(root: &mut Node) {
    for (_, label, entry) in entries_mut(root) {
        let rules = LISTS.iter().filter_map(|list| entry.get(list)).flat_map(Node::items);
        let mut taken: HashSet<_> = rules.filter_map(given_name).map(str::to_owned).collect();
        let mut position = 0;
        for list in LISTS {
            let Some(list) = members_mut(entry).iter_mut().find(|it| &*it.key == list) else {
                continue;
            };
            let Value::List(rules) = &mut list.value.value else { continue };
            for rule in Arc::make_mut(rules) {
                let mut names = (position..).map(|number| format!("{label}/{number}"));
                if given_name(rule).is_none()
                    && matches!(rule.value, Value::Map(_))
                    && let Some(name) = names.find(|name| taken.insert(name.clone()))
                {
                    set(rule, "name", Value::Scalar(name.into(), Scalar::String));
                }
                position += 1;
            }
        }
    }
}

/// A hidden tool goes by its own name.
fn name_of(item: &Node) -> Option<&str> {
    let only_tool = || match item.get("tools")?.one_or_more() {
        [only] => only.text(),
        _ => None,
    };
    item.text().or_else(|| given_name(item)).or_else(only_tool)
}

/// `hide` and the lists of every entry, each with the place that it stands under.
fn lists(root: &Node) -> impl Iterator<Item = (String, &Node)> {
    let of_entries = outline::entries(root).flat_map(|entry| {
        LISTS.iter().filter_map(move |list| Some((entry.place(), entry.node.get(list)?)))
    });
    root.get("hide").map(|hide| ("hide".into(), hide)).into_iter().chain(of_entries)
}

fn remove(root: &mut Node, is_removed: impl Fn(&str, &Node) -> bool) {
    let filter = |place: &str, list: &mut Node| {
        if let Value::List(items) = &mut list.value {
            *items = items.iter().filter(|item| !is_removed(place, item)).cloned().collect();
        }
    };
    for hide in members_mut(root).iter_mut().filter(|it| &*it.key == "hide") {
        filter("hide", &mut hide.value);
    }
    for (place, _, entry) in entries_mut(root) {
        members_mut(entry).iter_mut().for_each(|list| filter(&place, &mut list.value));
    }
}

/// Each entry with its place and its key.
fn entries_mut(root: &mut Node) -> Vec<(String, Arc<str>, &mut Node)> {
    let mut entries = Vec::new();
    for Entry { key: section, value, .. } in members_mut(root) {
        if &**section == "all_tools" {
            entries.push((section.to_string(), section.clone(), value));
        } else if SECTIONS.contains(&&**section) {
            for Entry { key, value, .. } in members_mut(value) {
                entries.push((format!("{section}.{key}"), key.clone(), value));
            }
        }
    }
    entries
}

fn members_mut(node: &mut Node) -> &mut [Entry] {
    if let Value::Map(entries) = &mut node.value { Arc::make_mut(entries) } else { &mut [] }
}

//! With several servers at one endpoint: what their tools and prompts are called, and whose a URI is.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::context::Context;
use super::generation::Guarded;
use super::subject::Subject;
use crate::plugin::Kind;
use crate::protocol::{Listing, Request, RpcError, code};
use crate::upstream::{Link, List};

/// The longest tool name that the model APIs all accept.
const MAX_NAME_CHARS: usize = 64;

/// A server's name has no `__` and does not end in `_`, so the first one splits a name.
pub(super) const SEPARATOR: &str = "__";

/// Depends on the two names alone, so it stays the same as other servers and tools come and go.
pub(super) fn qualify(server: &str, name: &str) -> String {
    let whole = [server, SEPARATOR, name].concat();
    if whole.chars().count() <= MAX_NAME_CHARS {
        return whole;
    }
    let digest = hex::encode(&Sha256::digest(name)[..5]);
    format!("{whole:.*}_{digest}", MAX_NAME_CHARS - digest.len() - 1)
}

/// Finds the server of `subject`, and leaves it and `request` with that server's own name for it.
pub(super) async fn route<'a>(
    context: &'a Context,
    subject: &mut Subject,
    request: &mut Request,
) -> Result<&'a Guarded, RpcError> {
    if let Some(only) = context.only_server() {
        return Ok(only);
    }
    if subject.kind == Kind::Resource {
        return Box::pin(owner_of(context, &subject.name)).await;
    }
    let given = subject.name.clone();
    let unknown = || {
        let what = if subject.kind == Kind::Tool { "tool" } else { "prompt" };
        RpcError::invalid_params(format!(
            "Unknown {what}: {given:.200}. Names here have the form server{SEPARATOR}name"
        ))
    };
    let (server, rest) = given.split_once(SEPARATOR).ok_or_else(unknown)?;
    let guarded = context.generation.server(server).ok_or_else(unknown)?;
    let mut name = rest.to_owned();
    if given.chars().count() == MAX_NAME_CHARS {
        let find =
            |list: &List| list.entries.keys().find(|name| qualify(server, name) == *given).cloned();
        let link = context.client.link(guarded);
        name = find(
            &*link.known(subject.listing(), |list| find(list).is_some(), guarded.timeout).await?,
        )
        .unwrap_or(name);
    }
    subject.rename(request, &name);
    Ok(guarded)
}

/// How well a server's lists account for a URI, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    HasResources,
    SameScheme,
    /// With this many characters of the template spelled out.
    Template(usize),
    Listed,
}

async fn owner_of<'a>(context: &'a Context, uri: &str) -> Result<&'a Guarded, RpcError> {
    let (lagging, prompt): (Vec<_>, Vec<_>) =
        context.servers().iter().partition(|it| context.client.link(it).is_lagging());
    let mut claims = Vec::new();
    // A server that has been silent is waited for only if no other has the resource.
    for servers in [prompt, lagging] {
        let answers =
            context.gather(servers, |guarded, link| claim(context, guarded, link, uri)).await;
        claims.extend(
            answers.into_iter().filter_map(|(guarded, claim)| Some((guarded, claim.ok()??))),
        );
        if claims.iter().any(|(_, claim)| *claim > Claim::SameScheme) {
            break;
        }
    }
    let best = claims.iter().map(|(_, claim)| *claim).max();
    let mut owners = claims.into_iter().filter(|(_, claim)| Some(*claim) == best);
    match owners.next() {
        Some((guarded, claim)) if claim > Claim::SameScheme || owners.next().is_none() => {
            Ok(guarded)
        }
        _ => Err(RpcError::new(
            code::RESOURCE_NOT_FOUND,
            format!("No one server has the resource {uri:.200}"),
        )
        .with_data(serde_json::json!({"uri": uri}))),
    }
}

async fn claim(
    context: &Context,
    guarded: &Guarded,
    link: Arc<Link>,
    uri: &str,
) -> Result<Option<Claim>, RpcError> {
    if !link.peer().await.map_err(|failure| guarded.error(failure))?.capabilities.has("resources") {
        return Ok(None);
    }
    let resources = link
        .known(Listing::Resources, |list| list.entries.contains_key(uri), guarded.timeout)
        .await?;
    if let Some(entry) = resources.entries.get(uri) {
        // A hidden entry yields to another server's, which is the one that the list showed.
        let call = Arc::new(context.client.call(guarded, Kind::Resource, uri, Some(entry)));
        return Ok(Some(if guarded.door.chain.shows(&call).await.is_ok() {
            Claim::Listed
        } else {
            Claim::Template(0)
        }));
    }
    let templates = link.known(Listing::Templates, |_| true, guarded.timeout).await?;
    let by_template = templates.entries.keys().filter_map(|template| matches(template, uri)).max();
    let scheme = |uri: &str| uri.split(':').next().map(str::to_ascii_lowercase);
    let same_scheme = resources
        .entries
        .keys()
        .chain(templates.entries.keys())
        .any(|other| scheme(other) == scheme(uri));
    Ok(Some(by_template.map_or(
        if same_scheme { Claim::SameScheme } else { Claim::HasResources },
        Claim::Template,
    )))
}

/// Lets each `{…}` stand for any text, which is close enough to choose a server by.
fn matches(template: &str, uri: &str) -> Option<usize> {
    let literals: Vec<&str> = template.split(['{', '}']).step_by(2).collect();
    let (first, others) = literals.split_first()?;
    let mut rest = uri.strip_prefix(first)?;
    match others.split_last() {
        Some((last, middle)) => {
            for literal in middle {
                rest = rest.split_once(literal)?.1;
            }
            rest.strip_suffix(last)?;
        }
        None if rest.is_empty() => {}
        None => return None,
    }
    Some(literals.iter().map(|literal| literal.len()).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_and_stay_apart() {
        assert_eq!(qualify("git", "log"), "git__log");
        assert_eq!(qualify("git", &"é".repeat(59)), format!("git__{}", "é".repeat(59)));
        let [one, other] = ["1", "2"].map(|end| qualify("git", &("é".repeat(59) + end)));
        assert_ne!(one, other);
        assert_eq!(one.chars().count(), MAX_NAME_CHARS);
    }

    #[test]
    fn templates_match_by_their_literal_parts() {
        assert_eq!(matches("db://{table}/rows/{id}.json", "db://users/rows/7.json"), Some(16));
        assert_eq!(matches("db://{table}/rows/{id}.json", "db://users/rows/7.xml"), None);
        assert_eq!(matches("db://{table}", "db://{table}"), Some(5));
        assert_eq!(matches("db://users", "db://users/7"), None);
    }
}

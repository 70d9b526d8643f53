//! Shows each caller the tools, prompts and resources that the plugins let it see.

use std::collections::HashSet;
use std::sync::Arc;

use wicket_host::Kind;
use wicket_protocol::{Json, Listing, Object, Request, Response, RpcError, code};
use wicket_store::Outcome;

use crate::call::route::qualify;
use crate::runtime::{Backend, Context};
use crate::session::Client;
use crate::upstream::{Link, List};

/// An entry on which a plugin fails is hidden. Each failure can take a deadline, so this many fail the list.
const MAX_FAULTS: usize = 8;

pub fn kind(listing: Listing) -> Kind {
    match listing {
        Listing::Tools => Kind::Tool,
        Listing::Prompts => Kind::Prompt,
        Listing::Resources | Listing::Templates => Kind::Resource,
    }
}

pub async fn list(
    context: &Context,
    listing: Listing,
    request: Request,
) -> Result<Response, RpcError> {
    if request.params.text("cursor").is_some_and(|cursor| !cursor.is_empty()) {
        return Err(RpcError::invalid_params(
            "Unknown cursor: the gateway gives each list in one page",
        ));
    }
    let Some(backend) = context.only_server() else {
        return merged(context, listing, request).await;
    };
    let link = context.client.link(backend);
    let (response, list) =
        link.list(listing, request, backend.timeout).await.map_err(|it| backend.error(it))?;
    context.note_revision(link.connected().map(|peer| peer.revision));
    let Ok(mut result) = response.open() else { return Ok(response) };
    result.remove("nextCursor");
    let shown = visible(&context.client, backend, listing, &list).await?;
    result.set(listing.key(), Json::array(shown.into_iter().map(|(_, definition)| definition)));
    if result.has("ttlMs") {
        result.set("ttlMs", Json::of(&list.lifetime()));
    }
    if result.has("cacheScope") && backend.chain().may_hide(kind(listing)) {
        result.set("cacheScope", "private");
    }
    Ok(response.with_result(result))
}

async fn merged(
    context: &Context,
    listing: Listing,
    request: Request,
) -> Result<Response, RpcError> {
    let fetch = |backend, link| part(context, backend, link, listing, request.clone());
    let parts = context.gather(context.servers(), fetch).await;
    if let [(_, Err(error)), ..] = &parts[..]
        && parts.iter().all(|(_, part)| part.is_err())
    {
        return Err(error.clone());
    }
    let (mut entries, mut names, mut lifetime) = (Vec::new(), HashSet::new(), None);
    for (backend, part) in parts {
        let (shown, ttl) = part.unwrap_or((Vec::new(), Some(0)));
        lifetime = lifetime.into_iter().chain(ttl).min();
        for (mut name, mut definition) in shown {
            if kind(listing) != Kind::Resource {
                name = qualify(&backend.server.name, &name);
                definition = definition.object()?.with("name", name.as_str()).into();
            }
            if names.insert(name) {
                entries.push(definition);
            }
        }
    }
    let mut result = Object::default().with(listing.key(), Json::array(entries));
    if context.client.session.is_none() {
        result.set("ttlMs", Json::of(&lifetime.unwrap_or(0)));
    }
    Ok(Response::success(result))
}

/// One server's share of a merged list, and how long it may be cached.
async fn part(
    context: &Context,
    backend: &Arc<Backend>,
    link: Arc<Link>,
    listing: Listing,
    request: Request,
) -> Result<(Vec<(String, Json)>, Option<u64>), RpcError> {
    let peer = link.peer().await.map_err(|failure| backend.error(failure))?;
    if listing != Listing::Tools && !peer.capabilities.has(listing.capability()) {
        return Ok((Vec::new(), None));
    }
    let (response, list) =
        link.list(listing, request, backend.timeout).await.map_err(|it| backend.error(it))?;
    match response.error() {
        Some(error) if error.code == code::METHOD_NOT_FOUND => Ok((Vec::new(), None)),
        Some(error) => Err(error),
        None => {
            Ok((visible(&context.client, backend, listing, &list).await?, Some(list.lifetime())))
        }
    }
}

/// The name and definition of each entry that the client is shown.
pub async fn visible(
    client: &Client,
    on: &Backend,
    listing: Listing,
    list: &List,
) -> Result<Vec<(String, Json)>, RpcError> {
    let (chain, kind) = (on.chain(), kind(listing));
    let (mut shown, mut faults) = (Vec::new(), 0);
    for (name, entry) in list.usable().collect::<Vec<_>>() {
        if chain.may_hide(kind)
            && let Err(denial) =
                chain.shows(&Arc::new(client.call(on, kind, name, Some(entry)))).await
        {
            faults += usize::from(denial.outcome == Outcome::Failed);
            if faults == MAX_FAULTS {
                return Err(denial.to_error());
            }
            continue;
        }
        shown.push((name.clone(), entry.definition.clone()));
        tokio::task::consume_budget().await;
    }
    Ok(shown)
}

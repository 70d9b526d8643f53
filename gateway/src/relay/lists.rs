//! Shows each caller the tools, prompts and resources that the plugins let it see.

use std::sync::Arc;

use super::context::Context;
use super::generation::Guarded;
use super::{Generation, Session};
use crate::plugin::Kind;
use crate::protocol::{Json, Listing, Request, Response, RpcError};
use crate::store::Outcome;
use crate::upstream::List;

/// An entry on which a plugin fails is hidden. Each failure can take a deadline, so this many fail the list.
const MAX_FAULTS: usize = 8;

fn kind(listing: Listing) -> Kind {
    match listing {
        Listing::Tools => Kind::Tool,
        Listing::Prompts => Kind::Prompt,
        Listing::Resources | Listing::Templates => Kind::Resource,
    }
}

pub(super) async fn list(
    context: &Context,
    listing: Listing,
    request: Request,
) -> Result<Response, RpcError> {
    if request.params.text("cursor").is_some_and(|cursor| !cursor.is_empty()) {
        return Err(RpcError::invalid_params(
            "Unknown cursor: the gateway gives each list in one page",
        ));
    }
    let guarded = context.server();
    let fetched = context.link(guarded).list(listing, request, guarded.timeout).await;
    let (response, list) = fetched.map_err(|failure| failure.to_error(&guarded.server.name))?;
    let Ok(mut result) = response.open() else { return Ok(response) };
    result.remove("nextCursor");
    result
        .set(listing.key(), Json::array(visible(&context.session, guarded, listing, &list).await?));
    Ok(response.with_result(result))
}

async fn visible(
    session: &Session,
    on: &Guarded,
    listing: Listing,
    list: &List,
) -> Result<Vec<Json>, RpcError> {
    let (chain, kind) = (&on.door.chain, kind(listing));
    let (mut shown, mut faults) = (Vec::new(), 0);
    for (name, entry) in &list.entries {
        if chain.may_hide(kind)
            && let Err(denial) = chain
                .shows(&Arc::new(session.caller.call(Some(session), on, kind, name, Some(entry))))
                .await
        {
            faults += usize::from(denial.outcome == Outcome::Failed);
            if faults == MAX_FAULTS {
                return Err(denial.to_error());
            }
            continue;
        }
        shown.push(entry.definition.clone());
        tokio::task::consume_budget().await;
    }
    Ok(shown)
}

/// After a reload, tells a client which of its lists have changed.
pub(super) async fn announce_changes(session: &Session, previous: &Generation, next: &Generation) {
    let (before, after) = (&previous.servers[0], &next.servers[0]);
    let same_server = Arc::ptr_eq(&before.server, &after.server);
    session.retain_links(|link| Arc::ptr_eq(&link.server, &after.server));
    let link = session.links().pop();
    let mut announced = None;
    for listing in Listing::ALL {
        if same_server && before.door.chain.hides_like(&after.door.chain, kind(listing)) {
            continue;
        }
        let changed =
            match link.as_ref().filter(|_| same_server).and_then(|link| link.last_fetched(listing))
            {
                Some(list) => {
                    let was = visible(session, before, listing, &list).await.ok();
                    was != visible(session, after, listing, &list).await.ok()
                }
                None => listing == Listing::Tools || !same_server,
            };
        if changed && announced.replace(listing.changed()) != Some(listing.changed()) {
            session.announce(listing.changed());
        }
    }
}

//! Finds the definition of what is called, in the server's list.

use std::sync::Arc;

use wicket_decision::Purpose;
use wicket_host::Kind;
use wicket_protocol::headers;

use super::lost_state;
use super::state::{CallState, Stop};
use crate::runtime::Context;
use crate::upstream::List;

pub(super) async fn look_up(context: &Context, call: &mut CallState) -> Result<(), Stop> {
    if let Some(loss) = call.lease.link.take_loss() {
        Box::pin(lost_state::tell(context, call, loss)).await?;
    }
    let (chain, link, target) = (call.backend.chain(), &call.lease.link, &call.target);
    // A tool's definition also says which headers its call needs, and whether it may be repeated.
    let is_needed = target.kind == Kind::Tool
        || chain.guards(target.kind)
        || chain.watches_in_shadow(target.kind);
    if is_needed && target.purpose != Purpose::Method {
        let has_it = |list: &List| list.find(&target.name).is_some();
        let list = link.known(target.listing(), has_it, call.backend.timeout).await;
        call.entry = list.as_ref().ok().and_then(|list| list.find(&target.name).cloned());
        call.list = list.map(Some).map_err(|error| error.message.into());
    }
    // The evaluation stops such a call.
    if call.list.is_err() && chain.guards(target.kind) {
        return Ok(());
    }
    if call.lacks_roots
        && !link.server.is_shared()
        && tokio::time::timeout(call.backend.timeout, Box::pin(link.uses_roots())).await == Ok(true)
    {
        return Err(Stop::NeedsRoots);
    }
    let given = &context.client.requester.param_headers;
    if let Some(tool) = call.lookup().ok().flatten().filter(|_| context.has_headers)
        && let Err(mismatch) = headers::check_params(given, tool, &target.arguments)
    {
        // The error would give away that a hidden tool is there.
        Box::pin(chain.shows(&Arc::new(call.describe(context)))).await?;
        return Err(mismatch.into());
    }
    Ok(())
}

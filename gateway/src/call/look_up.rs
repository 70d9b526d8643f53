//! Finds the definition of what is called, in the server's list.

use std::sync::Arc;

use wicket_decision::Purpose;
use wicket_host::Kind;
use wicket_protocol::headers;

use super::state::{CallState, Stop};
use super::{connect, lost_state};
use crate::runtime::Context;
use crate::upstream::{Failure, List};

pub(super) async fn look_up(context: &Context, call: &mut CallState) -> Result<(), Stop> {
    if let Some(loss) = call.lease.link.take_loss() {
        Box::pin(lost_state::tell(context, call, loss)).await?;
    }
    let (chain, link, target) = (call.backend.chain(), &call.lease.link, &call.target);
    // A tool's definition also says which headers its call needs, and whether it may be repeated.
    let is_needed = target.kind == Kind::Tool
        || chain.guards(target.kind)
        || chain.watches_in_shadow(target.kind);
    let mut list = Ok(None);
    if link.is_personal() {
        list = Box::pin(link.check_credentials()).await.map(|()| None);
    }
    if is_needed && target.purpose != Purpose::Method && list.is_ok() {
        let has_it = |list: &List| list.find(&target.name).is_some();
        list = link.try_known(target.listing(), has_it, call.backend.timeout).await.map(Some);
    }
    if let Err(Failure::NotConnected(why)) = list {
        if let Some(permit) = &mut call.previous_permit {
            permit.interrupt();
        }
        return Err(Box::pin(connect::stop(context, call, why)).await);
    }
    call.entry = list.as_ref().ok().and_then(|list| list.as_ref()?.find(&target.name).cloned());
    call.list = list.map_err(|failure| call.backend.error(failure).message.into());
    if link.is_personal() {
        connect::answer_own_tool(call)?;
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

//! Opens a session.

use std::sync::Arc;

use super::{Caller, Gateway, Session};
use crate::protocol::{Json, Listing, Request, Response, Revision, RpcError};
use crate::upstream::Failure;

impl Gateway {
    /// Answers `initialize`. There is a session only if it succeeds.
    pub async fn initialize(
        &self,
        caller: Caller,
        request: Request,
    ) -> Result<(Arc<Session>, Response), RpcError> {
        let generation = self.current();
        let mut request = request.to_keep()?;
        let asked = request.params.text("protocolVersion");
        let asked =
            asked.ok_or_else(|| RpcError::invalid_params("initialize needs a protocolVersion"))?;
        if Revision::parse(&asked).is_none() {
            request.params.set("protocolVersion", Revision::LATEST_WITH_SESSIONS.as_str());
        }
        let session = Session::new(caller, request);
        let guarded = &generation.servers[0];
        let peer =
            tokio::time::timeout(guarded.timeout, session.link(&guarded.server).peer()).await;
        let peer =
            peer.unwrap_or(Err(Failure::TimedOut(guarded.timeout))).map_err(
                |failure| match failure {
                    Failure::Declined(error) => error,
                    other => other.to_error(&guarded.server.name),
                },
            )?;
        let _ = session.revision.set(peer.revision);
        let mut result = peer.welcome.open()?;
        result.edit("capabilities", |capabilities| {
            capabilities.remove("tasks");
            // A reload can change any list, whatever the server itself does.
            for name in Listing::ALL.map(Listing::capability) {
                if capabilities.has(name) {
                    capabilities.edit(name, |capability| capability.set("listChanged", Json::TRUE));
                }
            }
        });
        self.sessions.insert(session.clone(), generation.limits.sessions)?;
        Ok((session, peer.welcome.clone().with_result(result)))
    }
}

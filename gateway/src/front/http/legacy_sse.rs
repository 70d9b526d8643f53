//! HTTP+SSE, the transport of 2024-11-05: a client holds one stream open and posts beside it.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use wicket_base::token;
use wicket_protocol::Frame;

use super::reply::{self, Rejection, Reply};
use crate::auth::Caller;
use crate::front::duplex::Duplex;
use crate::runtime::Gateway;
use crate::session::ServerScope;
use crate::session::table::check_room;

/// The open streams by their secret id, each with the grant that opened it, and where.
#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<Arc<str>, Inlet>>);

#[derive(Clone)]
struct Inlet {
    grant: Arc<str>,
    scope: ServerScope,
    frames: mpsc::Sender<(Frame, Caller)>,
}

/// Ends everything of a client's when its stream is dropped.
struct Open {
    streams: Arc<Streams>,
    id: Arc<str>,
    _serving: AbortOnDropHandle<()>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.streams.0.lock().remove(&self.id);
    }
}

impl Streams {
    /// `prefix` is the path before `/sse`.
    pub fn open(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        caller: Caller,
        scope: ServerScope,
        prefix: &str,
    ) -> Result<Reply, Rejection> {
        let (id, (inlet, mut frames)) = (token::secret(), mpsc::channel(1));
        let mut streams = self.0.lock();
        let owners = streams.values().map(|inlet| &*inlet.grant);
        check_room(owners, &caller.grant, &gateway.current().limits)
            .map_err(|error| Rejection::of(StatusCode::SERVICE_UNAVAILABLE, None, error))?;
        streams.insert(
            id.clone(),
            Inlet { grant: caller.grant.clone(), scope: scope.clone(), frames: inlet },
        );
        let account = caller.account();
        let (duplex, mut queue) = Duplex::new(gateway.clone(), caller, scope);
        let serving =
            tokio::spawn(duplex.run(stream::poll_fn(move |context| frames.poll_recv(context))));
        let first = format!("event: endpoint\ndata: {prefix}/message?sessionId={id}\n\n");
        let open = Open { streams: self.clone(), id, _serving: AbortOnDropHandle::new(serving) };
        let messages = stream::poll_fn(move |context| {
            let _held = &open;
            queue.poll_recv(context)
        });
        Ok(reply::events_after(account, Some(first.into()), messages))
    }

    pub async fn post(
        &self,
        query: &str,
        caller: Caller,
        scope: &ServerScope,
        body: Frame,
    ) -> Result<Reply, Rejection> {
        let ended = || {
            Rejection::new(StatusCode::NOT_FOUND, "The session has ended: open the stream again")
        };
        let inlet = query.strip_prefix("sessionId=").and_then(|id| self.0.lock().get(id).cloned());
        let inlet =
            inlet.filter(|it| it.grant == caller.grant && it.scope == *scope).ok_or_else(ended)?;
        inlet.frames.send((body, caller)).await.map_err(|_| ended())?;
        Ok(reply::plain(StatusCode::ACCEPTED, ""))
    }
}

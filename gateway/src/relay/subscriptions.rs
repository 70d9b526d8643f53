//! The resources whose changes one client follows.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Generation;
use super::calls;
use super::client::Client;
use super::context::Context;
use super::subject::{Subject, name_in};
use crate::plugin::Kind;
use crate::protocol::{Json, Listing, Notification, Request, Response, RpcError};
use crate::upstream::{Failure, Source, Subscription, Topic};

/// By URI. Each link bounds how many there can be.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<Arc<str>, Subscription>>);

impl Subscriptions {
    /// Takes a `resources/subscribe` through the door.
    pub async fn add(&self, context: &Context, request: Request) -> Result<Response, RpcError> {
        let request = request.to_keep()?;
        let subject = Subject::of(&request)?;
        let uri: Arc<str> = (*subject.name).into();
        let call = match calls::admit(context, subject, request, None).await {
            Ok(call) => call,
            Err(stop) => return Ok(stop.into_response("resources/subscribe")),
        };
        let (timeout, mut subscription) = (call.guarded.timeout, None);
        let subscribing = tokio::time::timeout(
            timeout,
            call.lane.link.subscribe(Topic::Resource(uri.clone()), call.request),
        );
        let reply = subscribing.await.unwrap_or(Err(Failure::TimedOut(timeout))).map(
            |(response, agreed)| {
                subscription = agreed;
                response
            },
        );
        let response = call.passage.conclude("resources/subscribe", reply).await;
        if let Some(subscription) = subscription.filter(|_| response.result().is_some()) {
            self.0.lock().insert(uri, subscription);
        }
        Ok(response)
    }

    pub async fn remove(&self, request: Request) -> Result<Response, RpcError> {
        let subscription = self.0.lock().remove(&*name_in(&request.params, "uri")?);
        if let Some(subscription) = subscription {
            subscription.end().await;
        }
        Ok(Response::success(Json::EMPTY_OBJECT))
    }

    /// For a client that has unsubscribed at another gateway.
    pub fn forget(&self, uri: &str) {
        self.0.lock().remove(uri);
    }

    /// Whether an update is about one of them, or about a part of one.
    pub fn cover(&self, source: &Source, update: &Notification) -> bool {
        let updated = update.params.text("uri").unwrap_or_default();
        self.0.lock().iter().any(|(uri, subscription)| {
            let is_within = |rest: &str| {
                rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?'])
            };
            subscription.link().server.name == source.server
                && updated.strip_prefix(&**uri).is_some_and(is_within)
        })
    }

    /// After a reload, ends those that would no longer be allowed or whose server is gone. True if any ended.
    pub async fn judge_again(&self, client: &Client, generation: &Generation) -> bool {
        let held: Vec<_> =
            self.0.lock().iter().map(|(uri, it)| (uri.clone(), it.link().clone())).collect();
        let mut any_ended = false;
        for (uri, link) in held {
            if let Some(guarded) = generation
                .server(&link.server.name)
                .filter(|it| Arc::ptr_eq(&it.server, &link.server))
            {
                let entry =
                    link.last_fetched(Listing::Resources).and_then(|list| list.find(&uri).cloned());
                if guarded
                    .door
                    .would_allow(client.call(guarded, Kind::Resource, &uri, entry.as_deref()))
                    .await
                {
                    continue;
                }
            }
            self.0.lock().remove(&uri);
            any_ended = true;
        }
        any_ended
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

//! Spans, and the W3C trace context that links them to a client's and a server's.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use parking_lot::Mutex;
use wicket_protocol::Object;

use super::traces::tracer;

/// Their names are the same as HTTP headers and in `_meta`.
const FIELDS: [&str; 2] = ["traceparent", "tracestate"];

/// What the W3C asks to be passed on of a `tracestate`. A longer field is ignored.
const MAX_FIELD_BYTES: usize = 512;

/// Callers choose the names of tools, and spans wait in a queue.
const MAX_TEXT_CHARS: usize = 200;

tokio::task_local! {
    static CALL: Span;
}

/// The client's span, if it named a valid one and traces are on.
#[derive(Clone, Default)]
pub struct Parent(Option<Arc<Context>>);

impl Parent {
    pub fn in_headers(headers: &HeaderMap) -> Self {
        Self::read(|name| Some(headers.get(name)?.to_str().ok()?.to_owned()))
    }

    fn read(field: impl Fn(&str) -> Option<String>) -> Self {
        if tracer().is_none() {
            return Self(None);
        }
        let given = FIELDS.into_iter().filter_map(|name| Some((name.to_owned(), field(name)?)));
        let fields: HashMap<String, String> =
            given.filter(|(_, value)| value.len() <= MAX_FIELD_BYTES).collect();
        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
        Self(context.has_active_span().then(|| Arc::new(context)))
    }
}

/// Does nothing while traces are off. It ends when its last clone is dropped.
#[derive(Clone, Default)]
pub struct Span(Option<Arc<Open>>);

struct Open {
    context: Context,
    /// Kept until the end, since the SDK would repeat a key that is set again, as for a held call.
    attributes: Mutex<Vec<KeyValue>>,
}

impl Drop for Open {
    fn drop(&mut self) {
        let span = self.context.span();
        span.set_attributes(self.attributes.get_mut().drain(..));
        span.end();
    }
}

impl Span {
    /// `meta` speaks of this one request, so its parent goes before the transport's.
    pub fn of_call(
        meta: &Object,
        transport: Option<&Parent>,
        name: impl FnOnce() -> String,
    ) -> Self {
        if tracer().is_none() {
            return Self(None);
        }
        let in_meta = Parent::read(|name| meta.text(name).map(|text| text.to_string()));
        let parent = in_meta.0.or_else(|| transport?.0.clone()).unwrap_or_default();
        Self::start(&parent, SpanKind::Server, &name())
    }

    /// The span of the call that is being answered, if any.
    pub fn current() -> Self {
        tracer().and_then(|_| CALL.try_with(Self::clone).ok()).unwrap_or_default()
    }

    pub fn of_plugin(name: &str, hook: &str) -> Self {
        let span = Self::current().child(SpanKind::Internal, [hook, name]);
        span.set("wicket.plugin", name).set("wicket.hook", hook);
        span
    }

    pub(super) fn of_upstream(server: &str, method: &str) -> Self {
        let span = Self::current().child(SpanKind::Client, [method, server]);
        span.set("wicket.server", server).set("mcp.method.name", method);
        span
    }

    fn child(self, kind: SpanKind, words: [&str; 2]) -> Self {
        self.0
            .map(|parent| Self::start(&parent.context, kind, &words.join(" ")))
            .unwrap_or_default()
    }

    fn start(parent: &Context, kind: SpanKind, name: &str) -> Self {
        Self(tracer().map(|tracer| {
            let builder = SpanBuilder::from_name(shorten(name)).with_kind(kind);
            let context = Context::new().with_span(tracer.build_with_context(builder, parent));
            Arc::new(Open { context, attributes: Mutex::default() })
        }))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Makes this the current span while `work` runs.
    pub async fn around<T>(&self, work: impl Future<Output = T> + Unpin) -> T {
        if self.is_on() { CALL.scope(self.clone(), work).await } else { work.await }
    }

    pub fn set(&self, key: &'static str, value: &str) -> &Self {
        if let Some(open) = &self.0 {
            let mut attributes = open.attributes.lock();
            attributes.retain(|it| it.key.as_str() != key);
            attributes.push(KeyValue::new(key, shorten(value)));
        }
        self
    }

    /// Takes no message, which could quote an argument.
    pub fn fail(&self, kind: &'static str) {
        if let Some(open) = &self.0 {
            open.context.span().set_status(Status::error(kind));
            self.set("error.type", kind);
        }
    }

    /// Names this span as the parent of the server's, in place of the client's.
    pub fn pass_on(&self, params: &mut Object, headers: &mut HeaderMap) {
        let Some(open) = &self.0 else { return };
        let mut fields = HashMap::<String, String>::new();
        TraceContextPropagator::new().inject_context(&open.context, &mut fields);
        params.edit("_meta", |meta| {
            for name in FIELDS {
                meta.remove(name);
                if let Some(value) = fields.get(name).filter(|value| !value.is_empty()) {
                    meta.set(name, value.as_str());
                    if let Ok(value) = value.parse() {
                        headers.insert(name, value);
                    }
                }
            }
        });
    }
}

fn shorten(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}

//! Turns traces on, and sends the last spans at exit.

use std::sync::OnceLock;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use rustls::pki_types::CertificateDer;
use url::Url;

use super::collector::Collector;

/// How long a stalled collector may delay the exit.
const FLUSH_WAIT: Duration = Duration::from_secs(2);

static TRACES: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

pub(super) fn tracer() -> Option<&'static SdkTracer> {
    TRACES.get().map(|(_, tracer)| tracer)
}

/// Spans wait in the SDK's bounded queue, which drops what does not fit, and its own thread posts them to `url`.
pub fn start(url: &Url, ca: &[CertificateDer<'static>]) -> anyhow::Result<()> {
    let exporter = SpanExporter::builder()
        .with_http()
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(url.as_str())
        .with_http_client(Collector::new(url, ca))
        .build()?;
    let provider = SdkTracerProvider::builder()
        .with_resource(resource())
        .with_batch_exporter(exporter)
        .build();
    let tracer = provider.tracer("wicket");
    let _ = TRACES.set((provider, tracer));
    Ok(())
}

fn resource() -> Resource {
    let name = Resource::builder().build().get(&Key::from_static_str("service.name"));
    let given = name.filter(|name| !name.as_str().starts_with("unknown_service"));
    Resource::builder()
        .with_service_name(given.unwrap_or_else(|| "wicket".into()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .build()
}

/// Blocks, and needs the runtime on which traces were started to be still running.
pub fn flush() {
    if let Some((provider, _)) = TRACES.get()
        && provider.shutdown_with_timeout(FLUSH_WAIT).is_err()
    {
        tracing::warn!("the last spans could not be sent to the trace collector");
    }
}

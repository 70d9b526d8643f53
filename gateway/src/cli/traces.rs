//! The flag and the standard variables that turn traces on.

use anyhow::{Context, bail};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;
use wicket_telemetry::traces;

#[derive(clap::Args)]
#[command(next_help_heading = "Traces")]
pub struct Traces {
    /// Send traces to this OTLP/HTTP collector, such as http://localhost:4318 [default: $OTEL_EXPORTER_OTLP_ENDPOINT, or off]
    #[arg(long, value_name = "URL")]
    otlp_endpoint: Option<Box<str>>,
}

impl Traces {
    pub fn start(self) -> anyhow::Result<()> {
        let says = |name, word| variable(name).is_some_and(|it| it.eq_ignore_ascii_case(word));
        if says("OTEL_SDK_DISABLED", "true") || says("OTEL_TRACES_EXPORTER", "none") {
            return Ok(());
        }
        if let Some(base) = self.otlp_endpoint {
            return under(&base).and_then(send_to).context("cannot use --otlp-endpoint");
        }
        // The variables may be meant for the program that started this one.
        if let Err(error) = start_from_variables() {
            tracing::warn!("traces are off, since the OTEL_ variables cannot be used: {error:#}");
        }
        Ok(())
    }
}

fn start_from_variables() -> anyhow::Result<()> {
    let whole = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").map(|url| parse(&url));
    let url = whole.or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT").map(|base| under(&base)));
    let Some(url) = url else { return Ok(()) };
    if let Some(protocol) = setting("PROTOCOL").filter(|it| it != "http/protobuf") {
        bail!("the protocol is {protocol:?}, and only http/protobuf is supported");
    }
    send_to(url?)
}

fn send_to(url: Url) -> anyhow::Result<()> {
    let mut ca = Vec::new();
    if let Some(path) = setting("CERTIFICATE") {
        ca = CertificateDer::pem_file_iter(&path)
            .and_then(|all| all.collect::<Result<Vec<_>, _>>())
            .with_context(|| format!("cannot read the certificates in {path:?}"))?;
    }
    traces::start(&url, &ca)?;
    tracing::info!("sending traces to {}", url.origin().ascii_serialization());
    Ok(())
}

/// The error leaves the text out, which may hold a password.
fn parse(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("the endpoint must be an http:// or https:// URL")
}

fn under(base: &str) -> anyhow::Result<Url> {
    let mut url = parse(base)?;
    let path = url.path().trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
    url.set_path(&format!("{path}/v1/traces"));
    Ok(url)
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

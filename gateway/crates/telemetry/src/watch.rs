//! Follows one request to a server.

use tokio::time::Instant;

use super::Span;
use super::metrics::ServerMetrics;

/// If it is dropped unfinished, the request counts as cancelled.
pub struct UpstreamWatch {
    metrics: Option<&'static ServerMetrics>,
    started: Instant,
    span: Span,
}

impl UpstreamWatch {
    pub fn new(
        metrics: &'static ServerMetrics,
        server: &str,
        method: &str,
        started: Instant,
    ) -> Self {
        Self { metrics: Some(metrics), started, span: Span::of_upstream(server, method) }
    }

    pub fn span(&self) -> Option<&Span> {
        Some(&self.span).filter(|span| span.is_on())
    }

    /// Only the first result counts.
    pub fn finish(&mut self, result: &'static str) {
        let Some(metrics) = self.metrics.take() else { return };
        metrics.note_request(result, || self.started.elapsed());
        let span = std::mem::take(&mut self.span);
        span.set("wicket.result", result);
        if !matches!(result, "ok" | "cancelled") {
            span.fail(result);
        }
    }
}

impl Drop for UpstreamWatch {
    fn drop(&mut self) {
        self.finish("cancelled");
    }
}

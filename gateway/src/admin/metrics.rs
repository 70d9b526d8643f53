//! `/metrics`, for Prometheus. Anyone who reaches the port may read it.

use wicket_telemetry::{Exposition, metrics};

use super::{Console, Response, typed};
use crate::capacity::{BUFFERED_BYTES, CALLS, CONNECTIONS, Cap};

pub(super) fn get(Console { gateway, .. }: &Console) -> Response {
    let mut out = Exposition::default();
    let version = vec![("version", env!("CARGO_PKG_VERSION"))];
    out.labelled_gauge("build_info", "The gateway's version.", version, 1);
    metrics::expose(&mut out);
    let store = gateway.store();
    for (name, help, value) in [
        ("store_queue_depth", "Writes that wait for the state store.", store.queue_depth()),
        ("store_up", "Whether the state store answers.", store.is_reachable().into()),
        ("sessions", "Sessions that this process holds.", gateway.session_count()),
        ("connections", "Connections to the MCP port.", CONNECTIONS.used()),
        ("calls_in_flight", "Requests that have no answer yet.", CALLS.used()),
        ("buffered_bytes", "Bytes of large messages in memory.", BUFFERED_BYTES.used()),
    ] {
        out.gauge(name, help, value as u64);
    }
    let refusals =
        Cap::ALL.into_iter().map(|cap| (vec![("limit", cap.into_str())], cap.refusals()));
    out.counters("refusals", "Refusals at a cap.", refusals);
    typed(Exposition::MEDIA_TYPE, out.into_text().into())
}

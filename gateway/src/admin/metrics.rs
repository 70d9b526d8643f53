//! `/metrics`, for Prometheus. Anyone who reaches the port may read it.

use super::{Console, Response, typed};
use crate::telemetry::{Exposition, metrics};

pub(super) fn get(Console { gateway, .. }: &Console) -> Response {
    let mut out = Exposition::default();
    let version = vec![("version", env!("CARGO_PKG_VERSION"))];
    out.labelled_gauge("build_info", "The gateway's version.", version, 1);
    metrics::expose(&mut out);
    out.gauge("sessions", "Sessions that this process holds.", gateway.session_count() as u64);
    typed(Exposition::MEDIA_TYPE, out.into_text().into())
}

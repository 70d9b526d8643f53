//! `wasi:http`, which some JavaScript engines import whether they use it or not. Every request is
//! refused.

use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::p2::bindings::http::types::Method;
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::{Sandbox, check};
use crate::plugin::Fault;

/// For the headers, a body chunk or the request line that one handle keeps in the host's memory.
/// Web servers accept no more than this.
const MAX_PART_BYTES: usize = 32 << 10;

pub struct Http {
    context: WasiHttpCtx,
    hooks: RefuseAll,
}

impl Http {
    pub fn new() -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_PART_BYTES);
        Self { context, hooks: RefuseAll }
    }
}

impl WasiHttpView for Sandbox {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Http { context, hooks } = &mut self.http;
        WasiHttpCtxView { hooks, ctx: context, table: &mut self.handles }
    }
}

/// Bounds the request lines that the guest has built, for which wasmtime has no setting.
pub fn check_unsent(handles: &mut ResourceTable) -> Result<(), Fault> {
    for request in handles.iter_mut().filter_map(|held| held.downcast_ref::<HostOutgoingRequest>())
    {
        let method = if let Method::Other(method) = &request.method { method.len() } else { 0 };
        let target = request.authority.iter().chain(&request.path_with_query);
        let bytes = method + target.map(String::len).sum::<usize>();
        check::at_most(bytes, MAX_PART_BYTES, "bytes in an HTTP request line")?;
    }
    Ok(())
}

struct RefuseAll;

type Outcome<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for RefuseAll {
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Outcome<()>,
    ) -> Outcome<(http::Response<WasiBody>, Outcome<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_PART_BYTES
    }
}

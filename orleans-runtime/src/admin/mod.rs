//! The admin port: `/healthz`, `/readyz` and `/metrics` over plain HTTP.

mod exposition;
mod http;
mod metrics;
mod timed_store;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use hyper::StatusCode;
use orleans_core::{Error, ErrorKind, Result};
use tokio::net::TcpListener;
use tokio::task::AbortHandle;

use self::http::Response;
pub(crate) use self::timed_store::StoreTimes;
use crate::engine::Node;
use crate::inspect::State;
use crate::transport::Address;

/// It answers from before the silo joins its cluster until it is dropped.
pub(crate) struct AdminPort {
    local_addr: SocketAddr,
    pages: Arc<Pages>,
    task: AbortHandle,
}

#[derive(Default)]
struct Pages {
    /// Empty while the silo starts.
    node: OnceLock<Arc<Node>>,
    store_times: Arc<StoreTimes>,
}

impl AdminPort {
    pub(crate) async fn open(address: &Address) -> Result<Self> {
        let unusable = |cause| {
            let message = format_args!("admin: cannot listen on {address}: {cause}");
            Error::not_run(ErrorKind::Config, message)
        };
        let listener = TcpListener::bind(address.to_string()).await;
        let listener = listener.map_err(unusable)?;
        let local_addr = listener.local_addr().map_err(unusable)?;
        tracing::info!(address = %local_addr, "the admin port is open");
        let pages = Arc::<Pages>::default();
        let task = tokio::spawn(http::serve(listener, pages.clone())).abort_handle();
        Ok(Self {
            local_addr,
            pages,
            task,
        })
    }

    pub(crate) fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    pub(crate) fn store_times(&self) -> Arc<StoreTimes> {
        self.pages.store_times.clone()
    }

    /// Reports on this silo from now on.
    pub(crate) fn watch(&self, node: &Arc<Node>) {
        self.pages.node.get_or_init(|| node.clone());
    }
}

impl Drop for AdminPort {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Pages {
    async fn get(&self, path: &str) -> Response {
        let node = self.node.get();
        let state = node.map_or(State::Joining, |node| State::of(node));
        match path {
            "/healthz" => http::line(StatusCode::OK, "alive"),
            "/readyz" if state == State::Ready => http::line(StatusCode::OK, state),
            "/readyz" => http::line(StatusCode::SERVICE_UNAVAILABLE, state),
            "/metrics" => {
                let page = metrics::page(node, state, &self.store_times).await;
                http::response(StatusCode::OK, exposition::CONTENT_TYPE, page)
            }
            _ => http::line(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
        }
    }
}

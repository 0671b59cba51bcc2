//! Describing and connecting a client.

use std::fmt;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::Result;
use orleans_core::queue::Contentions;

use super::Client;
use crate::cluster::{Gateway, Reach};
use crate::config::{Limits, SiloConfig};
use crate::engine::trace::Tracer;
use crate::engine::{Filter, Filters, InstalledFilter, Node};
use crate::support::check_range;
use crate::transport::{Address, Endpoint, Role, Tls};

/// Where a client connects, and how.
#[must_use]
pub struct ClientBuilder {
    addresses: Vec<Address>,
    tls: Option<Tls>,
    filters: Vec<InstalledFilter>,
    call_timeout: Duration,
    trace_ratio: f64,
    limits: Limits,
}

impl ClientBuilder {
    pub(super) fn new() -> Self {
        let defaults = SiloConfig::new();
        Self {
            addresses: Vec::new(),
            tls: None,
            filters: Vec::new(),
            call_timeout: defaults.call_timeout,
            trace_ratio: defaults.trace_ratio,
            limits: defaults.limits,
        }
    }

    /// Adds the address of a silo. They are tried in turn, at first and whenever the connection is
    /// lost.
    pub fn address(self, address: impl Into<Address>) -> Self {
        self.addresses([address])
    }

    /// Adds each as by [`address`](Self::address).
    pub fn addresses(mut self, addresses: impl IntoIterator<Item = impl Into<Address>>) -> Self {
        self.addresses.extend(addresses.into_iter().map(Into::into));
        self
    }

    /// Connects with mutual TLS.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Runs `filter` around the calls that this client makes, inside any earlier filters.
    pub fn filter(mut self, filter: impl Filter) -> Self {
        self.filters.push(InstalledFilter::new(filter));
        self
    }

    /// How long a call waits, unless it sets or inherits a deadline. The default is 30 s.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.call_timeout = timeout;
        self
    }

    /// As [`SiloConfig::trace_ratio`].
    pub fn trace_ratio(mut self, ratio: f64) -> Self {
        self.trace_ratio = ratio;
        self
    }

    /// As [`SiloConfig::max_message`].
    pub fn max_message(mut self, bytes: usize) -> Self {
        self.limits.max_message = bytes;
        self
    }

    /// As [`SiloConfig::max_calls_per_connection`]. Calls that wait for a connection count too.
    pub fn max_calls_per_connection(mut self, calls: usize) -> Self {
        self.limits.max_calls_per_connection = calls;
        self
    }

    /// As [`SiloConfig::connect_timeout`].
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.limits.connect_timeout = timeout;
        self
    }

    /// As [`SiloConfig::heartbeat_timeout`].
    pub fn heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.limits.heartbeat_timeout = timeout;
        self
    }

    /// Connects to the first address that answers, on the current tokio runtime. From then on the
    /// client reconnects by itself, until it and all its references are dropped.
    ///
    /// It fails as `Unavailable` if no silo answers, as `Denied` if a certificate is refused, and
    /// as `Config` if a setting is wrong or the peer speaks another protocol.
    pub async fn connect(self) -> Result<Client> {
        self.connect_boxed(Reach::Cluster).await
    }

    /// As [`connect`](Self::connect), but every call goes to the silo that answered.
    #[doc(hidden)]
    pub async fn __connect_to_one(self) -> Result<Client> {
        self.connect_boxed(Reach::OneSilo).await
    }

    /// Boxed, so that the crates that connect don't each compile it.
    #[inline(never)]
    fn connect_boxed(self, reach: Reach) -> BoxFuture<'static, Result<Client>> {
        self.connect_by(reach).boxed()
    }

    async fn connect_by(self, reach: Reach) -> Result<Client> {
        let any_time = Duration::from_millis(1)..=Duration::MAX;
        check_range("call_timeout", self.call_timeout, any_time)?;
        check_range("trace_ratio", self.trace_ratio, 0.0..=1.0)?;
        self.limits.check()?;
        let endpoint = Endpoint {
            role: Role::Client,
            identity: Box::default(),
            features: 0,
            tls: self.tls,
            limits: self.limits,
            is_local: false,
        };
        let router = Gateway::connect(endpoint, self.addresses, reach).await?;
        let node = Node::new(
            None,
            Filters::new(self.filters, Vec::new()),
            Tracer::new(self.trace_ratio),
            self.call_timeout,
            Contentions::default(),
        );
        node.router.get_or_init(|| router);
        Ok(Client { node })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("addresses", &self.addresses)
            .finish_non_exhaustive()
    }
}

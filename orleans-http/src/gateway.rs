//! Describing a gateway.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::any;
use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_runtime::Client;

use crate::body::Bodies;
use crate::catalog::{Catalog, Exposed};
use crate::guard::Guard;
use crate::routes::{self, Shared};

/// Makes the [routes](crate) by which HTTP clients call grains.
///
/// Checks and filters see its calls as [`Caller::Client`](orleans_runtime::Caller::Client)'s, even if it
/// runs in a silo's process. They must let its client ask `$silo` for `status` and `interfaces`, which
/// it never passes on.
#[must_use]
pub struct Gateway {
    client: Client,
    exposed: Exposed,
    guard: Guard,
    forwarded: Vec<String>,
    max_body: usize,
    body_timeout: Duration,
    end_of_streams: BoxFuture<'static, ()>,
}

impl Gateway {
    /// Calls through `client`, within its `call_timeout`.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            exposed: Exposed::default(),
            guard: Guard::default(),
            forwarded: vec!["traceparent".to_owned(), "tracestate".to_owned()],
            max_body: 1 << 20,
            body_timeout: Duration::from_secs(10),
            end_of_streams: std::future::pending().boxed(),
        }
    }

    /// Serves the interface, or the extension, with this name. Once any interface or topic is named,
    /// no other is served.
    pub fn interface(mut self, name: impl Into<String>) -> Self {
        self.exposed.interfaces.insert(name.into());
        self
    }

    /// As [`interface`](Self::interface), for a topic.
    pub fn topic(mut self, name: impl Into<String>) -> Self {
        self.exposed.topics.insert(name.into());
        self
    }

    /// Passes this header on to grains, with its name in lower case. Only `traceparent` and `tracestate`
    /// are passed on otherwise. Whoever reaches the gateway can set it, unless a layer of yours does.
    pub fn forward_header(mut self, name: impl Into<String>) -> Self {
        self.forwarded.push(name.into().to_ascii_lowercase());
        self
    }

    /// Requires `Authorization: Bearer` with this token. An empty one lets nobody in.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.guard.token = Some(token.into());
        self
    }

    /// Serves requests for this host name too. Without a token, the others that are served are
    /// `localhost` and IP addresses, since a foreign page can point a name of its own at the gateway.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.guard.hosts.push(name.into());
        self
    }

    /// Serves pages from this origin too, such as `https://shop.example`. A browser also wants CORS
    /// headers, which a layer such as `tower-http`'s adds.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.guard
            .origins
            .push(origin.into().trim_end_matches('/').to_owned());
        self
    }

    /// How long a body may be. The default is 1 MiB. Those over 16 KiB share 256 MiB, and JSON may be
    /// nested 128 deep.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.max_body = bytes;
        self
    }

    /// How long a body may take to arrive. The default is 10 s.
    pub fn body_timeout(mut self, timeout: Duration) -> Self {
        self.body_timeout = timeout;
        self
    }

    /// Ends every stream of events when `shutdown` completes, so that a server can finish.
    pub fn until(mut self, shutdown: impl Future<Output = ()> + Send + 'static) -> Self {
        self.end_of_streams = shutdown.boxed();
        self
    }

    /// The routes, to serve, merge or nest.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let shared = Arc::new(Shared {
            catalog: Catalog::new(self.client, self.exposed),
            guard: self.guard,
            forwarded: self.forwarded,
            bodies: Bodies::new(self.max_body, self.body_timeout),
            end_of_streams: self.end_of_streams.shared(),
        });
        Router::new()
            .route("/grains/{*grain}", any(routes::call))
            .route("/topics/{*stream}", any(routes::topic))
            .route("/openapi.json", any(routes::document))
            .with_state(shared)
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}

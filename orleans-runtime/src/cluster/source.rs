//! Where a silo's store comes from.

use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::store::{MemoryStore, Store};
use orleans_core::{Error, ErrorKind, Result};

use super::GuardedStore;

type Wrap = dyn Fn(Arc<dyn Store>) -> Arc<dyn Store> + Send + Sync;

/// A store, or the means to open one. It has no `Debug`, since a URL may hold a password.
pub(crate) enum Source {
    Url(String),
    Given(GuardedStore),
    /// A SQLite file that is not created until a grain needs it.
    WhenNeeded(PathBuf),
    /// Another source, and a function that wraps its store once that is open.
    Wrapped(Box<Self>, Box<Wrap>),
}

impl Source {
    pub(crate) fn given(store: Arc<dyn Store>) -> Self {
        Self::Given(GuardedStore::new(store))
    }

    /// Whether the silo starts without opening it.
    pub(super) fn is_deferred(&self) -> bool {
        match self {
            Self::WhenNeeded(path) => matches!(path.try_exists(), Ok(false)),
            Self::Wrapped(source, _) => source.is_deferred(),
            Self::Url(_) | Self::Given(_) => false,
        }
    }

    pub(super) async fn open(&self, cluster: &str) -> Result<Arc<dyn Store>> {
        match self {
            Self::Url(url) => open_url(url, cluster).await,
            Self::Given(store) => Ok(store.inner().clone()),
            Self::Wrapped(source, wrap) => Ok(wrap(Box::pin(source.open(cluster)).await?)),
            Self::WhenNeeded(path) => match path.to_str() {
                Some(path) => open_url(&format!("sqlite://{path}"), cluster).await,
                None => Err(misconfigured("the store's path is not UTF-8")),
            },
        }
    }
}

/// Boxed, since any use of the store may open it, and each would compile a copy of this.
#[inline(never)]
pub(crate) fn open_url<'a>(
    url: &'a str,
    cluster: &'a str,
) -> BoxFuture<'a, Result<Arc<dyn Store>>> {
    open_by_scheme(url, cluster).boxed()
}

async fn open_by_scheme(url: &str, cluster: &str) -> Result<Arc<dyn Store>> {
    match url.split_once(':').map(|(scheme, _)| scheme) {
        Some("memory") => Ok(Arc::new(MemoryStore::open(url, cluster).await?)),
        #[cfg(feature = "sqlite")]
        Some("sqlite") => Ok(Arc::new(
            orleans_sqlite::SqliteStore::open(url, cluster).await?,
        )),
        #[cfg(not(feature = "sqlite"))]
        Some("sqlite") => Err(misconfigured(
            "`sqlite://` needs the cargo feature `sqlite`",
        )),
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => Ok(Arc::new(
            orleans_postgres::PostgresStore::open(url, cluster).await?,
        )),
        #[cfg(not(feature = "postgres"))]
        Some("postgres" | "postgresql") => Err(misconfigured(
            "`postgres://` needs the cargo feature `postgres`",
        )),
        // The URL is not shown, since any part of a malformed one may be a password.
        _ => Err(misconfigured(
            "the store's URL must be `memory:`, `sqlite://PATH` or `postgres://...`",
        )),
    }
}

fn misconfigured(message: &str) -> Error {
    Error::not_run(ErrorKind::Config, message)
}

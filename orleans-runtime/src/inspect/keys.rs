//! Which grains there are. The fields are on the wire.

use std::collections::BinaryHeap;
use std::sync::Arc;

use orleans_core::store::{Inbox, limits};
use orleans_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::engine::{GrainEntry, Node, SiloState};

/// Which grains of an interface to list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct GrainQuery {
    interface: String,
    prefix: String,
    after: Option<String>,
    limit: usize,
    pub(crate) only_active: bool,
}

impl GrainQuery {
    /// The first 1,000.
    pub fn new(interface: impl Into<String>) -> Self {
        Self {
            interface: interface.into(),
            prefix: String::new(),
            after: None,
            limit: 1000,
            only_active: false,
        }
    }

    /// Only those whose key's text form begins so.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self {
            prefix: prefix.into(),
            ..self
        }
    }

    /// Only those after this key, such as the last of the page before.
    pub fn after(self, key: impl Into<String>) -> Self {
        Self {
            after: Some(key.into()),
            ..self
        }
    }

    /// How many a page has at most, from 1 to 10,000.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Only those that are active, without asking the store.
    pub fn only_active(self, only_active: bool) -> Self {
        Self {
            only_active,
            ..self
        }
    }

    pub(crate) fn page_size(&self) -> usize {
        self.limit.clamp(1, limits::PAGE_ROWS)
    }

    /// The least key that it may list.
    fn start(&self) -> String {
        let next = self.after.as_ref().map(|key| format!("{key}\0"));
        next.unwrap_or_default().max(self.prefix.clone())
    }
}

/// A grain in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ListedGrain {
    /// Its key, in the text form.
    pub key: String,
    /// Whether it has an instance.
    pub is_active: bool,
    /// Whether it has a value, a collection or a reminder, if the store was asked.
    pub is_stored: Option<bool>,
}

/// It looks at every grain of the interface, off the workers, and holds one page.
pub(super) async fn active_keys(node: Arc<Node>, query: GrainQuery) -> Result<Vec<String>> {
    let scan = tokio::task::spawn_blocking(move || {
        let (start, limit, mut least) = (
            query.start(),
            query.page_size(),
            BinaryHeap::<String>::new(),
        );
        let note = |entry: &GrainEntry| {
            let (key, is_full) = (entry.key(), least.len() == limit);
            let is_wanted =
                entry.lifecycle.is_active() && key >= &*start && key.starts_with(&query.prefix);
            // A stateless worker's further activations have the same key.
            if is_wanted
                && entry.is_first_of_key()
                && !(is_full && least.peek().is_some_and(|last| key >= &**last))
            {
                least.push(key.to_owned());
                is_full.then(|| least.pop());
            }
            false
        };
        if let Some(of) = node
            .silo
            .as_ref()
            .and_then(|silo| silo.find(&query.interface))
        {
            of.catalog.select(note).for_each(drop);
        }
        least.into_sorted_vec()
    });
    scan.await.map_err(Error::failed)
}

pub(super) async fn stored_keys(silo: &SiloState, query: GrainQuery) -> Result<Vec<String>> {
    Inbox::new(&*query.interface, "").check()?;
    let Some(store) = Cluster::store_if_open(silo).await? else {
        return Ok(Vec::new());
    };
    let keys = store
        .upkeep()?
        .list_keys(&query.interface, &query.start(), query.page_size())
        .await?;
    Ok(keys
        .into_iter()
        .take_while(|key| key.starts_with(&query.prefix))
        .collect())
}

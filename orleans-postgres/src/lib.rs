//! The PostgreSQL store of Orleans for Rust, which silos on many machines can share.
//!
//! A silo opens it by itself, given a `postgres://` URL. Depend on this crate only to wrap the store
//! in one of your own, and then on the same version as `orleans`.

mod batch;
mod client;
mod commits;
mod config;
mod error;
mod fence;
mod file;
mod items;
mod membership;
mod pages;
mod poll;
mod pool;
mod posts;
mod reminders;
mod schema;
mod states;
#[cfg(all(feature = "_throwaway", unix))]
mod throwaway;
mod tls;
mod transfer;
mod upkeep;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use orleans_core::Result;
use orleans_core::store::{
    ClusterView, Commit, Cursor, DueQuery, Inbox, IncarnationId, Item, ItemQuery, Member,
    PartialLoad, PostCounts, PostQuery, PostRecord, PostUpdate, RecordKey, Released,
    ReminderRecord, ReminderWrite, Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload,
    StateWrite, Store, Upkeep, Verdict, limits,
};
use tokio::task::spawn_blocking;

use crate::client::{Connector, Settings};
use crate::config::{Config, Environment};
use crate::error::failure;
use crate::poll::KnownMembers;
use crate::pool::Pool;
use crate::reminders::ReminderOrder;
#[cfg(all(feature = "_throwaway", unix))]
#[doc(hidden)]
pub use crate::throwaway::{PgBouncer, Throwaway};

/// A [`Store`] in PostgreSQL, over at most six connections.
pub struct PostgresStore {
    cluster: i32,
    /// The `application_name` of this handle's connections, by which others can end them.
    handle: String,
    records: Pool,
    membership: Pool,
    lease: Pool,
    known_members: tokio::sync::Mutex<KnownMembers>,
    reminder_order: tokio::sync::Mutex<ReminderOrder>,
}

impl PostgresStore {
    /// Opens the cluster named `cluster` in the database at `url`, creating its tables if need be.
    ///
    /// The URL is libpq's, such as `postgres://user:password@host/database?sslmode=verify-full`.
    /// What it leaves out comes from libpq's variables and files, such as `PGHOST` and `~/.pgpass`.
    ///
    /// # Errors
    ///
    /// [`Config`](orleans_core::ErrorKind::Config) for a bad URL or name, a missing schema, or
    /// tables from a newer release; [`Storage`](orleans_core::ErrorKind::Storage) if the server
    /// can't be used.
    pub async fn open(url: &str, cluster: &str) -> Result<Self> {
        limits::check_cluster_name(cluster)?;
        let url = url.to_owned();
        let config = spawn_blocking(move || Config::new(&url, &Environment::of_process()));
        let handle = format!("orleans {}", IncarnationId::random());
        let connector = Connector {
            config: config.await.map_err(failure)??.into(),
        };
        let (mut connection, server) = connector.connect(None).await?;
        let path = connector.config.search_path.as_deref();
        let settings = Settings {
            search_path: schema::choose(&mut connection, path).await?,
            application_name: handle.clone(),
        };
        let [lease, membership, records] = Pool::all(connector, settings, (connection, server));
        Ok(Self {
            cluster: schema::prepare(&membership, cluster).await?,
            handle,
            records,
            membership,
            lease,
            known_members: Default::default(),
            reminder_order: Default::default(),
        })
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("handle", &self.handle)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn upkeep(&self) -> Option<&dyn Upkeep> {
        Some(self)
    }
    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        self.fix_shard_count(proposed).await
    }

    async fn join(&self, member: &Member) -> Result<()> {
        self.add(member).await
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        self.count_renewal(id).await
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        self.mark_draining(id).await
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        self.end(id).await
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        self.end_if_silent(id, renewals).await
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        self.view(since).await
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        self.take(owner, shards).await
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        self.give_up(owner, shards).await
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        self.load(keys).await
    }

    async fn load_states_within(
        &self,
        keys: &[RecordKey],
        bytes: usize,
    ) -> Vec<Result<PartialLoad>> {
        self.load_within(keys, bytes).await
    }

    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        self.reload(reloads).await
    }

    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        self.write(writes).await
    }

    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        self.remind(writes).await
    }

    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        self.reminders_of(interface, key).await
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        self.due(query).await
    }

    async fn prepare_commits(&self) -> Result<()> {
        schema::prepare_commits(&self.records).await
    }

    async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        self.apply(commits).await
    }

    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        self.pages(queries).await
    }

    async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        self.sweep(now, limit).await
    }

    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        self.inboxes(false, interfaces, after, limit).await
    }

    async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        self.inboxes(true, interfaces, after, limit).await
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        self.pages_of_posts(queries).await
    }

    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        self.release_due(now, limit).await
    }

    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        self.change_posts(updates).await
    }

    async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        self.count().await
    }
}

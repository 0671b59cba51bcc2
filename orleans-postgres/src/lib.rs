//! The PostgreSQL store of Orleans for Rust, which silos on many machines can share.
//!
//! A silo opens it by itself, given a `postgres://` URL. Depend on this crate only to wrap the store
//! in one of your own, and then on the same version as `orleans`.

mod batch;
mod membership;
mod pool;
mod records;
mod schema;
#[cfg(all(feature = "_throwaway", unix))]
mod throwaway;
mod tls;
mod url;

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use orleans_core::Result;
use orleans_core::store::{
    ClusterView, Cursor, DueQuery, IncarnationId, Member, RecordKey, ReminderRecord, ReminderWrite,
    Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload, StateWrite, Store, Verdict, limits,
};

use crate::membership::{encode, incarnation};
use crate::pool::{Pool, column, number, only};
use crate::records::{ReminderOrder, committed};
#[cfg(all(feature = "_throwaway", unix))]
#[doc(hidden)]
pub use crate::throwaway::Throwaway;

/// Longer than the server's `statement_timeout`, whose error is sure that nothing was committed.
const PATIENCE: Duration = Duration::from_secs(12);
/// Short, so that a renewal on a dead connection leaves time for another within the lease.
const LEASE_PATIENCE: Duration = Duration::from_secs(4);
const RECORD_CONNECTIONS: usize = 4;

/// A [`Store`] in PostgreSQL, over at most six connections.
pub struct PostgresStore {
    cluster: i32,
    /// The `application_name` of this handle's connections, by which others can end them.
    handle: String,
    records: Pool,
    membership: Pool,
    lease: Pool,
    reminder_order: tokio::sync::Mutex<ReminderOrder>,
}

impl PostgresStore {
    /// Opens the cluster named `cluster` in the database at `url`, creating its tables if need be.
    ///
    /// The URL is libpq's, such as `postgres://user:password@host/database?sslmode=verify-full`.
    ///
    /// # Errors
    ///
    /// [`Config`](orleans_core::ErrorKind::Config) for a bad URL or name, or tables from a newer
    /// release; [`Storage`](orleans_core::ErrorKind::Storage) if the server can't be used.
    pub async fn open(url: &str, cluster: &str) -> Result<Self> {
        limits::check_cluster_name(cluster)?;
        let (mut config, tls) = url::parse(url)?;
        let tls = tls.connector()?;
        let handle = format!("orleans {}", IncarnationId::random());
        config.application_name(&handle);
        let membership = Pool::new(&config, &tls, 1, PATIENCE)?;
        Ok(Self {
            cluster: schema::prepare(&membership, cluster).await?,
            handle,
            records: Pool::new(&config, &tls, RECORD_CONNECTIONS, PATIENCE)?,
            membership,
            lease: Pool::new(&config, &tls, 1, LEASE_PATIENCE)?,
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
    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        limits::check_shard_count(proposed)?;
        // Once it is set this takes no lock, so a frozen claim can't keep a silo from starting.
        let fix =
            "UPDATE orleans_clusters SET shard_count = $2 WHERE id = $1 AND shard_count IS NULL";
        self.membership
            .write(fix, &[&self.cluster, &i64::from(proposed)])
            .await?;
        let get = "SELECT shard_count FROM orleans_clusters WHERE id = $1";
        let rows = self.membership.read(get, &[&self.cluster]).await;
        rows.and_then(|rows| number(only(&rows)?, 0))
            .map_err(committed)
    }

    async fn join(&self, member: &Member) -> Result<()> {
        self.add(member).await
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        let sql = "UPDATE orleans_silos SET renewals = renewals + 1
                   WHERE cluster = $1 AND id = $2 AND ended_at IS NULL RETURNING orleans_timeline()";
        Ok(
            match self
                .lease
                .write(sql, &[&self.cluster, &encode(id)])
                .await?
                .first()
            {
                Some(row) => Renewal::Renewed {
                    timeline: number(row, 0).map_err(committed)?,
                },
                None => Renewal::Evicted,
            },
        )
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        let sql = "UPDATE orleans_silos SET draining = true WHERE cluster = $1 AND id = $2";
        self.membership
            .write(sql, &[&self.cluster, &encode(id)])
            .await
            .map(drop)
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        let sql = "UPDATE orleans_silos SET ended_at = now() WHERE cluster = $1 AND id = $2 AND ended_at IS NULL";
        self.membership
            .write(sql, &[&self.cluster, &encode(id)])
            .await
            .map(drop)
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        // It updates the row either way, so that the answer is from after any renewal it waited for.
        let sql = "UPDATE orleans_silos SET ended_at = CASE WHEN renewals = $3 THEN now() END
                   WHERE cluster = $1 AND id = $2 AND ended_at IS NULL RETURNING ended_at IS NOT NULL";
        let rows = self
            .membership
            .write(sql, &[&self.cluster, &encode(id), &renewals.cast_signed()])
            .await?;
        let dead = rows
            .first()
            .map_or(Ok(true), |row| column(row, 0))
            .map_err(committed)?;
        if dead {
            self.end_dead_backends().await;
        }
        Ok(dead)
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        self.view(since).await
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        let rows = self
            .hand_over(
                "SELECT * FROM orleans_claim($1, $2, $3, $4, $5)",
                owner,
                shards,
            )
            .await?;
        let record = |(seen, row): (&ShardEpoch, _)| {
            Ok(ShardRecord::new(
                seen.interface.clone(),
                seen.shard,
                incarnation(row, 0)?,
                number(row, 1)?,
            ))
        };
        let records: Vec<_> = shards
            .iter()
            .zip(&rows)
            .map(record)
            .collect::<Result<_>>()
            .map_err(committed)?;
        if records
            .iter()
            .zip(shards)
            .any(|(row, seen)| row.epoch == seen.epoch)
        {
            self.end_dead_backends().await;
        }
        Ok(records)
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        self.hand_over("SELECT orleans_release($1, $2, $3, $4, $5)", owner, shards)
            .await
            .map(drop)
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        self.load(keys).await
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
}

//! Evicts and purges a grain, if it is this silo's. The fields are on the wire.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use orleans_core::store::upkeep::PURGED_ROWS;
use orleans_core::store::{Fence, Inbox, Verdict};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::stored::GrainName;
use crate::cluster::Cluster;
use crate::engine::{GrainEntry, GrainType, Job, Node, ShardAccess, SiloState, TurnFuture};
use crate::message::{Peer, Reply, TurnKind, audit};
use crate::transaction::posts;
use crate::{reminders, state};

/// How often an eviction looks whether the instance has gone.
const LOOK: Duration = Duration::from_millis(5);
/// How long an eviction waits for it. Its request stands afterwards.
const EVICTION_PATIENCE: Duration = Duration::from_secs(5);
/// How long a purge waits for a turn before it cuts that short.
const PURGE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Eviction {
    pub(crate) grain: GrainName,
    pub(crate) force: bool,
}

fn type_of<'a>(silo: &'a SiloState, grain: &GrainName) -> Result<&'a GrainType> {
    let of = silo
        .find(&grain.interface)
        .ok_or_else(|| silo.unknown_interface(&grain.interface))?;
    (of.interface.check_key)(&grain.key).map(|()| of)
}

/// Says whether the grain was active here.
pub(super) async fn evict(
    node: &Arc<Node>,
    silo: &SiloState,
    Eviction { grain, force }: Eviction,
    asker: Option<&Peer>,
) -> Result<bool> {
    let of = type_of(silo, &grain)?;
    let workers = (0..).take(of.options.stateless_workers.unwrap_or(1));
    let entries = workers.map(|worker| of.entry(node, grain.key.as_bytes(), worker));
    let mut left =
        Vec::from_iter(entries.filter_map(|entry| Some((entry.lifecycle.generation()?, entry))));
    if left.is_empty() {
        return Ok(false);
    }
    audit(
        asker,
        if force { "evict by force" } else { "evict" },
        &grain.interface,
        &grain.key,
    );
    let began = Instant::now();
    while !left.is_empty() {
        if began.elapsed() >= EVICTION_PATIENCE {
            let why = match force {
                true => {
                    "its turn holds its thread, or a transaction its lock; it will end when that does"
                }
                false => {
                    "a turn of it is still running, and it will end after that; force cuts the turn short"
                }
            };
            return Err(Error::new(ErrorKind::Timeout, Outcome::Unknown, why));
        }
        for (generation, entry) in &left {
            entry.evict(*generation);
            if force {
                entry.cut_short(*generation);
            }
        }
        sleep(LOOK).await;
        left.retain(|(generation, entry)| entry.lifecycle.generation() == Some(*generation));
    }
    Ok(true)
}

/// Gives the number of rows that it deleted, or `None` if the grain is not this silo's at present.
pub(super) async fn purge(
    node: &Arc<Node>,
    silo: &SiloState,
    grain: GrainName,
    asker: Option<&Peer>,
) -> Result<Option<u64>> {
    let of = type_of(silo, &grain)?;
    if of.options.stateless_workers.is_some() {
        return Err(Error::not_run(
            ErrorKind::Config,
            "a stateless worker has no rows; evict it instead",
        ));
    }
    if Cluster::store_if_open(silo).await?.is_some()
        && !Cluster::required(silo)?.serves(of, &grain.key)
    {
        return Ok(None);
    }
    audit(asker, "purge", &grain.interface, &grain.key);
    let (entry, has_begun) = (
        of.entry(node, grain.key.as_bytes(), 0),
        Arc::new(AtomicBool::new(false)),
    );
    let (own, begun) = (entry.clone(), has_begun.clone());
    let mut purging = entry.clone().run_job(Job {
        name: "purge",
        kind: TurnKind::Deactivation,
        exclusive: true,
        generation: None,
        replaces_instance: true,
        begin: Box::new(move |_| {
            begun.store(true, Relaxed);
            TurnFuture::new(async move { Reply::of(delete_rows(&own).await) })
        }),
    });
    loop {
        let generation = entry
            .lifecycle
            .generation()
            .filter(|_| !has_begun.load(Relaxed));
        match timeout(PURGE_PATIENCE, &mut purging).await {
            Ok(reply) => match reply.into_result::<u64, Error>() {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Unavailable | ErrorKind::ShuttingDown
                    ) =>
                {
                    return Ok(None);
                }
                rows => return rows.map(Some),
            },
            Err(_) => generation.into_iter().for_each(|it| entry.cut_short(it)),
        }
    }
}

/// Runs in place of the grain's instance.
async fn delete_rows(grain: &Arc<GrainEntry>) -> Result<u64> {
    let (silo, of) = grain.home().expect("only a hosted grain has turns");
    let Some(store) = Cluster::store_if_open(silo).await? else {
        return Ok(0);
    };
    let (cluster, upkeep) = (Cluster::required(silo)?, store.upkeep()?);
    let fence = cluster.fence(grain).await?;
    if !state::may_purge(silo, grain, fence)? {
        // Only a row keeps that write out, until the shard has another epoch.
        cluster.renew_fence(of, fence);
        return Err(ShardAccess::moved());
    }
    let mut rows = reminders::cancel_all(grain, &store, fence).await?;

    let inbox = Inbox::new(grain.interface().name, grain.key());
    loop {
        let mut in_doubt = DropShard(Some((cluster, of, fence)));
        let verdict = upkeep.purge(&inbox, fence).await;
        in_doubt.0.take_if(|_| {
            !verdict
                .as_ref()
                .is_err_and(|it| it.outcome() != Outcome::NotRun)
        });
        let Verdict::Applied(deleted) = verdict? else {
            return Err(state::fenced(grain, fence));
        };
        rows += deleted;
        if deleted < PURGED_ROWS {
            break;
        }
    }
    // Last, since a delayed post may have come due meanwhile.
    if upkeep.has_commits().await? {
        rows += posts::purge_inbox(grain.node(), &inbox).await?;
    }
    Ok(rows as u64)
}

/// A purge that has had no answer may yet delete what the grain writes next. Dropping this shuts it out.
struct DropShard<'a>(Option<(&'a Cluster, &'a GrainType, Fence)>);

impl Drop for DropShard<'_> {
    fn drop(&mut self) {
        if let Some((cluster, of, fence)) = self.0 {
            cluster.report_fenced(of, fence);
        }
    }
}

//! A silo's part in the cluster of all silos that share its store.

#[allow(dead_code, reason = "state and reminders are about to use it")]
mod seam;
mod source;

use std::sync::Arc;

use orleans_core::Result;
use orleans_core::key::stable_hash;
use orleans_core::store::{Fence, IncarnationId, Member, ShardEpoch, Store};
use tokio::sync::{OnceCell, watch};

pub(crate) use self::seam::OwnedShards;
pub(crate) use self::source::Source;
use crate::SiloConfig;
use crate::dispatch::Slot;
use crate::grain::GrainType;

pub(crate) struct Cluster {
    source: Source,
    config: SiloConfig,
    member: Member,
    opened: OnceCell<(Arc<dyn Store>, u32)>,
    owned: watch::Sender<Arc<OwnedShards>>,
}

impl Cluster {
    pub(crate) async fn start(
        source: Source,
        config: &SiloConfig,
        types: &[GrainType],
    ) -> Result<Arc<Self>> {
        let member = Member::new(IncarnationId::random(), config.lease);
        let hosted = types.iter().map(|grain_type| grain_type.interface);
        let cluster = Arc::new(Self {
            source,
            config: config.clone(),
            member: hosted.fold(member, |member, it| member.hosting(it.name, it.version)),
            opened: OnceCell::new(),
            owned: watch::Sender::default(),
        });
        if !cluster.source.is_deferred() {
            cluster.store().await?;
        }
        Ok(cluster)
    }

    async fn store(&self) -> Result<Arc<dyn Store>> {
        Ok(self.opened.get_or_try_init(|| self.join()).await?.0.clone())
    }

    /// Joins, and takes every shard that has no live owner.
    async fn join(&self) -> Result<(Arc<dyn Store>, u32)> {
        let store = self.source.open(&self.config.cluster).await?;
        let shards = store.shard_count(self.config.shards).await?;
        store.join(&self.member).await?;
        let rows = store.poll(Default::default()).await?.shards;
        let mut owned = OwnedShards::default();
        for hosted in &self.member.interfaces {
            let unclaimed = |shard| ShardEpoch::new(hosted.interface.clone(), shard, 0);
            let mut wanted: Vec<_> = (0..shards).map(unclaimed).collect();
            for row in rows.iter().filter(|row| row.interface == hosted.interface) {
                wanted[row.shard as usize] = row.seen();
            }
            let claimed = store.claim(self.member.id, &wanted).await?;
            let fences = claimed.iter().filter_map(|row| row.fence());
            let own = fences.filter(|fence| fence.owner == self.member.id);
            owned.by_type.push(own.collect());
        }
        self.owned.send_replace(Arc::new(owned));
        Ok((store, shards))
    }

    pub(crate) async fn leave(&self) {
        self.owned.send_replace(Arc::default());
        if let Some((store, _)) = self.opened.get()
            && let Err(error) = store.leave(self.member.id).await
        {
            tracing::warn!(%error, "could not leave the cluster");
        }
    }

    fn shard_of(&self, slot: &Slot) -> Option<u32> {
        let (_, shards) = self.opened.get()?;
        Some((((stable_hash(slot.key_bytes()) >> 32) * u64::from(*shards)) >> 32) as u32)
    }

    fn fence(&self, grain_type: &GrainType, slot: &Slot) -> Option<Fence> {
        let (shard, owned) = (self.shard_of(slot)?, self.owned.borrow());
        let fences = owned.of(grain_type);
        let found = fences.binary_search_by_key(&shard, |fence| fence.shard);
        Some(fences[found.ok()?])
    }

    fn report_fenced(&self, grain_type: &GrainType, fence: Fence) {
        let interface = grain_type.interface.name;
        tracing::warn!(interface, fence.shard, "the store refused a write");
    }
}

//! What state, reminders and posts need of the cluster.

use std::sync::Arc;

use orleans_core::store::Fence;
use orleans_core::{Error, ErrorKind, Result};

use super::deadlocks::tag_of;
use super::{Cluster, GuardedStore};
use crate::engine::{GrainEntry, GrainType, ShardAccess, ShardId, SiloState};
use crate::message::KeyHash;
use crate::support::watch;

impl Cluster {
    /// The silo's cluster. It fails as `Config` if the silo has no store.
    pub(crate) fn required(silo: &SiloState) -> Result<&Arc<Self>> {
        Self::of(silo).ok_or_else(|| {
            let message = "the silo has no store; give it one with `SiloBuilder::store`";
            Error::not_run(ErrorKind::Config, message)
        })
    }

    /// The store, which is opened now if that was put off.
    pub(crate) async fn store(self: &Arc<Self>) -> Result<Arc<GuardedStore>> {
        self.open(true).await
    }

    /// The fence for the grain's writes. It stays the same while the instance lives, so take it
    /// before the first load and keep it.
    ///
    /// It fails as `Config` for a stateless worker, and as `Unavailable` if the grain belongs to
    /// another silo.
    pub(crate) async fn fence(self: &Arc<Self>, entry: &GrainEntry) -> Result<Fence> {
        let has_one_owner = |(_, of): &(_, &GrainType)| of.options.stateless_workers.is_none();
        let Some((_, grain_type)) = entry.home().filter(has_one_owner) else {
            let message = "a stateless worker can have neither state nor reminders";
            return Err(Error::not_run(ErrorKind::Config, message));
        };
        let fence = || {
            let joined = self.joined.get()?;
            let id = self.gates().shard_of(grain_type.index, entry.key_hash);
            let fence = joined.fences[id.interface].load()[id.shard as usize];
            fence.filter(|_| self.gates().get(id).is_held())
        };
        if let Some(fence) = fence() {
            return Ok(fence);
        }
        self.open(true).await?;
        fence().ok_or_else(ShardAccess::moved)
    }

    /// Whether the shard of the grain with this key is served here.
    pub(crate) fn serves(&self, of: &GrainType, key: &str) -> bool {
        self.access.gates().is_some_and(|gates| {
            let id = gates.shard_of(of.index, KeyHash::of(key.as_bytes()));
            gates.get(id).state().is_served()
        })
    }

    /// The tag of the other silo that takes a grain's calls, as far as this one knows.
    pub(crate) fn owner_tag(&self, interface: &str, key: &str) -> Option<u64> {
        let view = self.view.borrow();
        let shard = KeyHash::of(key.as_bytes()).shard(view.map.shards);
        let number = *view
            .map
            .owners
            .get(interface)?
            .numbers
            .get(shard as usize)?;
        let owner = view.map.silos.get(number.checked_sub(1)? as usize)?;
        (owner.id != view.silo).then(|| tag_of(&owner.id))
    }

    /// Reports that the store refused a write under `fence`. If the silo still believes in that
    /// fence, it drops the shard's activations and finds out who owns it.
    pub(crate) fn report_fenced(&self, grain_type: &GrainType, fence: Fence) {
        if let Some(joined) = self.joined.get() {
            let (interface, shard) = (usize::from(grain_type.index), fence.shard);
            let id = ShardId { interface, shard };
            self.step(joined, |machine, _| machine.ownership.fenced(id, fence));
        }
    }

    /// Has the shard's grains deactivated in good order, and the shard claimed again.
    pub(crate) fn renew_fence(&self, grain_type: &GrainType, fence: Fence) {
        if let Some(joined) = self.joined.get() {
            let id = ShardId {
                interface: usize::from(grain_type.index),
                shard: fence.shard,
            };
            self.step(joined, |machine, _| {
                machine.ownership.renew_fence(id, fence)
            });
        }
    }

    /// The silo's store, unless it has none or has had no need to open it.
    pub(crate) async fn store_if_open(silo: &SiloState) -> Result<Option<Arc<GuardedStore>>> {
        match Self::of(silo).filter(|it| it.joined.get().is_some()) {
            Some(cluster) => cluster.store().await.map(Some),
            None => Ok(None),
        }
    }

    /// Follows the fences of one interface's shards that this silo serves, in the order of their
    /// numbers. One that is being handed off is among them only while it lingers. There are none
    /// until the store is open, so wait for some before asking for [`store`](Self::store).
    pub(crate) fn owned_shards(&self, of: &GrainType) -> watch::Receiver<Arc<[Fence]>> {
        self.owned[usize::from(of.index)].subscribe()
    }
}

//! What state and reminders share: their keys, their fence, and the answer to a write.

use std::sync::Arc;

use super::{IncarnationId, limits};
use crate::Result;

/// Names one state record or one reminder. The two kinds never collide.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct RecordKey {
    /// The name of the grain's interface. It is not empty and holds no NUL.
    pub interface: Arc<str>,
    /// The grain's key: any text, stored as its bytes.
    pub key: Arc<str>,
    /// The name of the state or the reminder: any text, stored as its bytes.
    pub name: Arc<str>,
}

impl RecordKey {
    /// Names the record `name` of the grain `key`.
    pub fn new(
        interface: impl Into<Arc<str>>,
        key: impl Into<Arc<str>>,
        name: impl Into<Arc<str>>,
    ) -> Self {
        Self {
            interface: interface.into(),
            key: key.into(),
            name: name.into(),
        }
    }

    /// Checks this against the [`limits`].
    pub fn check(&self) -> Result<()> {
        limits::check_interface(&self.interface)?;
        limits::check_size("the key", self.key.len(), limits::KEY_BYTES)?;
        limits::check_size("the name", self.name.len(), limits::NAME_BYTES)
    }
}

/// A writer's claim to own a shard of the written record's interface.
///
/// The store does not hash keys: the caller must always give the same shard for the same grain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Fence {
    /// The shard that the grain's key hashes to.
    pub shard: u32,
    /// The writer. An epoch alone is not enough, since a failover can hand one out twice.
    pub owner: IncarnationId,
    /// The epoch that the writer's claim returned.
    pub epoch: u64,
}

impl Fence {
    /// The fence of `owner`, who holds `shard` at `epoch`.
    pub fn new(shard: u32, owner: IncarnationId, epoch: u64) -> Self {
        Self {
            shard,
            owner,
            epoch,
        }
    }
}

/// The store's answer to one conditional write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict<T> {
    /// It is committed.
    Applied(T),
    /// The fence held, but the record was not as the writer expected. Nothing changed.
    Stale,
    /// The writer is dead, or does not own the shard at that epoch. Nothing changed.
    Fenced,
}

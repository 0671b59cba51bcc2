//! Who is in the cluster, and who owns which shard.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::{Fence, limits};
use crate::{Error, ErrorKind, Result};

/// One life of a silo, from joining until it leaves or is evicted. An id is never used again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IncarnationId(Uuid);

impl IncarnationId {
    /// A new id.
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }

    /// The id with these bits.
    pub const fn from_u128(bits: u128) -> Self {
        Self(Uuid::from_u128(bits))
    }

    /// The id's bits.
    pub const fn as_u128(self) -> u128 {
        self.0.as_u128()
    }
}

impl fmt::Display for IncarnationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for IncarnationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An interface that a silo hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hosted {
    /// The interface's name.
    pub interface: Arc<str>,
    /// The version of it that the silo was built with.
    pub version: u32,
}

impl Hosted {
    /// `interface`, hosted at `version`.
    pub fn new(interface: impl Into<Arc<str>>, version: u32) -> Self {
        Self {
            interface: interface.into(),
            version,
        }
    }
}

/// A live incarnation. Only `draining` and `renewals` change after it joins.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Which incarnation this is.
    pub id: IncarnationId,
    /// How long others must watch `renewals` stand still before they evict it. A store rounds it
    /// up to whole milliseconds.
    pub lease: Duration,
    /// The `host:port` that others reach it at, or `None` if it does not listen.
    pub address: Option<String>,
    /// What it hosts.
    pub interfaces: Vec<Hosted>,
    /// Whether it is handing its shards off, and wants no more.
    pub draining: bool,
    /// How often it has renewed its lease. [`Store::join`](super::Store::join) ignores this.
    pub renewals: u64,
}

impl Member {
    /// A member that does not listen and hosts nothing.
    pub fn new(id: IncarnationId, lease: Duration) -> Self {
        Self {
            id,
            lease,
            address: None,
            interfaces: Vec::new(),
            draining: false,
            renewals: 0,
        }
    }

    /// Sets the address that others reach it at.
    #[must_use]
    pub fn advertising(mut self, address: impl Into<String>) -> Self {
        self.address = Some(address.into());
        self
    }

    /// Adds an interface that it hosts.
    #[must_use]
    pub fn hosting(mut self, interface: impl Into<Arc<str>>, version: u32) -> Self {
        self.interfaces.push(Hosted::new(interface, version));
        self
    }

    /// The lease as it is stored: in milliseconds, rounded up so that nobody evicts early.
    pub fn lease_millis(&self) -> i64 {
        i64::try_from(self.lease.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX)
    }

    /// Checks this against the [`limits`].
    pub fn check(&self) -> Result<()> {
        if self.lease.is_zero() {
            return Err(Error::not_run(ErrorKind::Config, "the lease is zero"));
        }
        if let Some(address) = &self.address {
            limits::check_text("the advertised address", address, limits::ADDRESS_BYTES)?;
        }
        let mut interfaces = self.interfaces.iter();
        interfaces.try_for_each(|hosted| limits::check_interface(&hosted.interface))
    }
}

/// The answer to [`Store::renew`](super::Store::renew).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Renewal {
    /// Nobody can evict the incarnation until one lease after the renewal was *sent*.
    Renewed {
        /// The database's present [`timeline`](Cursor::timeline).
        timeline: u64,
    },
    /// The incarnation has ended, or the store does not know it. Join as a new one.
    Evicted,
}

/// A shard, and the epoch that the caller last saw it at. A shard that was never claimed is at 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ShardEpoch {
    /// The interface's name.
    pub interface: Arc<str>,
    /// The shard's number.
    pub shard: u32,
    /// The epoch that the change is conditional on.
    pub epoch: u64,
}

impl ShardEpoch {
    /// Shard `shard` of `interface`, last seen at `epoch`.
    pub fn new(interface: impl Into<Arc<str>>, shard: u32, epoch: u64) -> Self {
        Self {
            interface: interface.into(),
            shard,
            epoch,
        }
    }

    /// Checks this against the [`limits`].
    pub fn check(&self) -> Result<()> {
        limits::check_interface(&self.interface)?;
        limits::check_shard(self.shard)
    }
}

/// A shard's row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShardRecord {
    /// The interface's name.
    pub interface: Arc<str>,
    /// The shard's number.
    pub shard: u32,
    /// Who claimed it last, unless it was released. The row does not change when its owner dies:
    /// an owner that is not among the [`members`](ClusterView::members) of the same or a later
    /// view is dead.
    pub owner: Option<IncarnationId>,
    /// Raised by every claim and every release. Of two rows on one timeline, the one with the
    /// higher epoch is the newer.
    pub epoch: u64,
}

impl ShardRecord {
    /// A row as it was read.
    pub fn new(
        interface: impl Into<Arc<str>>,
        shard: u32,
        owner: Option<IncarnationId>,
        epoch: u64,
    ) -> Self {
        Self {
            interface: interface.into(),
            shard,
            owner,
            epoch,
        }
    }

    /// What the row's owner writes under, if it has one.
    pub fn fence(&self) -> Option<Fence> {
        Some(Fence::new(self.shard, self.owner?, self.epoch))
    }

    /// What claims or releases the shard as this row shows it.
    pub fn seen(&self) -> ShardEpoch {
        ShardEpoch::new(self.interface.clone(), self.shard, self.epoch)
    }
}

/// A place in the history of the shard rows. The default lies before all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cursor {
    /// Changes when the database may have lost commits, as in a failover; compare it only for
    /// equality. Epochs and versions may then have gone back, so a silo must drop its activations
    /// and what it knew of the shards.
    pub timeline: u64,
    /// Grows with every change of a shard row.
    pub revision: u64,
}

impl Cursor {
    /// The place `revision` on `timeline`.
    pub fn new(timeline: u64, revision: u64) -> Self {
        Self { timeline, revision }
    }
}

/// The answer to [`Store::poll`](super::Store::poll).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterView {
    /// What to pass to the next poll.
    pub cursor: Cursor,
    /// Every live member, ordered by id.
    pub members: Vec<Member>,
    /// The rows that changed, in no particular order.
    pub shards: Vec<ShardRecord>,
    /// Whether `shards` is every row there is, and replaces all that the caller knew. That is so
    /// when the caller's cursor is at revision 0, on another timeline, or ahead of the store.
    pub complete: bool,
}

impl ClusterView {
    /// The view at `cursor`, for a caller who was at `since`.
    pub fn new(
        since: Cursor,
        cursor: Cursor,
        members: Vec<Member>,
        shards: Vec<ShardRecord>,
    ) -> Self {
        let complete = Self::known_revision(since, cursor) == 0;
        Self {
            cursor,
            members,
            shards,
            complete,
        }
    }

    /// The revision whose later changes a store at `cursor` owes to a caller who was at `since`.
    pub fn known_revision(since: Cursor, cursor: Cursor) -> u64 {
        let continues = since.timeline == cursor.timeline && since.revision <= cursor.revision;
        if continues { since.revision } else { 0 }
    }
}

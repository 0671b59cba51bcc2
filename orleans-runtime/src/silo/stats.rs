//! A silo's counters.

/// What a silo has counted since it started. The counters are always on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub(crate) completed_work_items: u64,
    pub(crate) direct_turns: u64,
    pub(crate) lock_contentions: u64,
    pub(crate) ring_retries: u64,
    pub(crate) overflows: u64,
    pub(crate) activations: u64,
}

impl Stats {
    /// Items taken from the IO queue and run. An item is one activation's stretch of work, which
    /// may hold several turns.
    pub fn completed_work_items(&self) -> u64 {
        self.completed_work_items
    }

    /// Turns that their callers ran, without the IO queue.
    pub fn direct_turns(&self) -> u64 {
        self.direct_turns
    }

    /// Acquisitions of the silo's own locks whose first try failed. Locks inside tokio and the
    /// allocator can't be seen.
    pub fn lock_contentions(&self) -> u64 {
        self.lock_contentions
    }

    /// Pushes to a lane's ring that missed on their first try.
    pub fn ring_retries(&self) -> u64 {
        self.ring_retries
    }

    /// Pushes that found a lane's ring full and spilled. Nothing is lost by that.
    pub fn overflows(&self) -> u64 {
        self.overflows
    }

    /// How many grains are active now.
    pub fn activations(&self) -> u64 {
        self.activations
    }
}

//! Ends an instance at an operator's request.

use std::sync::Arc;

use super::{Generation, GrainEntry, Stop};

impl GrainEntry {
    /// Asks the instance to end after its turns, with its hook.
    pub(crate) fn evict(self: &Arc<Self>, generation: Generation) {
        if self.lifecycle.request(generation, Stop::Deactivate) {
            self.wake();
        }
    }

    /// Has the instance dropped if it has a turn that waits, which is cut short. Queued calls get a fresh one.
    pub(crate) fn cut_short(self: &Arc<Self>, generation: Generation) {
        let contentions = &self.node().contentions;
        self.lifecycle
            .with_resources(generation, contentions, |it| it.is_to_be_cut_short = true);
        self.lifecycle.request_inspection();
        self.wake();
    }
}

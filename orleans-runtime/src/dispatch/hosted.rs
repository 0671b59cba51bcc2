//! A slot together with what runs it.

use std::sync::Arc;

use super::{Clock, Host, Ledger, Phase, Slot};
use crate::cluster::Gate;
use crate::grain::GrainType;

/// It is looked up once for a call or a run, since other cores may be writing beside the slot's fields.
#[derive(Clone, Copy)]
pub(crate) struct Hosted<'a> {
    pub(crate) slot: &'a Arc<Slot>,
    pub(crate) ledger: &'a Ledger,
    pub(crate) host: &'a Host,
    pub(crate) grain_type: &'a GrainType,
    /// Its shard's, if it has one owner in a cluster.
    pub(crate) gate: Option<&'a Gate>,
}

impl<'a> Hosted<'a> {
    /// Gives `None` if the interface is not hosted here.
    #[inline(always)]
    pub(crate) fn of(slot: &'a Arc<Slot>) -> Option<Self> {
        let (host, grain_type) = slot.home()?;
        Some(Self {
            slot,
            ledger: slot.ledger(),
            host,
            grain_type,
            gate: host.gate(grain_type, slot),
        })
    }

    /// Whether the silo takes any call for it.
    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.host.phase() == Phase::Serving && self.gate.is_none_or(Gate::is_open)
    }

    /// Whether no other silo can have taken its shard by now.
    #[inline(always)]
    pub(crate) fn has_lease(&self, clock: &mut Clock) -> bool {
        match (self.gate, &self.host.cluster) {
            (Some(_), Some(cluster)) => cluster.has_lease_at(clock.now(self.ledger)),
            _ => true,
        }
    }
}

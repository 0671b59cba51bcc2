//! Every setting of a silo and of a type of grain. `docs/configuration.md` is checked against these.

use std::time::Duration;

use orleans_core::Result;
use orleans_core::queue::QueueKind;

use super::{Bytes, Setting, Settings};
use crate::config::{GrainOptions, SiloConfig};

impl Settings for SiloConfig {
    const ALL: &[Setting<Self>] = crate::__settings! {
        advertise: Option<String>,
            "The host:port at which others reach this silo, if not the one it listens on.";
        cluster: String, "The cluster's name, which keeps applications apart in one database.";
        shards: u32, "Shards for each interface. The first silo to use a store fixes it.";
        lease: Duration, "How long the silo may miss the store before others take its grains.";
        lanes: Option<usize>, "How many turns may run in parallel, if fewer than the workers.";
        queue: QueueKind, "What the IO queue is made of: ring, mutex, spin or hybrid.";
        call_timeout: Duration, "How long a call made here waits, unless it has a deadline.";
        activate_timeout: Duration, "How long activating a grain may take.";
        deactivate_timeout: Duration, "How long deactivating a grain may take.";
        drain_timeout: Duration, "How long a drain waits for running and queued calls.";
        slow_turn: Duration, "A turn that runs this long is logged.";
        method_stats: bool, "Count each method's calls even before `admin` or `top` asks.";
        trace_ratio: f64, "The share of the calls outside any trace that begin one, from 0 to 1.";
        max_activations: usize, "How many grains may be active.";
        memory_limit: Option<Bytes>,
            "Idle grains are shed near this much memory, if not near the cgroup's limit. 0 is off.";
        max_message in limits: Bytes, "The size limit of a call's arguments, or of its result.";
        max_network_bytes in limits: Bytes, "Memory for what came from or waits for the network.";
        max_connections in limits: usize, "How many connections the silo accepts.";
        max_calls_per_connection in limits: usize, "Unanswered calls allowed on one connection.";
        max_bytes_per_connection in limits: Bytes, "The most that those calls may add up to.";
        max_streams_per_connection in limits: usize, "Streaming replies allowed on one connection.";
        connect_timeout in limits: Duration, "How long a connection and its handshake may take.";
        heartbeat_timeout in limits: Duration, "A peer that is silent this long is disconnected.";
    };

    fn check(&self) -> Result<()> {
        self.check()
    }
}

impl Settings for GrainOptions {
    const ALL: &[Setting<Self>] = crate::__settings! {
        idle_after: Duration, "A grain that has had no call for this long is deactivated.";
        mailbox: usize, "How many calls may wait for one grain.";
        max_overlap: usize, "How many `&self` turns of one grain may be under way.";
        stateless_workers: Option<usize>, "Activations that each key may have on each silo.";
        direct_turns: bool, "Let a local caller run an idle grain's turn itself.";
        turn_limit: Option<Duration>, "A turn that runs this long is cut short, with its instance.";
    };

    fn check(&self) -> Result<()> {
        self.check()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fmt::Debug;

    use super::*;

    /// Compares a table with the fields that `Debug` shows, leaving out those that only hold others.
    fn assert_complete<T: Settings + Debug + Default>() {
        let shown = format!("{:#?}", T::default());
        let fields = shown.lines().filter(|line| !line.ends_with('{'));
        let fields = fields.filter_map(|line| Some(line.split_once(": ")?.0.trim()));
        let named: BTreeSet<_> = T::ALL.iter().map(|setting| setting.name).collect();
        assert_eq!(fields.collect::<BTreeSet<_>>(), named);
    }

    #[test]
    fn every_field_is_a_setting() {
        assert_complete::<SiloConfig>();
        assert_complete::<GrainOptions>();
    }
}

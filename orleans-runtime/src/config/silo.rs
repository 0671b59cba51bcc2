//! Settings for a whole silo.

use std::time::Duration;

use orleans_core::Result;
use orleans_core::queue::QueueKind;
use orleans_core::store::limits;

use crate::config::Limits;
use crate::support::check_range;

/// A silo's settings. A value out of range fails the silo's start.
///
/// ```
/// # use orleans::prelude::*;
/// # use orleans::SiloConfig;
/// # use std::time::Duration;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let config = SiloConfig::new().cluster("shop").call_timeout(Duration::from_secs(5));
/// let silo = Silo::builder().config(config.clone()).start().await?;
///
/// let refused = Silo::builder().config(config.shards(0)).start().await;
/// assert_eq!(refused.unwrap_err().kind(), ErrorKind::Config);
/// # silo.shutdown().await }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SiloConfig {
    pub(crate) call_timeout: Duration,
    pub(crate) activate_timeout: Duration,
    pub(crate) deactivate_timeout: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) slow_turn: Duration,
    pub(crate) method_stats: bool,
    pub(crate) trace_ratio: f64,
    pub(crate) max_activations: usize,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) limits: Limits,
    pub(crate) lanes: Option<usize>,
    pub(crate) queue: QueueKind,
    pub(crate) cluster: String,
    pub(crate) shards: u32,
    pub(crate) lease: Duration,
    pub(crate) advertise: Option<String>,
}

impl SiloConfig {
    /// The defaults.
    pub fn new() -> Self {
        let timeout = Duration::from_secs(30);
        Self {
            call_timeout: timeout,
            activate_timeout: timeout,
            deactivate_timeout: timeout,
            drain_timeout: timeout,
            slow_turn: Duration::from_secs(5),
            method_stats: false,
            trace_ratio: 1.0,
            max_activations: 1 << 24,
            memory_limit: None,
            limits: Limits::default(),
            lanes: None,
            queue: QueueKind::default(),
            cluster: "default".to_owned(),
            shards: 1024,
            lease: Duration::from_secs(10),
            advertise: None,
        }
    }

    /// How long a call made in this silo waits, unless it sets or inherits a deadline. The default
    /// is 30 s.
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.call_timeout = timeout;
        self
    }

    /// How long `activate` may take. The default is 30 s.
    pub fn activate_timeout(mut self, timeout: Duration) -> Self {
        self.activate_timeout = timeout;
        self
    }

    /// How long `on_deactivate` may take. The default is 30 s.
    pub fn deactivate_timeout(mut self, timeout: Duration) -> Self {
        self.deactivate_timeout = timeout;
        self
    }

    /// How long a shutdown waits for running and queued calls. The default is 30 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.drain_timeout = timeout;
        self
    }

    /// Logs a warning for each turn that runs this long, or up to half as long again, with what it
    /// waits for. The default is 5 s.
    ///
    /// A turn that blocks its thread is found only on a multi-threaded runtime.
    pub fn slow_turn(mut self, after: Duration) -> Self {
        self.slow_turn = after;
        self
    }

    /// Counts calls, errors and latency for each method, for [`Silo::method_stats`](crate::Silo::method_stats).
    /// It reads the cycle counter once for each turn. It is off by default, and on with the admin
    /// port and while `orleans top` is connected.
    pub fn method_stats(mut self, enabled: bool) -> Self {
        self.method_stats = enabled;
        self
    }

    /// The share, from 0 to 1, of the calls, timers and reminders outside any trace that begin one. The
    /// others cost nearly nothing, whereas a span that the exporter's sampler drops has been made
    /// already. It needs the feature `opentelemetry`. The default is 1.
    pub fn trace_ratio(mut self, ratio: f64) -> Self {
        self.trace_ratio = ratio;
        self
    }

    /// How many grains may be active. A call that needs one more is refused as `Overloaded`. The
    /// default is 16,777,216.
    pub fn max_activations(mut self, activations: usize) -> Self {
        self.max_activations = activations;
        self
    }

    /// How many bytes the whole process may have resident. From 85% of that, idle grains are
    /// deactivated as [`Shed`](crate::DeactivationReason::Shed), least recently used first.
    ///
    /// The default is the limit of the process's cgroup, if it has one. Zero turns shedding off.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// How long a call's arguments, or its result, may be when encoded for a connection. A
    /// longer one fails as `TooLarge`. The smaller of the two ends' limits holds.
    /// The default is 16 MiB.
    pub fn max_message(mut self, bytes: usize) -> Self {
        self.limits.max_message = bytes;
        self
    }

    /// The silo's budget for what came from the network or waits for it: buffers, requests in
    /// mailboxes and in turns, unwritten replies, and calls on their way to other silos. Each
    /// connection may have a share. Past that a call is refused as `Overloaded`, or waits if it is
    /// one-way. The default is 512 MiB, and the least 1 MiB.
    pub fn max_network_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_network_bytes = bytes;
        self
    }

    /// How many connections the silo accepts. One more is refused as `Overloaded`. The default is
    /// 10,000.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.limits.max_connections = connections;
        self
    }

    /// How many calls may be unanswered on one connection. One more is refused as `Overloaded`, or
    /// waits if it is one-way. The default is 131,072.
    pub fn max_calls_per_connection(mut self, calls: usize) -> Self {
        self.limits.max_calls_per_connection = calls;
        self
    }

    /// Once the unanswered requests of one connection add up to this many bytes, a call is refused
    /// as `Overloaded`, or waits if it is one-way. The default is 64 MiB.
    pub fn max_bytes_per_connection(mut self, bytes: usize) -> Self {
        self.limits.max_bytes_per_connection = bytes;
        self
    }

    /// How many streaming replies may be open, or asked for, on one connection. A call for one more
    /// is refused as `Overloaded`. The default is 16,384.
    pub fn max_streams_per_connection(mut self, streams: usize) -> Self {
        self.limits.max_streams_per_connection = streams;
        self
    }

    /// How long making a connection may take, with its handshake. The default is 5 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.limits.connect_timeout = timeout;
        self
    }

    /// How long a peer may be silent, or leave its replies unread, before it is disconnected. Live
    /// peers send heartbeats. The default is 10 s.
    pub fn heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.limits.heartbeat_timeout = timeout;
        self
    }

    /// Caps how many turns run in parallel. The default, and the most, is one for each worker of
    /// the runtime.
    ///
    /// Direct turns, and turns that have blocked their thread for over 5 ms, don't count against it.
    pub fn lanes(mut self, lanes: usize) -> Self {
        self.lanes = Some(lanes);
        self
    }

    /// What the IO queue's lanes are made of. The default is the lock-free ring.
    pub fn queue(mut self, kind: QueueKind) -> Self {
        self.queue = kind;
        self
    }

    /// The cluster's name, which keeps applications apart in one database. The default is
    /// `default`.
    pub fn cluster(mut self, name: impl Into<String>) -> Self {
        self.cluster = name.into();
        self
    }

    /// Into how many shards each interface's keys are divided, from 1 to 65,536. The first silo
    /// ever to use the store fixes it. The default is 1,024.
    pub fn shards(mut self, shards: u32) -> Self {
        self.shards = shards;
        self
    }

    /// How long this silo may go without reaching the store before others take over its grains,
    /// from 100 ms to an hour. The default is 10 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// The `host:port` at which other silos and clients reach this one. The default is the address
    /// that it listens on.
    pub fn advertise(mut self, address: impl Into<String>) -> Self {
        self.advertise = Some(address.into());
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        limits::check_cluster_name(&self.cluster)?;
        check_range("shards", self.shards, 1..=limits::SHARDS)?;
        let leases = Duration::from_millis(100)..=Duration::from_secs(3600);
        check_range("lease", self.lease, leases)?;
        for (name, timeout) in [
            ("call_timeout", self.call_timeout),
            ("slow_turn", self.slow_turn),
            ("activate_timeout", self.activate_timeout),
            ("deactivate_timeout", self.deactivate_timeout),
        ] {
            check_range(name, timeout, Duration::from_millis(1)..=Duration::MAX)?;
        }
        self.limits.check()?;
        check_range("trace_ratio", self.trace_ratio, 0.0..=1.0)?;
        check_range("max_activations", self.max_activations, 1..=usize::MAX)?;
        check_range("lanes", self.lanes.unwrap_or(1), 1..=4096)
    }
}

impl Default for SiloConfig {
    fn default() -> Self {
        Self::new()
    }
}

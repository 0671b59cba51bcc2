//! What can happen to the cluster.

use std::fmt;

use clap::ValueEnum;

/// The silo that faults befall. It is the one whose address the client was given.
pub(super) const VICTIM: usize = 0;
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scenario {
    /// No fault: a client calls counters
    Ping,
    /// No fault: a client calls grains that each call eight counters
    Fanout,
    /// SIGTERM and replace each silo in turn, then add one
    Rolling,
    /// Replace silos of the --other build with this one's in turn, and then go back
    Upgrade,
    /// SIGKILL one silo
    Crash,
    /// SIGSTOP one silo until others have its grains, then SIGCONT
    Freeze,
    /// Stop PostgreSQL, or cut every silo off from the one at --store
    DatabaseOutage,
    /// Cut one silo off from the database
    DatabasePartition,
    /// Cut one silo off from the others, both ways, while clients reach all
    PeerPartition,
    /// Let no silo or client reach one silo
    Unreachable,
    /// SIGKILL every silo, and start one on a new address
    CrashAll,
    /// Start all silos at once, and call one counter through each
    SimultaneousStart,
    /// Offer ten times the calls that the cluster serves
    Overload,
    /// Let grains, clients and one silo come and go, and check that the others' memory stays flat
    Soak,
}

impl Scenario {
    /// A SQLite file has no connection to cut, and a frozen process may hold its lock.
    pub(super) fn needs_postgres(self) -> bool {
        matches!(
            self,
            Self::Freeze | Self::DatabaseOutage | Self::DatabasePartition
        )
    }

    /// The others measure the counters' speed, which transfers would disturb, or run a build that
    /// may have no transactions.
    pub(super) fn has_transfers(self) -> bool {
        !matches!(self, Self::Ping | Self::Fanout | Self::Upgrade)
    }

    /// These read `/proc`.
    pub(super) fn needs_linux(self) -> bool {
        matches!(self, Self::PeerPartition | Self::Soak)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no scenario is skipped");
        f.pad(value.get_name())
    }
}

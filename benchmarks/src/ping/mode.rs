//! The rows of `concurrent-ping`.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use orleans_bench::flag;
use orleans_bench::load::Load;
use orleans_bench::network::TlsFlags;
use orleans_bench::silo::Setup;

use super::{Settings, clustered, grains, relayed, tcp_echo, tokio_actor};

/// Who calls what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Mode {
    /// Callers in a silo with a SQLite file, a listener and the admin port, each with its own grain
    Deployed,
    /// The same, with an incoming filter that passes each call on
    Filtered,
    /// Callers in a deployed silo, all with one grain
    DeployedHot,
    /// Callers in a silo with no store and no port, each with its own grain, through the IO queue
    Hosted,
    /// The same, with direct turns
    HostedDirect,
    /// Callers in the silo, all with one grain
    Hot,
    /// Callers on one client connection over loopback TCP, each with its own grain
    Client,
    /// The same, of a deployed silo, and with TLS if its flags are given
    DeployedClient,
    /// Callers in a silo that does not host their grains, which another does, over loopback TCP
    SiloToSilo,
    /// Callers on one client, whose grains are spread over two silos
    TwoSilos,
    /// Callers in the silo, with a new reference for every call, over 100,000 live grains
    FreshReference,
    /// Reference: a tokio task for each caller, with an unbounded mpsc and a oneshot
    TokioActor,
    /// Reference: one such task for all callers
    TokioHot,
    /// Reference: bytes echoed over loopback TCP, on a connection for each caller
    TcpEcho,
    /// For `calibrate`: a deployed silo, in which `--work-ns` slows one of three methods
    #[value(hide = true)]
    Relayed,
}

impl Mode {
    /// Starts the mode's system and its callers, on threads of their own.
    pub fn start(self, settings: &Settings) -> Result<Load> {
        let own = |caller| caller;
        match self {
            Self::Deployed => grains::hosted::<false>(settings, Setup::Deployed, own),
            Self::Filtered => grains::hosted::<false>(settings, Setup::Filtered, own),
            Self::DeployedHot => grains::hosted::<false>(settings, Setup::Deployed, |_| 0),
            Self::Hosted => grains::hosted::<false>(settings, Setup::Bare, own),
            Self::HostedDirect => grains::hosted::<true>(settings, Setup::Bare, own),
            Self::Hot => grains::hosted::<false>(settings, Setup::Bare, |_| 0),
            Self::Client => grains::client(settings, Setup::Bare, &TlsFlags::default()),
            Self::DeployedClient => grains::client(settings, Setup::Deployed, &settings.tls),
            Self::Relayed => relayed::load(settings),
            Self::SiloToSilo => clustered::silo_to_silo(settings),
            Self::TwoSilos => clustered::two_silos(settings),
            Self::FreshReference => grains::fresh_reference(settings),
            Self::TokioActor => tokio_actor::load(settings, settings.concurrency),
            Self::TokioHot => tokio_actor::load(settings, 1),
            Self::TcpEcho => tcp_echo::load(settings),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&flag::name(self))
    }
}

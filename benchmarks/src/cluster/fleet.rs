//! The silo processes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use orleans::store::IncarnationId;
use orleans_bench::usage::kilobytes_field;
use tempfile::TempDir;

use super::args::Args;
use super::journal::{self, Entry};
use super::late_writes::Lateness;
use super::proxy::Proxy;
use super::scenario::{Scenario, VICTIM};
use super::silo::{self, Orders};
use super::store;

/// Small enough for an overload to fill within seconds.
const OVERLOAD_MAILBOX: usize = 16;

pub(super) struct Fleet {
    pub(super) cluster: String,
    /// What new silos run, if not this program.
    pub(super) program: Option<PathBuf>,
    store: String,
    folder: TempDir,
    /// Every one that was ever started, by its number.
    pub(super) silos: Vec<Process>,
}

/// A silo, which is killed when this is dropped.
pub(super) struct Process {
    child: Child,
    log: PathBuf,
    journal: PathBuf,
    /// Whether it is meant to be running.
    pub(super) is_wanted: bool,
    /// What it advertises, once it listens.
    pub(super) address: Option<String>,
    /// Its name in the cluster, when that last settled.
    pub(super) incarnation: Option<IncarnationId>,
    /// What the scenario cuts: the way to its port, or its way to the database.
    pub(super) proxy: Option<Proxy>,
    advertises_proxy: bool,
}

impl Fleet {
    pub(super) fn new(store: String, program: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            program,
            cluster: format!("bench-{}", IncarnationId::random()),
            store,
            folder: tempfile::tempdir().context("cannot make a temporary directory")?,
            silos: Vec::new(),
        })
    }

    /// Starts a silo, and gives its number without waiting for it.
    pub(super) async fn launch(&mut self, args: &Args) -> Result<usize> {
        let number = self.silos.len();
        let path = |kind| self.folder.path().join(format!("{number}.{kind}"));
        let (log, journal) = (path("log"), path("journal"));
        File::create(&journal)?;

        let mut command = Command::new(
            self.program
                .clone()
                .map_or_else(std::env::current_exe, Ok)?,
        );
        let lease = args.lease().as_millis();
        command.args([
            "--listen=127.0.0.1:0".to_owned(),
            format!("--cluster={}", self.cluster),
            format!("--workers={}", args.workers),
            format!("--lease={lease}ms"),
            format!("--heartbeat-timeout={lease}ms"),
            format!("--connect-timeout={}ms", lease / 2),
        ]);
        let (mut proxy, mut advertises_proxy, mut store) = (None, false, self.store.clone());
        match args.scenario {
            Scenario::Overload => {
                command.arg(format!("--grain=counter.mailbox={OVERLOAD_MAILBOX}"));
            }
            Scenario::PeerPartition | Scenario::Unreachable => {
                advertises_proxy = true;
                let proxy = proxy.insert(Proxy::open().await?);
                command.arg(format!("--advertise={}", proxy.address));
            }
            Scenario::DatabasePartition | Scenario::DatabaseOutage
                if args.scenario == Scenario::DatabasePartition || args.store.is_some() =>
            {
                let (before, server, after) = store::split_at_server(&self.store)?;
                let proxy = proxy.insert(Proxy::open().await?);
                proxy.lead_to(server);
                store = format!("{before}{}{after}", proxy.address);
            }
            _ => {}
        }
        let orders = Orders {
            number,
            journal: journal.clone(),
            store,
            cluster: self.cluster.clone(),
            is_soak: args.scenario == Scenario::Soak,
            lateness: (args.scenario == Scenario::Freeze && number == VICTIM).then(|| Lateness {
                first_key: args.counters(),
                hold: args.lease(),
                without_fencing: args.without_fencing,
            }),
        };
        // The user's own settings, such as ORLEANS_STORE, are not meant for these silos.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ORLEANS_") {
                command.env_remove(name);
            }
        }
        // In a group of its own, a frozen silo is woken by the kernel if the benchmark dies.
        let child = (command.process_group(0))
            .env(silo::VARIABLE, serde_json::to_string(&orders)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?)
            .spawn();
        self.silos.push(Process {
            child: child.context("cannot start a silo")?,
            log,
            journal,
            is_wanted: true,
            address: None,
            incarnation: None,
            proxy,
            advertises_proxy,
        });
        Ok(number)
    }

    pub(super) fn wanted(&mut self) -> impl Iterator<Item = &mut Process> {
        self.silos.iter_mut().filter(|silo| silo.is_wanted)
    }

    pub(super) fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.silos.iter().flat_map(|silo| &silo.proxy)
    }

    /// Fails if a silo has ended by itself.
    pub(super) fn check_alive(&mut self) -> Result<()> {
        for silo in self.wanted() {
            if let Some(status) = silo.status()? {
                bail!("a silo ended with {status}: {}", silo.last_words());
            }
        }
        Ok(())
    }

    /// Of each silo that is meant to be running, by its number.
    pub(super) fn resident_bytes(&self) -> Option<BTreeMap<usize, u64>> {
        let size =
            |silo: &Process| kilobytes_field(&format!("/proc/{}/status", silo.id()), "VmRSS:");
        let wanted = self.silos.iter().enumerate().filter(|it| it.1.is_wanted);
        wanted
            .map(|(number, silo)| Some((number, size(silo)?)))
            .collect()
    }
}

impl Process {
    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether its log says that it listens. If so, it has an [`address`](Self::address).
    pub(super) fn listens(&mut self) -> Result<bool> {
        if self.address.is_none() {
            let log = fs::read_to_string(&self.log)?;
            let mut lines = log.split_inclusive('\n');
            let line = lines.find(|line| line.contains("listening") && line.ends_with('\n'));
            if let Some((_, address)) = line.and_then(|line| line.trim().split_once("address=")) {
                self.address = Some(
                    match self.proxy.as_ref().filter(|_| self.advertises_proxy) {
                        Some(proxy) => {
                            proxy.lead_to(address.to_owned());
                            proxy.address.to_string()
                        }
                        None => address.to_owned(),
                    },
                );
            }
        }
        Ok(self.address.is_some())
    }

    /// Sends the signal of this name. Nobody else has the id while the child has not been reaped.
    pub(super) fn signal(&mut self, name: &str) -> Result<()> {
        ensure!(self.status()?.is_none(), "a silo ended by itself");
        let kill = format!("kill -s {name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status()?;
        ensure!(status.success(), "cannot send SIG{name} to a silo");
        Ok(())
    }

    pub(super) fn kill(&mut self) {
        self.is_wanted = false;
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub(super) fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub(super) fn journal(&self) -> Result<Vec<Entry>> {
        journal::read(&self.journal)
    }

    pub(super) fn last_words(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        log.lines().last().unwrap_or_default().to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

//! Real databases, and silos in processes of their own.

use std::fmt::Debug;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use orleans::prelude::*;
use orleans::{Silo, SiloConfig};
use orleans_postgres::Throwaway;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_durable-silo");

pub struct Database {
    pub url: String,
    pub cluster: String,
    pub lease: Duration,
    pub folder: TempDir,
    pub server: Option<Throwaway>,
}

impl Database {
    /// Its lease is so long that a restart which waited it out would fail any test.
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            url: format!("sqlite://{}/orleans.db", folder.path().display()),
            cluster: "default".to_owned(),
            lease: Duration::from_secs(3600),
            folder,
            server: None,
        }
    }

    pub fn postgres(server: Throwaway) -> Self {
        Self {
            url: server.url().to_owned(),
            cluster: server.cluster_name(),
            lease: Duration::from_secs(10),
            folder: tempfile::tempdir().unwrap(),
            server: Some(server),
        }
    }

    /// SQLite, and PostgreSQL if there is one.
    pub fn each() -> impl Iterator<Item = Self> {
        let postgres = Throwaway::any().map(Self::postgres);
        std::iter::once(Self::sqlite()).chain(postgres)
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("orleans.db")
    }

    pub fn config(&self) -> SiloConfig {
        SiloConfig::new().cluster(&self.cluster).lease(self.lease)
    }

    /// Starts a silo in this process.
    pub async fn start(&self, silo: orleans::SiloBuilder) -> Silo {
        let silo = silo.config(self.config()).store(&self.url);
        silo.start().await.unwrap()
    }

    /// Gives `command`, which must end by naming [`PROGRAM`], the flags for this database.
    pub fn flags<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let lease = format!("{}ms", self.lease.as_millis());
        command.args(["--store", &self.url, "--cluster", &self.cluster]);
        command.args(["--lease", &lease, "--shards", "16"])
    }

    pub async fn spawn(&self) -> Process {
        let spawned = Process::spawn(self.flags(&mut Command::new(PROGRAM))).await;
        spawned.unwrap_or_else(|log| panic!("the silo did not start:\n{log}"))
    }
}

pub struct Process {
    child: Child,
    pub client: Client,
    log: JoinHandle<String>,
}

impl Process {
    /// Gives the silo's log if it ends without listening.
    pub async fn spawn(command: &mut Command) -> Result<Self, String> {
        command.args(["--listen", "127.0.0.1:0", "--workers", "2"]);
        command.args(["--log", "debug"]).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut log = String::new();
        while let Some(line) = lines.next_line().await.unwrap() {
            log = log + &line + "\n";
            if let Some((_, address)) = line.split_once("listening address=") {
                let client = Client::connect(address.trim()).await.unwrap();
                let log = tokio::spawn(async move {
                    while let Ok(Some(line)) = lines.next_line().await {
                        log = log + &line + "\n";
                    }
                    log
                });
                return Ok(Self { child, client, log });
            }
        }
        Err(log)
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// Sends SIGKILL, and gives the log.
    pub async fn kill(mut self) -> String {
        let ended = self.child.try_wait().unwrap();
        self.child.kill().await.unwrap();
        let log = self.log.await.unwrap();
        assert_eq!(ended, None, "the silo ended by itself:\n{log}");
        log
    }
}

/// Tries `attempt` until it succeeds.
pub async fn eventually<T, E: Debug, F>(mut attempt: impl FnMut() -> F) -> T
where
    F: Future<Output = Result<T, E>>,
{
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => assert!(Instant::now() < deadline, "still {error:?}"),
        }
        sleep(Duration::from_millis(20)).await;
    }
}

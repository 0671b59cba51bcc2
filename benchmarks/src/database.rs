//! The database of one run.

use anyhow::{Context, Result, ensure};
use orleans::store::Store;
use orleans_bench::load;
use orleans_bench::report::Report;
use orleans_postgres::{PostgresStore, Throwaway};
use orleans_sqlite::SqliteStore;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

const SPARE_CONNECTIONS: usize = 50;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Kind {
    Sqlite,
    Postgres,
}

pub(crate) enum Database {
    /// The user's own, which outlives the run.
    Given(String),
    Throwaway(Throwaway),
    File(TempDir),
}

pub(crate) fn is_postgres(url: &str) -> bool {
    url.starts_with("postgres://") || url.starts_with("postgresql://")
}

pub(crate) async fn open_store(url: &str, cluster: &str) -> Result<Box<dyn Store>> {
    Ok(if is_postgres(url) {
        Box::new(PostgresStore::open(url, cluster).await?)
    } else {
        Box::new(SqliteStore::open(url, cluster).await?)
    })
}

pub(crate) async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

pub(crate) async fn alter_system(client: &Client, setting: &str) -> Result<()> {
    let statement = format!("ALTER SYSTEM SET {setting}");
    Ok(client.batch_execute(&statement).await?)
}

impl Database {
    /// Has a server of our own, which nobody uses yet, take a pool of this size beside the silos.
    pub(crate) fn allow_connections(&self, pool: usize) -> Result<()> {
        let Self::Throwaway(server) = self else {
            return Ok(());
        };
        let most = format!("max_connections = {}", pool + SPARE_CONNECTIONS);
        load::runtime(1)?
            .block_on(async { alter_system(&connect(server.url()).await?, &most).await })?;
        server.restart();
        Ok(())
    }

    /// The one that is `given`, or else the best that this machine can make.
    pub(crate) fn choose(given: Option<&str>) -> Result<Self> {
        let Some(url) = given else {
            return Self::postgres().map_or_else(Self::sqlite, Ok);
        };
        ensure!(
            is_postgres(url) || url.starts_with("sqlite://"),
            "--store must be `sqlite://PATH` or `postgres://...`, which processes can share"
        );
        Ok(Self::Given(url.to_owned()))
    }

    /// A new one of each kind that this machine can make. The report says if any was skipped.
    pub(crate) fn each_of(kinds: &[Kind], report: &mut Report) -> Result<Vec<Self>> {
        let mut databases = Vec::new();
        for kind in kinds {
            let database = match kind {
                Kind::Sqlite => Some(Self::sqlite()?),
                Kind::Postgres => Self::postgres(),
            };
            match database {
                Some(database) => databases.push(database),
                None => report.note("PostgreSQL is not installed, and was skipped."),
            }
        }
        ensure!(!databases.is_empty(), "PostgreSQL is not installed");
        Ok(databases)
    }

    /// Gives `None` if PostgreSQL is not installed.
    pub(crate) fn postgres() -> Option<Self> {
        Throwaway::private().map(Self::Throwaway)
    }

    pub(crate) fn sqlite() -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary directory")?;
        Ok(Self::File(folder))
    }

    pub(crate) fn url(&self) -> String {
        match self {
            Self::Given(url) => url.clone(),
            Self::Throwaway(server) => server.url().to_owned(),
            Self::File(folder) => format!("sqlite://{}/bench.db", folder.path().display()),
        }
    }

    pub(crate) fn is_postgres(&self) -> bool {
        is_postgres(&self.url())
    }

    pub(crate) fn name(&self) -> &'static str {
        if self.is_postgres() {
            "postgres"
        } else {
            "sqlite"
        }
    }
}

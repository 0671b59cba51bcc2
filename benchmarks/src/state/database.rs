//! A database that lasts for one run.

use anyhow::{Context, Result};
use orleans_postgres::Throwaway;
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Kind {
    Sqlite,
    Postgres,
}

pub(super) enum Database {
    Sqlite(TempDir),
    Postgres(Throwaway),
}

impl Database {
    /// Gives `None` if PostgreSQL is wanted and not installed.
    pub(super) fn create(kind: Kind) -> Result<Option<Self>> {
        Ok(match kind {
            Kind::Sqlite => {
                let folder = tempfile::tempdir().context("cannot make a temporary directory")?;
                Some(Self::Sqlite(folder))
            }
            Kind::Postgres => Throwaway::private().map(Self::Postgres),
        })
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "sqlite",
            Self::Postgres(_) => "postgres",
        }
    }

    pub(super) fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite://{}/silo.db", folder.path().display()),
            Self::Postgres(server) => server.url().to_owned(),
        }
    }
}

//! What operators, and the removal of erased rows, need of a store.

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{Receiver, Sender};

use super::{Fence, Inbox, PostRecord, RecordKey, Verdict, limits};
use crate::{Error, ErrorKind, Result};

/// How many of a table's rows one transaction of a purge deletes.
pub const PURGED_ROWS: usize = 10_000;

/// Listing, purging, export and import. Only this project's stores implement it so far, and its methods
/// may change in any release. See [`Store::upkeep`](super::Store::upkeep).
#[async_trait]
pub trait Upkeep: Send + Sync {
    /// Whether the database has the tables for commits, which the methods for collections and posts need.
    #[doc(hidden)]
    async fn has_commits(&self) -> Result<bool>;

    /// Up to `limit` keys that have a value or a reminder, in byte order, from `from` on.
    #[doc(hidden)]
    async fn list_keys(&self, interface: &str, from: &str, limit: usize) -> Result<Vec<String>>;

    /// Up to `limit` state rows of one interface, by key and name, from `from` on.
    #[doc(hidden)]
    async fn list_states(&self, from: &RecordKey, limit: usize) -> Result<Vec<StateRow>>;

    /// The names of up to `limit` of a grain's collections, in order.
    #[doc(hidden)]
    async fn list_collections(&self, grain: &Inbox, limit: usize) -> Result<Vec<String>>;

    /// Up to `limit` of a grain's delayed posts with their due times, the earliest first. It may read
    /// every delayed post.
    #[doc(hidden)]
    async fn delayed_posts(&self, grain: &Inbox, limit: usize) -> Result<Vec<(i64, PostRecord)>>;

    /// Deletes each row that is still erased and at that version, under its fence, and says whether it
    /// did. Versions then start again, so no write of the record may be on its way.
    #[doc(hidden)]
    async fn forget_states(&self, rows: &[ErasedRow]) -> Result<Vec<bool>>;

    /// Deletes up to [`PURGED_ROWS`] of a grain's rows in each table, and gives their number. Of its
    /// posts it deletes only the delayed ones. No write of the grain may be on its way.
    #[doc(hidden)]
    async fn purge(&self, grain: &Inbox, fence: Fence) -> Result<Verdict<usize>>;

    /// Sends the cluster's number of shards, and then one snapshot of its [`TABLES`] without erased rows.
    #[doc(hidden)]
    async fn export(&self, rows: Sender<Vec<Row>>) -> Result<()> {
        drop(rows);
        Err(no_transfers())
    }

    /// Stores all rows or none, in a cluster that has neither data nor live silos. `None` commits them.
    /// They have passed [`Row::check`], and none is [`Row::Shards`].
    #[doc(hidden)]
    async fn import(&self, rows: Receiver<Option<Vec<Row>>>) -> Result<()> {
        drop(rows);
        Err(no_transfers())
    }
}

fn no_transfers() -> Error {
    Error::not_run(
        ErrorKind::Config,
        "only SQLite and PostgreSQL stores export and import",
    )
}

/// A state row without its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct StateRow {
    pub key: RecordKey,
    pub version: u64,
    /// `None` if it is erased.
    pub size: Option<usize>,
}

/// A state row to forget.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct ErasedRow {
    pub key: RecordKey,
    pub fence: Fence,
    pub version: u64,
}

/// A table of grains' data, which has the same columns in each database.
pub struct Table {
    /// Without its `orleans_`.
    pub name: &'static str,
    /// All but `cluster`. The last holds the row's bulk.
    pub columns: &'static [(&'static str, Column)],
    /// How many of the first columns put its rows in order.
    pub key_columns: usize,
    /// Whether a database has it only once it has been prepared for commits.
    pub is_addition: bool,
}

/// What a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    /// An interface's name.
    Interface,
    /// UTF-8 of up to so many bytes, stored as bytes.
    Name(usize),
    /// Up to so many bytes.
    Bytes(usize),
    /// The same, or null.
    MaybeBytes(usize),
    /// A number from 0 to this.
    Count(i64),
    /// Any number.
    Number,
    /// The same, or null.
    MaybeNumber,
    /// A number that the database gives, so that an import leaves it out.
    Identity,
}

/// The tables of an export. Their names and columns are its format.
pub const TABLES: [Table; 4] = {
    use Column::*;
    const INTERFACE: (&str, Column) = ("interface", Interface);
    const KEY: (&str, Column) = ("key", Name(limits::KEY_BYTES));
    const NAME: (&str, Column) = ("name", Name(limits::NAME_BYTES));
    const U32: Column = Count(u32::MAX as i64);
    const FORMAT: (&str, Column) = ("format", U32);
    const VALUE: (&str, Column) = ("value", Bytes(limits::VALUE_BYTES));
    [
        Table {
            name: "states",
            columns: &[
                INTERFACE,
                KEY,
                NAME,
                ("version", Count(i64::MAX / 2)),
                FORMAT,
                VALUE,
            ],
            key_columns: 3,
            is_addition: false,
        },
        Table {
            name: "reminders",
            columns: &[
                INTERFACE,
                KEY,
                NAME,
                ("shard", U32),
                ("generation", Number),
                ("due", Number),
                ("schedule", Bytes(limits::VALUE_BYTES)),
            ],
            key_columns: 3,
            is_addition: false,
        },
        Table {
            name: "items",
            columns: &[
                INTERFACE,
                KEY,
                NAME,
                ("item", Name(limits::KEY_BYTES)),
                ("expires", MaybeNumber),
                FORMAT,
                VALUE,
            ],
            key_columns: 4,
            is_addition: true,
        },
        Table {
            name: "posts",
            columns: &[
                ("id", Identity),
                INTERFACE,
                KEY,
                ("state", Count(2)),
                ("since", Number),
                ("sender", Number),
                ("tries", U32),
                ("retry_at", MaybeNumber),
                ("error", MaybeBytes(limits::VALUE_BYTES)),
                ("call", Bytes(limits::POST_BYTES)),
            ],
            key_columns: 1,
            is_addition: true,
        },
    ]
};

impl Table {
    /// Its columns' names with commas between them, and with `Identity` only if `all`.
    pub fn names(&self, all: bool) -> String {
        let wanted = self
            .columns
            .iter()
            .filter(|(_, column)| all || *column != Column::Identity);
        Vec::from_iter(wanted.map(|(name, _)| *name)).join(", ")
    }

    /// The same for its key's columns.
    pub fn key_names(&self) -> String {
        Vec::from_iter(
            self.columns[..self.key_columns]
                .iter()
                .map(|(name, _)| *name),
        )
        .join(", ")
    }

    /// The name of its last column.
    pub fn bulk(&self) -> &'static str {
        self.columns[self.columns.len() - 1].0
    }
}

/// A part of an export.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    /// The cluster's number of shards.
    Shards(u32),
    /// A row of the table with this place in [`TABLES`].
    Of(usize, Vec<Cell>),
}

/// One column of a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Cell {
    Null,
    Number(i64),
    Text(String),
    Bytes(Bytes),
}

impl Row {
    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        let Self::Of(_, cells) = self else { return 8 };
        cells
            .iter()
            .map(|cell| 8 + cell.bytes().map_or(0, <[u8]>::len))
            .sum()
    }

    /// Checks that a row from a file fits its table.
    pub fn check(&self) -> Result<()> {
        let Self::Of(table, cells) = self else {
            return Ok(());
        };
        let wrong =
            |what: &str| Error::not_run(ErrorKind::Codec, format_args!("a row has a wrong {what}"));
        let table = TABLES
            .get(*table)
            .filter(|it| it.columns.len() == cells.len());
        for ((name, column), cell) in table
            .ok_or_else(|| wrong("table"))?
            .columns
            .iter()
            .zip(cells)
        {
            let size = cell.bytes().map(<[u8]>::len);
            let fits = match (*column, cell) {
                (Column::MaybeBytes(_) | Column::MaybeNumber, Cell::Null) => true,
                (Column::Interface, Cell::Text(text)) => limits::check_interface(text).is_ok(),
                (Column::Name(most) | Column::Bytes(most) | Column::MaybeBytes(most), _) => {
                    size.is_some_and(|it| it <= most)
                }
                (Column::Count(most), Cell::Number(number)) => (0..=most).contains(number),
                (Column::Number | Column::MaybeNumber | Column::Identity, Cell::Number(_)) => true,
                _ => false,
            };
            fits.then_some(()).ok_or_else(|| wrong(name))?;
        }
        Ok(())
    }
}

impl Cell {
    /// Its bytes, if it is text or bytes. Bytes that are UTF-8 may read as text.
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            Self::Null | Self::Number(_) => None,
        }
    }

    /// Its number, if it is one.
    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }
}

/// Why an import is refused, if it is.
pub fn check_importable(live_silos: bool, data: bool) -> Result<()> {
    let why = match (live_silos, data) {
        (true, _) => {
            "the cluster has live silos; stop them first. One that crashed counts until another has run"
        }
        (_, true) => "the cluster has data; import into an empty one",
        _ => return Ok(()),
    };
    Err(Error::not_run(ErrorKind::Conflict, why))
}

/// The error of an export or import whose other end has gone.
pub fn abandoned() -> Error {
    Error::not_run(ErrorKind::Unavailable, "the transfer was given up")
}

/// The error of an export of a cluster that no silo has used.
pub fn never_used() -> Error {
    Error::not_run(
        ErrorKind::Config,
        "no silo has used that cluster of the store; check its URL and the cluster's name",
    )
}

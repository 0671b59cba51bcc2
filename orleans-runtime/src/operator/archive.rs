//! The format of an export, which every later release reads.
//!
//! It is a line that names it, and then records, each a length in four bytes and that much CBOR. A record
//! of no length ends them. Then comes the XXH3-64 of all before it. Numbers are little-endian.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use orleans_core::store::upkeep::{self, Cell, Row, TABLES};
use orleans_core::store::{Store, Upkeep, limits};
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::spawn_blocking;
use twox_hash::XxHash3_64;

use crate::cluster::open_url;
use crate::message::KeyHash;

const FIRST_LINE: &[u8; 17] = b"orleans export 1\n";
const LONGEST_RECORD: usize = limits::VALUE_BYTES + (2 << 20);
/// How many pages may wait between the store and the file.
const PAGES: usize = 2;
const PAGE_BYTES: usize = 1 << 20;

/// How far an export or an import has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// Values, entries, reminders and posts.
    pub rows: u64,
    /// Of the export.
    pub bytes: u64,
}

/// A file, and the sum and size of what has passed.
struct Summed<F> {
    file: F,
    sum: XxHash3_64,
    progress: Progress,
}

impl<F> Summed<F> {
    fn new(file: F) -> Self {
        Self {
            file,
            sum: XxHash3_64::new(),
            progress: Progress::default(),
        }
    }

    fn note(&mut self, bytes: &[u8]) {
        std::hash::Hasher::write(&mut self.sum, bytes);
        self.progress.bytes += bytes.len() as u64;
    }

    fn sum(&self) -> [u8; 8] {
        std::hash::Hasher::finish(&self.sum).to_le_bytes()
    }
}

impl<W: Write> Summed<W> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.note(bytes);
        self.file.write_all(bytes).map_err(unwritable)
    }
}

impl<R: Read> Summed<R> {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.file
            .read_exact(bytes)
            .map_err(|cause| match cause.kind() {
                io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
                _ => Error::failed(cause).context("cannot read the export"),
            })?;
        self.note(bytes);
        Ok(())
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    /// Gives `None` after the last.
    fn row(&mut self) -> Result<Option<Row>> {
        let mut record = match u32::from_le_bytes(self.take()?) as usize {
            0 => return Ok(None),
            length @ ..=LONGEST_RECORD => vec![0; length],
            _ => return Err(damaged("a record is too long")),
        };
        self.fill(&mut record)?;
        let row = codec::decode::<Row>(&record).and_then(|row| row.check().map(|()| row));
        row.map(Some).map_err(damaged)
    }
}

fn unwritable(cause: io::Error) -> Error {
    Error::failed(cause).context("cannot write the export")
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::not_run(
        ErrorKind::Codec,
        format_args!("the export is damaged: {why}"),
    )
}

fn upkeep_of(store: &dyn Store) -> &dyn Upkeep {
    store.upkeep().expect("every store that has a URL has it")
}

/// One side's failure makes the other give up, so prefer the error that is not just that.
fn first_cause<T>(store: Result<()>, file: Result<T>) -> Result<T> {
    match (store, file) {
        (Err(error), file)
            if file.is_ok() || error.to_string() != upkeep::abandoned().to_string() =>
        {
            Err(error)
        }
        (_, file) => file,
    }
}

pub(super) async fn export<W: Write + Send + 'static>(
    url: &str,
    cluster: &str,
    out: W,
    mut progress: impl FnMut(Progress) + Send + 'static,
) -> Result<(W, Progress)> {
    // Opening it would make one.
    if let Some(path) = url
        .strip_prefix("sqlite://")
        .filter(|it| !Path::new(it).exists())
    {
        return Err(Error::not_run(
            ErrorKind::Config,
            format_args!("there is no file {path}"),
        ));
    }
    let store = open_url(url, cluster).await?;
    let (rows, pages) = mpsc::channel(PAGES);
    let writing = spawn_blocking(move || write_rows(out, pages, &mut progress));
    let exported = upkeep_of(&*store).export(rows).await;
    let mut out = first_cause(exported, writing.await.map_err(Error::failed)?)?;
    // Only now, so that an export that has failed never looks whole.
    let ending = spawn_blocking(move || {
        out.put(&[0; 4])?;
        out.put(&out.sum())?;
        let mut file = out
            .file
            .into_inner()
            .map_err(|it| unwritable(it.into_error()))?;
        file.flush()
            .map_err(unwritable)
            .map(|()| (file, out.progress))
    });
    ending.await.map_err(Error::failed)?
}

fn write_rows<W: Write>(
    out: W,
    mut pages: Receiver<Vec<Row>>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Summed<BufWriter<W>>> {
    let (mut out, mut record) = (
        Summed::new(BufWriter::with_capacity(PAGE_BYTES, out)),
        Vec::new(),
    );
    while let Some(page) = pages.blocking_recv() {
        for row in page {
            match row {
                Row::Shards(_) => out.put(FIRST_LINE)?,
                Row::Of(..) => out.progress.rows += 1,
            }
            record.clear();
            codec::encode(&row, &mut record)?;
            out.put(&(record.len() as u32).to_le_bytes())?;
            out.put(&record)?;
        }
        progress(out.progress);
    }
    Ok(out)
}

pub(super) async fn import(
    url: &str,
    cluster: &str,
    input: impl Read + Send + 'static,
    mut progress: impl FnMut(Progress) + Send + 'static,
) -> Result<Progress> {
    let mut input = Summed::new(BufReader::with_capacity(PAGE_BYTES, input));
    let opening = spawn_blocking(move || read_head(&mut input).map(|shards| (input, shards)));
    let (mut input, shards) = opening.await.map_err(Error::failed)??;
    let store = open_url(url, cluster).await?;
    // A silo that has run there has fixed the number already.
    let shards = store.shard_count(shards).await?;
    let (pages, rows) = mpsc::channel(PAGES);
    let reading = spawn_blocking(move || read_rows(&mut input, shards, &pages, &mut progress));
    let imported = upkeep_of(&*store).import(rows).await;
    first_cause(imported, reading.await.map_err(Error::failed)?)
}

fn read_head(input: &mut Summed<impl Read>) -> Result<u32> {
    let why = match input.take::<{ FIRST_LINE.len() }>() {
        Ok(line) if line == *FIRST_LINE => None,
        Ok(line) if line.starts_with(b"orleans export ") => {
            Some("the export is from a newer release")
        }
        Ok([0x1f, 0x8b, ..] | [0x28, 0xb5, ..]) => {
            Some("the file is compressed; pipe it through its decompressor")
        }
        Err(error) if error.kind() != ErrorKind::Codec => return Err(error),
        _ => Some("the file is not one that `orleans export` wrote"),
    };
    match why.map_or_else(
        || input.row(),
        |why| Err(Error::not_run(ErrorKind::Codec, why)),
    )? {
        Some(Row::Shards(shards)) => Ok(shards),
        _ => Err(damaged("it lacks the number of shards")),
    }
}

fn read_rows(
    input: &mut Summed<impl Read>,
    shards: u32,
    pages: &Sender<Option<Vec<Row>>>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Progress> {
    let send = |page| pages.blocking_send(page).map_err(|_| upkeep::abandoned());
    let (mut page, mut bytes) = (Vec::new(), 0);
    while let Some(mut row) = input.row()? {
        place_reminder(&mut row, shards);
        input.progress.rows += 1;
        bytes += page.push_mut(row).size();
        if bytes >= PAGE_BYTES {
            send(Some(std::mem::take(&mut page)))?;
            bytes = 0;
            progress(input.progress);
        }
    }
    if input.sum() != input.take()? {
        return Err(damaged("its checksum is wrong"));
    }
    if input.take::<1>().is_ok() {
        return Err(damaged("more follows its end"));
    }
    send(Some(page))?;
    send(None).map(|()| input.progress)
}

/// Gives a reminder the shard that its grain has in the new cluster.
fn place_reminder(row: &mut Row, shards: u32) {
    if let Row::Of(table, cells) = row
        && TABLES[*table].name == "reminders"
        && let [_, key, _, shard, ..] = &mut cells[..]
    {
        *shard = Cell::Number(
            KeyHash::of(key.bytes().unwrap_or_default())
                .shard(shards)
                .into(),
        );
    }
}

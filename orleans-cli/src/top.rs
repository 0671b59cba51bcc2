//! `orleans top`.

use std::collections::HashMap;
use std::io::{self, Write};
use std::num::NonZero;
use std::time::Duration;

use clap::Args;
use console::{Term, truncate_str};
use futures::future::join_all;
use orleans_core::{Error, ErrorKind};
use orleans_runtime::__private::inspect::{self, Activity, Member};
use orleans_runtime::Client;
use tokio::time::{MissedTickBehavior, timeout};

use crate::cluster::{self, Connection};
use crate::failure::Result;
use crate::frame::Frame;
use crate::terminal::{self, to_json};

/// How long one silo may hold up a frame.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Options {
    /// The time between frames
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = crate::time)]
    interval: Duration,
    /// Stop after this many frames. The default is to go on until Ctrl-C
    #[arg(long, value_name = "N")]
    count: Option<NonZero<u64>>,
}

/// A silo, and its last answer.
struct Watched {
    member: Member,
    client: Option<Client>,
    last: Option<Activity>,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let mut silos = Vec::new();
    follow_members(&mut silos, connection.open().await?, connection).await?;
    let mut ticks = tokio::time::interval(options.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let screen = Term::stdout();

    // Rates need two samples, so the first is not shown.
    for index in 0..=options.count.map_or(u64::MAX, NonZero::get) {
        ticks.tick().await;
        let answers = join_all(silos.iter_mut().map(|silo| silo.ask(connection))).await;
        let mut frame = Frame::default();
        for (silo, answer) in silos.iter_mut().zip(answers) {
            match answer? {
                Ok(now) => {
                    frame.add(silo.last.as_ref(), &now);
                    silo.last = Some(now);
                }
                Err(error) => frame.miss(cluster::name(&silo.member), &error),
            }
        }
        frame.rank();
        match screen.size_checked() {
            _ if index == 0 => {}
            _ if json => terminal::print([to_json(&frame)])?,
            Some((rows, columns)) => draw(&frame, rows.into(), columns.into(), index == 1)?,
            None => terminal::print(frame.lines(40).into_iter().chain([String::new()]))?,
        }
        // While no silo answers, the next frame tries the same ones again.
        let entry = match silos.iter().find_map(|silo| silo.client.clone()) {
            Some(client) => Ok(client),
            None => connection.open().await,
        };
        if let Ok(entry) = entry {
            let _ = timeout(PATIENCE, follow_members(&mut silos, entry, connection)).await;
        }
    }
    Ok(())
}

/// Adds the silos that have joined, and drops those that have left.
async fn follow_members(
    silos: &mut Vec<Watched>,
    entry: Client,
    connection: &Connection,
) -> Result {
    let status = inspect::status(&entry).await?;
    let known = silos.drain(..).map(|silo| (silo.member.id.clone(), silo));
    let mut known: HashMap<_, _> = known.collect();
    for member in connection.members(&status) {
        let mut silo = (known.remove(&member.id)).unwrap_or(Watched {
            member,
            client: None,
            last: None,
        });
        if Connection::is_entry(&silo.member, &status) {
            silo.client = Some(entry.clone());
        }
        silos.push(silo);
    }
    Ok(())
}

impl Watched {
    /// The outer error is the command's own, and the inner one this silo's.
    async fn ask(&mut self, connection: &Connection) -> Result<orleans_core::Result<Activity>> {
        let client = match self.client.take() {
            Some(client) => Ok(client),
            None => connection.open_to(&self.member).await?,
        };
        let answer = async {
            let client = client?;
            let activity = inspect::activity(&client).await?;
            self.client = Some(client);
            Ok(activity)
        };
        let silent = |_| Err(Error::not_run(ErrorKind::Timeout, "it does not answer"));
        Ok(timeout(PATIENCE, answer).await.unwrap_or_else(silent))
    }
}

/// Writes over the last frame. It sets no mode, so there is nothing to restore at Ctrl-C.
fn draw(frame: &Frame, rows: usize, columns: usize, is_first: bool) -> io::Result<()> {
    const CLEAR: &str = "\x1b[2J";
    const HOME: &str = "\x1b[H";
    const CLEAR_LINE: &str = "\x1b[2K";
    const CLEAR_BELOW: &str = "\x1b[J";

    let mut text = [if is_first { CLEAR } else { "" }, HOME].concat();
    let rows = rows.saturating_sub(1);
    for line in frame.lines(rows).iter().take(rows) {
        text += &[CLEAR_LINE, &truncate_str(line, columns, "…"), "\n"].concat();
    }
    let mut out = io::stdout().lock();
    out.write_all((text + CLEAR_BELOW).as_bytes())?;
    out.flush()
}

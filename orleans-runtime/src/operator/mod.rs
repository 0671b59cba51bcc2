//! Seeing and mending a cluster's grains, without their code.
//!
//! These are methods of [`Client`]: [`grains`](Client::grains), [`state`](Client::state),
//! [`purge`](Client::purge), [`evict`](Client::evict), [`turns`](Client::turns),
//! [`export`](Client::export) and [`import`](Client::import). They take an interface's name, and a key in
//! its [text form](orleans_core::Key).
//!
//! They read and destroy data, so they fail as `Denied` unless the client is a silo's own, has
//! [an operator's certificate](crate::Tls::OPERATOR_NAME), or reaches silos that listen on loopback without
//! TLS. Silos log each change with who made it, under the target `orleans::audit`.
//!
//! ```
#![doc = include_str!("../example_counter.txt")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<()> {
//! # let silo = Silo::builder().grain::<CounterGrain>().store("memory:").start().await?;
//! # let client = silo.client();
//! use orleans::operator::GrainQuery;
//!
//! client.grain::<CounterRef>("ada").add(1).await?;
//! for grain in client.grains(&GrainQuery::new(CounterRef::INTERFACE).prefix("a")).await? {
//!     client.purge(CounterRef::INTERFACE, &grain.key).await?;
//! }
//! assert_eq!(client.grain::<CounterRef>("ada").add(1).await?, 1);
//! # silo.shutdown().await }
//! ```

mod archive;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::time::Duration;

use futures::future::join_all;
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::time::{Instant, sleep};

pub use self::archive::Progress;
use crate::client::Client;
pub use crate::inspect::keys::{GrainQuery, ListedGrain};
use crate::inspect::mending::Eviction;
use crate::inspect::stored::{EntryQuery, GrainName};
pub use crate::inspect::stored::{
    PostStatus, StoredCollection, StoredGrain, StoredPost, StoredReminder, StoredValue,
};
pub use crate::inspect::turns::{AwaitedCall, RunningTurn};
use crate::inspect::{NoArguments, Question, SiloRef};
use crate::message::Value;

/// The pause before a purge looks for the grain's silo again.
const PAUSE: Duration = Duration::from_millis(100);

/// A build from before these commands takes each for a method that it lacks.
fn is_old(error: &Error) -> bool {
    error.kind() == ErrorKind::UnknownMethod
}

fn explained(error: Error) -> Error {
    match is_old(&error) {
        true => Error::not_run(
            ErrorKind::Config,
            "the silo runs a build without the operators' commands",
        ),
        false => error,
    }
}

impl Client {
    /// What each silo says, with its address or else its id.
    async fn ask_all<A: Clone + Send + 'static, T: Value>(
        &self,
        question: Question,
        arguments: A,
    ) -> Result<Vec<(String, Result<T>)>> {
        let silos = SiloRef::all(self).await?.into_iter().map(|(member, silo)| {
            let answer = silo.ask(question, arguments.clone());
            async { (member.address.unwrap_or(member.id), answer.await) }
        });
        Ok(join_all(silos).await)
    }

    /// What any silo says that knows the question.
    async fn ask_any<A: Clone + Send + 'static, T: Value>(
        &self,
        question: Question,
        arguments: A,
    ) -> Result<T> {
        let mut answer = SiloRef::any(self).ask(question, arguments.clone()).await;
        if answer.as_ref().is_err_and(is_old) {
            for (_, silo) in SiloRef::all(self).await? {
                if answer.as_ref().is_err_and(is_old) {
                    answer = silo.ask(question, arguments.clone()).await;
                }
            }
        }
        answer.map_err(explained)
    }

    /// A page of the grains that are stored or active, in the byte order of their keys. An empty page is
    /// the last. Silos of the first release don't say which of theirs are active.
    pub async fn grains(&self, query: &GrainQuery) -> Result<Vec<ListedGrain>> {
        let mut grains = BTreeMap::<String, (bool, bool)>::new();
        for (silo, keys) in self
            .ask_all::<_, Vec<String>>(Question::ActiveKeys, query.clone())
            .await?
        {
            let keys = keys.or_else(|it| {
                if is_old(&it) {
                    Ok(Vec::new())
                } else {
                    Err(it.context(silo))
                }
            })?;
            keys.into_iter()
                .for_each(|key| grains.entry(key).or_default().0 = true);
        }
        if !query.only_active {
            let keys: Vec<String> = self.ask_any(Question::StoredKeys, query.clone()).await?;
            keys.into_iter()
                .for_each(|key| grains.entry(key).or_default().1 = true);
        }
        let page = grains.into_iter().take(query.page_size());
        Ok(page
            .map(|(key, (is_active, is_stored))| ListedGrain {
                key,
                is_active,
                is_stored: (!query.only_active).then_some(is_stored),
            })
            .collect())
    }

    /// What the store has of one grain. It runs none of the grain's code, so it works on one that can't
    /// activate. Its parts are read one after another, not as one snapshot.
    pub async fn state(&self, interface: &str, key: &str) -> Result<StoredGrain> {
        self.ask_any(Question::State, GrainName::new(interface, key))
            .await
    }

    /// The next page of a [collection](StoredCollection) that has more.
    pub async fn entries(
        &self,
        interface: &str,
        key: &str,
        last_page: &StoredCollection,
    ) -> Result<StoredCollection> {
        let query = EntryQuery {
            grain: GrainName::new(interface, key),
            collection: last_page.name.clone(),
            after: last_page.entries.last().map(|entry| entry.name.clone()),
        };
        self.ask_any(Question::Entries, query).await
    }

    /// Ends the grain's activation, without `on_deactivate`, and deletes every row that it has: its values,
    /// collections, reminders, and the posts that wait for it. Gives their number.
    ///
    /// No earlier write can bring it back, and the next call starts from nothing. A turn that keeps it
    /// waiting for over two seconds is cut short. After an error some rows may be gone, so purge again.
    pub async fn purge(&self, interface: &str, key: &str) -> Result<u64> {
        let (grain, began) = (GrainName::new(interface, key), Instant::now());
        loop {
            let (mut is_hosted, mut failure) = (false, None);
            for (silo, answer) in self.ask_all(Question::Purge, grain.clone()).await? {
                match answer {
                    Ok(Some(rows)) => return Ok(rows),
                    Ok(None) => is_hosted = true,
                    Err(error) if error.kind() == ErrorKind::UnknownInterface => {
                        _ = failure.get_or_insert(error)
                    }
                    // It may be one that has died, and whose grains will move.
                    Err(error) if is_old(&error) || error.kind() == ErrorKind::Unavailable => {
                        failure = Some(explained(error).context(silo));
                    }
                    Err(error) => return Err(error),
                }
            }
            let is_hopeless = !is_hosted
                && failure
                    .as_ref()
                    .is_some_and(|it| it.kind() != ErrorKind::Unavailable);
            if is_hopeless || began.elapsed() >= self.node.timeouts.call_timeout() {
                let unowned = || {
                    Error::new(
                        ErrorKind::Timeout,
                        Outcome::Unknown,
                        "no silo took the grain in time",
                    )
                };
                return Err(failure
                    .filter(|it| is_hopeless || it.kind() != ErrorKind::UnknownInterface)
                    .unwrap_or_else(unowned));
            }
            sleep(PAUSE).await;
        }
    }

    /// Deactivates the grain once its running turns have ended, and says whether it was active. Queued calls
    /// get a fresh instance.
    pub async fn evict(&self, interface: &str, key: &str) -> Result<bool> {
        self.end(Eviction {
            grain: GrainName::new(interface, key),
            force: false,
        })
        .await
    }

    /// As [`evict`](Self::evict), but turns that are waiting are cut short, and fail as `Unavailable` and
    /// `Unknown`. Then `on_deactivate` does not run. Nothing can stop a turn that holds its thread.
    pub async fn force_evict(&self, interface: &str, key: &str) -> Result<bool> {
        self.end(Eviction {
            grain: GrainName::new(interface, key),
            force: true,
        })
        .await
    }

    async fn end(&self, eviction: Eviction) -> Result<bool> {
        let answers = self.ask_all::<_, bool>(Question::Evict, eviction).await?;
        let is_elsewhere = |error: &Error| error.kind() == ErrorKind::UnknownInterface;
        let is_hosted = answers
            .iter()
            .any(|(_, answer)| !answer.as_ref().is_err_and(is_elsewhere));
        let was_active = answers.iter().any(|(_, answer)| matches!(answer, Ok(true)));
        let mut failures = answers
            .into_iter()
            .filter_map(|(silo, answer)| Some(explained(answer.err()?).context(silo)));
        match failures.find(|it| !(is_hosted && is_elsewhere(it))) {
            Some(failure) if !was_active => Err(failure),
            _ => Ok(was_active),
        }
    }

    /// The turns that are running, oldest first, and up to 1,000 of each silo. Silos of the first release
    /// don't tell of theirs.
    pub async fn turns(&self) -> Result<Vec<RunningTurn>> {
        let mut all = Vec::new();
        for (silo, turns) in self
            .ask_all::<_, Vec<RunningTurn>>(Question::Turns, NoArguments {})
            .await?
        {
            let turns = turns.or_else(|it| {
                if is_old(&it) {
                    Ok(Vec::new())
                } else {
                    Err(it.context(&silo))
                }
            })?;
            all.extend(turns.into_iter().map(|turn| RunningTurn {
                silo: silo.clone(),
                ..turn
            }));
        }
        all.sort_by_key(|turn| std::cmp::Reverse(turn.age));
        Ok(all)
    }

    /// Writes one consistent snapshot of all the data of `cluster` in the store at `url`. Silos may be running.
    ///
    /// It goes to the store and to no silo, so it takes no client. `out` is used on a thread that may
    /// block, and is given back. `progress` is told of each page.
    pub async fn export<W: Write + Send + 'static>(
        url: &str,
        cluster: &str,
        out: W,
        progress: impl FnMut(Progress) + Send + 'static,
    ) -> Result<(W, Progress)> {
        archive::export(url, cluster, out, progress).await
    }

    /// Stores all of an [export](Self::export) in `cluster`, or none of it.
    ///
    /// It fails as `Conflict` if that cluster has data or live silos, and as `Codec` if the export is cut
    /// short or damaged. Posts get new ids, in their old order.
    pub async fn import(
        url: &str,
        cluster: &str,
        input: impl Read + Send + 'static,
        progress: impl FnMut(Progress) + Send + 'static,
    ) -> Result<Progress> {
        archive::import(url, cluster, input, progress).await
    }
}

//! Gathers the rows of many grains into few calls of the store.
//!
//! A batch is whatever has queued up by the time that the store can take another, so a lone row leaves at once. Large rows go in batches of their own,
//! one at a time, so that small ones pass them on a slow link.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::limits::BATCH_ROWS;
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::sync::{Notify, Semaphore, SemaphorePermit, oneshot};
use tokio::task::coop;
use tokio::time::{Instant, sleep};

use crate::engine::shutting_down;

/// How many rows may queue for the store. Further senders wait for room.
const QUEUED_ROWS: usize = 16 * BATCH_ROWS;
/// In bytes.
pub(crate) const LARGEST_SMALL_ROW: usize = 64 << 10;
/// The most bytes in a batch of small rows.
pub(super) const SMALL_BATCH: usize = 1 << 20;

/// Where a batcher's rows go.
pub(crate) trait Destination<Row, Answer> {
    /// How many bytes the row, or its answer, is expected to take.
    fn weigh(&self, row: &Row) -> usize;

    /// Gives one result for each row, or one error for them all.
    fn send(&self, rows: &[Row]) -> impl Future<Output = Result<Vec<Result<Answer>>>> + Send;

    /// How long the next batch waits, after one of so many rows that took so long.
    fn rest_after(&self, _rows: usize, _took: Duration) -> Duration {
        Duration::ZERO
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Size {
    Small,
    Large,
}

impl Size {
    /// The most bytes in a batch of more than one row.
    fn batch_bytes(self) -> usize {
        match self {
            Self::Small => SMALL_BATCH,
            Self::Large => 4 << 20,
        }
    }
}

type Reply<Answer> = oneshot::Sender<Result<Answer>>;
type Awaited<Answer> = oneshot::Receiver<Result<Answer>>;
type Queue<Row, Answer> = VecDeque<(Row, Reply<Answer>)>;

async fn answer<Answer>(awaited: Awaited<Answer>) -> Result<Answer> {
    awaited.await.unwrap_or_else(|_| {
        let message = "the silo stopped before the store answered";
        Err(Error::new(
            ErrorKind::ShuttingDown,
            Outcome::Unknown,
            message,
        ))
    })
}

/// A queue of rows for the store.
pub(crate) struct Batcher<Row, Answer> {
    /// By [`Size`]. A row counts as small until it is weighed, which is done as late as can be.
    queues: Mutex<[Queue<Row, Answer>; 2]>,
    /// By [`Size`].
    has_rows: [Notify; 2],
    /// Closed, under the lock of `queues`, once [`serve`](Self::serve) is dropped.
    room: Semaphore,
    /// Held by the first of those who wait for room in order, and how many they are.
    line: tokio::sync::Mutex<()>,
    in_line: Arc<()>,
}

impl<Row, Answer> Batcher<Row, Answer> {
    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            queues: Mutex::new(Default::default(), contentions),
            has_rows: Default::default(),
            room: Semaphore::new(QUEUED_ROWS),
            line: Default::default(),
            in_line: Arc::default(),
        }
    }

    /// Sends a row. If this is dropped, the row may or may not be sent.
    pub(crate) async fn submit(&self, row: Row) -> Result<Answer> {
        let permit = self.room.acquire().await.map_err(|_| shutting_down())?;
        answer(self.push(row, permit)?).await
    }

    /// As [`submit`](Self::submit), but rows keep the order of their first polls even if they must
    /// wait for room.
    pub(crate) async fn submit_in_order(&self, row: Row) -> Result<Answer> {
        let pushing = async {
            if Arc::strong_count(&self.in_line) == 1
                && let Ok(permit) = self.room.try_acquire()
            {
                return self.push(row, permit);
            }
            let _in_line = self.in_line.clone();
            let _first = self.line.lock().await;
            self.push(row, self.room.acquire().await.map_err(|_| shutting_down())?)
        };
        answer(coop::unconstrained(pushing).await?).await
    }

    fn push(&self, row: Row, permit: SemaphorePermit<'_>) -> Result<Awaited<Answer>> {
        let (reply, answer) = oneshot::channel();
        let mut queues = self.queues.lock();
        if self.room.is_closed() {
            return Err(shutting_down());
        }
        queues[Size::Small as usize].push_back((row, reply));
        permit.forget();
        drop(queues);
        self.has_rows[Size::Small as usize].notify_one();
        Ok(answer)
    }

    /// Sends batches of small rows, in order and at most `in_flight` at once, and beside them one
    /// of large rows.
    pub(crate) async fn serve(&self, in_flight: usize, to: &impl Destination<Row, Answer>) {
        let _close = CloseOnDrop(self);
        let sizes = std::iter::repeat_n(Size::Small, in_flight).chain([Size::Large]);
        join_all(sizes.map(|size| self.send_batches(size, to))).await;
    }

    async fn send_batches(&self, size: Size, to: &impl Destination<Row, Answer>) {
        let mut batch = (Vec::new(), Vec::new());
        loop {
            self.has_rows[size as usize].notified().await;
            self.fill(&mut batch, size, to);
            let (rows, replies) = &mut batch;
            if rows.is_empty() {
                continue;
            }
            let began = Instant::now();
            let results = to.send(rows).await;
            let rest = to.rest_after(rows.len(), began.elapsed());
            let results =
                results.unwrap_or_else(|error| rows.iter().map(|_| Err(error.clone())).collect());
            rows.clear();
            for (reply, result) in replies.drain(..).zip(results) {
                let _ = reply.send(result);
            }
            if !rest.is_zero() {
                sleep(rest).await;
            }
            // A store in memory never makes us wait.
            coop::consume_budget().await;
        }
    }

    fn fill(
        &self,
        batch: &mut (Vec<Row>, Vec<Reply<Answer>>),
        size: Size,
        to: &impl Destination<Row, Answer>,
    ) {
        let (mut bytes, mut abandoned) = (0, 0);
        let mut queues = self.queues.lock();
        while batch.0.len() < BATCH_ROWS
            && let Some((row, reply)) = queues[size as usize].pop_front()
        {
            let weight = to.weigh(&row);
            if reply.is_closed() {
                abandoned += 1;
            } else if size == Size::Small && weight > LARGEST_SMALL_ROW {
                queues[Size::Large as usize].push_back((row, reply));
            } else if bytes + weight > size.batch_bytes() && !batch.0.is_empty() {
                queues[size as usize].push_front((row, reply));
                break;
            } else {
                bytes += weight;
                batch.extend([(row, reply)]);
            }
        }
        let are_left = queues.each_ref().map(|queue| !queue.is_empty());
        drop(queues);
        self.room.add_permits(batch.0.len() + abandoned);
        for (has_rows, _) in self.has_rows.iter().zip(are_left).filter(|(_, left)| *left) {
            has_rows.notify_one();
        }
    }
}

/// Fails the rows that are queued, and all that come later.
struct CloseOnDrop<'a, Row, Answer>(&'a Batcher<Row, Answer>);

impl<Row, Answer> Drop for CloseOnDrop<'_, Row, Answer> {
    fn drop(&mut self) {
        let mut queues = self.0.queues.lock();
        self.0.room.close();
        let unsent = std::mem::take(&mut *queues);
        // Waking a grain may run it, and it may submit another row.
        drop(queues);
        for (_, reply) in unsent.into_iter().flatten() {
            let _ = reply.send(Err(shutting_down()));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::task::JoinHandle;

    use super::*;

    const COMMIT: Duration = Duration::from_millis(10);

    /// A row is its own weight. The answer is the row and the length of its batch.
    struct Echo;

    impl Destination<usize, (usize, usize)> for Echo {
        fn weigh(&self, row: &usize) -> usize {
            *row
        }

        async fn send(&self, rows: &[usize]) -> Result<Vec<Result<(usize, usize)>>> {
            sleep(COMMIT).await;
            Ok(rows.iter().map(|&row| Ok((row, rows.len()))).collect())
        }
    }

    type EchoBatcher = Arc<Batcher<usize, (usize, usize)>>;

    fn echo() -> (EchoBatcher, JoinHandle<()>) {
        let batcher = Arc::new(Batcher::new(&Contentions::default()));
        let served = batcher.clone();
        let task = tokio::spawn(async move { served.serve(1, &Echo).await });
        (batcher, task)
    }

    #[tokio::test(start_paused = true)]
    async fn a_lone_row_waits_only_for_its_commit() {
        for row in [7, 16 << 20] {
            let start = Instant::now();
            assert_eq!(echo().0.submit(row).await.unwrap(), (row, 1));
            assert_eq!(start.elapsed(), COMMIT);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn rows_share_batches_up_to_the_limits() {
        let (batcher, _) = echo();
        for (count, most_bytes, longest) in [
            (40_000, 100, BATCH_ROWS),
            (50, LARGEST_SMALL_ROW, 16),
            (9, 1 << 20, 4),
        ] {
            let rows = (0..count).map(|index| most_bytes - index % 100);
            let answers = join_all(rows.clone().map(|row| batcher.submit(row))).await;
            let (echoed, lengths): (Vec<_>, Vec<_>) = answers.into_iter().flatten().unzip();
            assert!(echoed.into_iter().eq(rows));
            assert_eq!(lengths.into_iter().max(), Some(longest));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_small_row_passes_large_ones() {
        let ((batcher, _), start) = (echo(), Instant::now());
        let large = join_all((0..20).map(|_| batcher.submit(4 << 20)));
        let small = batcher.submit(1).map(|_| start.elapsed());
        assert_eq!(tokio::join!(large, small).1, COMMIT);
        assert_eq!(start.elapsed(), 20 * COMMIT);
    }

    #[tokio::test(start_paused = true)]
    async fn abandoned_rows_are_not_sent_and_give_their_room_back() {
        let (batcher, _) = echo();
        for _ in 0..10 {
            assert!(batcher.submit(1).now_or_never().is_none());
        }
        assert_eq!(batcher.submit(2).await.unwrap(), (2, 1));
        assert_eq!(batcher.room.available_permits(), QUEUED_ROWS);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stop_leaves_only_the_batch_in_flight_unknown() {
        let (batcher, task) = echo();
        let outcome = |row| batcher.submit(row).map(|it| it.unwrap_err().outcome());
        let stop = sleep(COMMIT / 2).map(|()| task.abort());
        let (sent, queued, ()) = tokio::join!(outcome(4 << 20), outcome(4 << 20), stop);
        assert_eq!((sent, queued), (Outcome::Unknown, Outcome::NotRun));
        assert_eq!(outcome(1).await, Outcome::NotRun);
    }
}

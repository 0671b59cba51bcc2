//! A store in memory, any method of which fails or panics for as long as a test says.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use orleans::store::*;
use orleans::{Error, ErrorKind, Outcome, Result};

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    /// It fails with this kind, and applies nothing.
    Fails(ErrorKind),
    /// It fails, and may have been applied.
    Uncertain,
    /// It works, after this long.
    Takes(Duration),
    /// It works, after a minute.
    Stalls,
    /// It holds its thread until the store is healed, or fails after a minute.
    Blocks,
    /// It panics when it is called, before there is a future.
    PanicsAtOnce,
    PanicsWhenPolled,
    /// It never answers, and panics when it is given up on.
    PanicsWhenDropped,
}

#[derive(Debug, Default)]
pub struct FlakyStore {
    memory: MemoryStore,
    troubles: Mutex<HashMap<&'static str, Trouble>>,
    troubled_calls: Mutex<usize>,
    wait_for_turn: Option<Duration>,
    /// Dropped with the store.
    _bomb: Option<PanicOnDrop>,
}

impl FlakyStore {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Each batch of commits waits this long, and then takes latecomers.
    pub fn taking_turns(wait: Duration) -> Arc<Self> {
        Arc::new(Self {
            wait_for_turn: Some(wait),
            ..Self::default()
        })
    }

    pub fn panicking_when_dropped() -> Arc<Self> {
        let _bomb = Some(PanicOnDrop);
        Arc::new(Self {
            _bomb,
            ..Self::default()
        })
    }

    pub fn set(&self, method: &'static str, trouble: Trouble) {
        self.troubles.lock().unwrap().insert(method, trouble);
    }

    /// Has every method fail, as when the database is down.
    pub fn go_down(&self) {
        for method in METHODS {
            self.set(method, Trouble::Fails(ErrorKind::Storage));
        }
    }

    pub fn heal(&self) {
        self.troubles.lock().unwrap().clear();
    }

    /// How many calls have met trouble.
    pub fn troubled_calls(&self) -> usize {
        *self.troubled_calls.lock().unwrap()
    }

    fn call<'a, T: 'a>(
        &self,
        method: &str,
        sound: Answer<'a, T>,
        failed: impl FnOnce(Error) -> T + Send + 'a,
    ) -> Answer<'a, T> {
        let Some(trouble) = self.troubles.lock().unwrap().get(method).copied() else {
            return sound;
        };
        *self.troubled_calls.lock().unwrap() += 1;
        match trouble {
            Trouble::Fails(kind) => {
                Box::pin(async move { failed(Error::not_run(kind, "the database is away")) })
            }
            Trouble::Uncertain => {
                let error = Error::new(ErrorKind::Storage, Outcome::Unknown, "the line went dead");
                Box::pin(async { failed(error) })
            }
            Trouble::Takes(time) => after(time, sound),
            Trouble::Stalls => after(Duration::from_secs(60), sound),
            Trouble::Blocks => {
                for _ in 0..6000 {
                    if self.troubles.lock().unwrap().is_empty() {
                        return sound;
                    }
                    std::thread::sleep(Duration::from_millis(10));
                }
                bug()
            }
            Trouble::PanicsAtOnce => bug(),
            Trouble::PanicsWhenPolled => Box::pin(async { bug() }),
            Trouble::PanicsWhenDropped => Box::pin(async {
                let _armed = PanicOnDrop;
                std::future::pending().await
            }),
        }
    }
}

/// Unwinds without the panic hook, whose backtraces are slow.
fn bug() -> ! {
    std::panic::resume_unwind(Box::new("a bug in the store"))
}

#[derive(Debug)]
struct PanicOnDrop;

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        bug()
    }
}

type Answer<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

fn after<'a, T: 'a>(time: Duration, answer: Answer<'a, T>) -> Answer<'a, T> {
    Box::pin(async move {
        tokio::time::sleep(time).await;
        answer.await
    })
}

fn each<R, T>(rows: &[R]) -> impl FnOnce(Error) -> Vec<Result<T>> + Send + use<R, T> {
    let count = rows.len();
    move |error| (0..count).map(|_| Err(error.clone())).collect()
}

/// Written without `async_trait`, so that a method can panic before it makes its future.
macro_rules! methods {
    ($($name:ident<$($life:lifetime),*>($($argument:ident: $type:ty),*) -> $answer:ty, $failed:expr;)*) => {
        const METHODS: &[&str] = &[$(stringify!($name)),*];

        impl Store for FlakyStore {
            $(fn $name<'s, $($life,)* 'f>(&'s self, $($argument: $type),*) -> Answer<'f, $answer>
            where
                's: 'f,
                $($life: 'f,)*
            {
                self.call(stringify!($name), self.memory.$name($($argument),*), $failed)
            })*

            fn commit_with_late<'s: 'f, 'f>(
                &'s self,
                rows: Arc<[Commit]>,
                late: LateCommits,
            ) -> Answer<'f, Vec<Result<Verdict<()>>>> {
                Box::pin(async move {
                    let Some(wait) = self.wait_for_turn else {
                        return self.commit(&rows).await;
                    };
                    tokio::time::sleep(wait).await;
                    self.commit(&[rows, late()].concat()).await
                })
            }
        }
    };
}

methods! {
    shard_count<>(proposed: u32) -> Result<u32>, Err;
    join<'a>(member: &'a Member) -> Result<()>, Err;
    renew<>(id: IncarnationId) -> Result<Renewal>, Err;
    drain<>(id: IncarnationId) -> Result<()>, Err;
    leave<>(id: IncarnationId) -> Result<()>, Err;
    evict<>(id: IncarnationId, renewals: u64) -> Result<bool>, Err;
    poll<>(since: Cursor) -> Result<ClusterView>, Err;
    claim<'a>(owner: IncarnationId, shards: &'a [ShardEpoch]) -> Result<Vec<ShardRecord>>, Err;
    release<'a>(owner: IncarnationId, shards: &'a [ShardEpoch]) -> Result<()>, Err;
    load_states<'a>(rows: &'a [RecordKey]) -> Vec<Result<StateRecord>>, each(rows);
    reload_states<'a>(rows: &'a [StateReload]) -> Vec<Result<Verdict<StateRecord>>>, each(rows);
    write_states<'a>(rows: &'a [StateWrite]) -> Vec<Result<Verdict<u64>>>, each(rows);
    write_reminders<'a>(rows: &'a [ReminderWrite]) -> Vec<Result<Verdict<()>>>, each(rows);
    list_reminders<'a, 'b>(interface: &'a str, key: &'b str) -> Result<Vec<ReminderRecord>>, Err;
    due_reminders<'a>(query: &'a DueQuery) -> Result<Vec<ReminderRecord>>, Err;
    prepare_commits<>() -> Result<()>, Err;
    commit<'a>(rows: &'a [Commit]) -> Vec<Result<Verdict<()>>>, each(rows);
    read_items<'a>(rows: &'a [ItemQuery]) -> Vec<Result<Vec<Item>>>, each(rows);
    sweep_items<>(now: SystemTime, limit: usize) -> Result<usize>, Err;
    due_posts<'a, 'b>(names: &'a [Arc<str>], after: Option<&'b Inbox>, limit: usize) -> Result<Vec<Inbox>>, Err;
    dead_inboxes<'a, 'b>(names: &'a [Arc<str>], after: Option<&'b Inbox>, limit: usize) -> Result<Vec<Inbox>>, Err;
    read_posts<'a>(rows: &'a [PostQuery]) -> Vec<Result<Vec<PostRecord>>>, each(rows);
    release_posts<>(now: SystemTime, limit: usize) -> Result<Released>, Err;
    update_posts<'a>(rows: &'a [PostUpdate]) -> Vec<Result<bool>>, each(rows);
    count_posts<>() -> Result<Vec<PostCounts>>, Err;
}

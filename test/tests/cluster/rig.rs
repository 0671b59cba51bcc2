//! Starts silos, and waits for them to agree.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use orleans::prelude::*;
use orleans::store::*;
use orleans::{SiloBuilder, SiloConfig, Standing};

use crate::grains::{CellGrain, CellRef, Journal, Name};

pub const SHARDS: u32 = 64;
/// Long enough that no silo of a loaded machine is evicted by accident.
pub const LONG_LEASE: Duration = Duration::from_secs(10);
pub const SHORT_LEASE: Duration = Duration::from_secs(2);

pub struct Rig {
    pub store: MemoryStore,
    pub journal: Journal,
    pub config: SiloConfig,
}

impl Rig {
    pub fn new(lease: Duration) -> Self {
        Self {
            store: MemoryStore::new(),
            journal: Journal::default(),
            config: SiloConfig::new().shards(SHARDS).lease(lease),
        }
    }

    /// A silo that hosts nothing yet.
    pub fn builder(&self, name: &'static str) -> SiloBuilder {
        let builder = Silo::builder().config(self.config.clone());
        let builder = builder.service(Name(name)).service(self.journal.clone());
        (builder.listen("127.0.0.1:0")).custom_store(Arc::new(self.store.clone()))
    }

    pub async fn silo(&self, name: &'static str) -> Silo {
        let builder = self.builder(name).grain::<CellGrain>();
        builder.start().await.unwrap()
    }

    /// Silos `a`, `b` and `c`, settled, and a grain on each. That of `b` goes to `c` if `b` leaves.
    pub async fn trio(&self) -> ([Silo; 3], [u64; 3]) {
        let (a, c) = (self.silo("a").await, self.silo("c").await);
        settle(&[&a, &c]).await;
        let homes = async || {
            let homes = (0..500_u64).map(|key| a.client().grain::<CellRef>(key).silo());
            futures::future::try_join_all(homes).await.unwrap()
        };
        let before = homes().await;
        let b = self.silo("b").await;
        settle(&[&a, &b, &c]).await;
        let after = homes().await;
        let keys = [("a", "a"), ("c", "b"), ("c", "c")].map(|(was, is)| {
            let mut moves = before.iter().zip(&after);
            moves.position(|it| it.0 == was && it.1 == is).unwrap() as u64
        });
        ([a, b, c], keys)
    }

    /// Waits until this many turns have come to the latch.
    pub async fn held(&self, turns: u32) {
        until("turns are held", async || self.journal.read().held == turns).await;
    }

    /// A silo whose way to the store can be cut.
    pub fn builder_on_cable(&self, name: &'static str) -> (SiloBuilder, Arc<Cable>) {
        let cable = Arc::new(Cable {
            store: self.store.clone(),
            is_cut: AtomicBool::new(false),
            has_slow_claims: AtomicBool::new(false),
        });
        (self.builder(name).custom_store(cable.clone()), cable)
    }

    pub async fn silo_on_cable(&self, name: &'static str) -> (Silo, Arc<Cable>) {
        let (builder, cable) = self.builder_on_cable(name);
        (builder.grain::<CellGrain>().start().await.unwrap(), cable)
    }
}

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(60), waiting).await;
    assert!(waited.is_ok(), "never happened: {what}");
}

pub fn standing(silo: &Silo) -> Standing {
    silo.cluster().unwrap().standing()
}

/// How many shards of `interface` the silo believes that it owns.
pub fn owned(silo: &Silo, interface: &str) -> u32 {
    let cluster = silo.cluster().unwrap();
    let own = cluster.members().iter().find(|member| member.is_self());
    own.map_or(0, |member| member.shards(interface))
}

/// Waits until the silos know of each other alone, and no shard of `cell` has moved for a while.
pub async fn settle(silos: &[&Silo]) {
    orleans_tests::settle(silos, "cell").await;
}

pub async fn client_of(silo: &Silo) -> Client {
    Client::connect(silo.local_addr().unwrap()).await.unwrap()
}

/// Some grain that lives on the named silo.
pub async fn cell_on(client: &Client, name: &str) -> CellRef {
    for key in 0..1000_u64 {
        let cell = client.grain::<CellRef>(key);
        if cell.silo().await.unwrap() == name {
            return cell;
        }
    }
    panic!("no grain lives on {name}");
}

#[derive(Debug)]
pub struct Cable {
    store: MemoryStore,
    is_cut: AtomicBool,
    has_slow_claims: AtomicBool,
}

impl Cable {
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, SeqCst);
    }

    pub fn slow_claims_down(&self) {
        self.has_slow_claims.store(true, SeqCst);
    }

    async fn delay(&self, operation: &str) {
        if operation == "claim" && self.has_slow_claims.load(SeqCst) {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    fn check(&self) -> Result<()> {
        match self.is_cut.load(SeqCst) {
            true => Err(Error::not_run(ErrorKind::Storage, "the cable is cut")),
            false => Ok(()),
        }
    }
}

macro_rules! through_cable {
    (
        whole { $($one:ident($($arg:ident: $type:ty),*) -> $output:ty;)* }
        by_row { $($many:ident($row:ty) -> $each:ty;)* }
    ) => {
        #[async_trait]
        impl Store for Cable {
            $(async fn $one(&self, $($arg: $type),*) -> Result<$output> {
                self.check()?;
                self.delay(stringify!($one)).await;
                self.store.$one($($arg),*).await
            })*
            $(async fn $many(&self, rows: &[$row]) -> Vec<Result<$each>> {
                match self.check() {
                    Ok(()) => self.store.$many(rows).await,
                    Err(error) => rows.iter().map(|_| Err(error.clone())).collect(),
                }
            })*
        }
    };
}

through_cable! {
    whole {
        shard_count(proposed: u32) -> u32;
        join(member: &Member) -> ();
        renew(id: IncarnationId) -> Renewal;
        drain(id: IncarnationId) -> ();
        leave(id: IncarnationId) -> ();
        evict(id: IncarnationId, renewals: u64) -> bool;
        poll(since: Cursor) -> ClusterView;
        claim(owner: IncarnationId, shards: &[ShardEpoch]) -> Vec<ShardRecord>;
        release(owner: IncarnationId, shards: &[ShardEpoch]) -> ();
        list_reminders(interface: &str, key: &str) -> Vec<ReminderRecord>;
        due_reminders(query: &DueQuery) -> Vec<ReminderRecord>;
        prepare_commits() -> ();
        sweep_items(now: std::time::SystemTime, limit: usize) -> usize;
        due_posts(interfaces: &[Arc<str>], after: Option<&Inbox>, limit: usize) -> Vec<Inbox>;
        dead_inboxes(interfaces: &[Arc<str>], after: Option<&Inbox>, limit: usize) -> Vec<Inbox>;
        release_posts(now: std::time::SystemTime, limit: usize) -> Released;
        count_posts() -> Vec<PostCounts>;
    }
    by_row {
        load_states(RecordKey) -> StateRecord;
        reload_states(StateReload) -> Verdict<StateRecord>;
        write_states(StateWrite) -> Verdict<u64>;
        write_reminders(ReminderWrite) -> Verdict<()>;
        commit(Commit) -> Verdict<()>;
        read_items(ItemQuery) -> Vec<Item>;
        read_posts(PostQuery) -> Vec<PostRecord>;
        update_posts(PostUpdate) -> bool;
    }
}

//! Shedding goes by the whole process's memory, so these tests have a process to themselves, and take
//! turns.
#![allow(clippy::disallowed_types, reason = "a test's lock need not be counted")]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use orleans::prelude::*;
use orleans::{DeactivationReason, SiloConfig};

const MIB: usize = 1 << 20;
const LIMIT: usize = 300 * MIB;
/// Grains below this are called all along. The next one has `keep_alive`.
const HOT: u64 = 10;

#[orleans::interface(name = "cache", key = u64)]
trait Cache {
    async fn touch(&self);
}

/// Grains from this key on hold next to nothing.
const SMALL: u64 = 1_000_000;
/// Grains from this key on hold 10 MiB.
const LARGE: u64 = 2_000_000;

static MEMORY: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

type Ended = Arc<Mutex<Vec<(u64, DeactivationReason)>>>;

struct CacheGrain {
    cx: Context<Self>,
    _contents: Vec<u8>,
}

impl Grain for CacheGrain {
    type Ref = CacheRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        if *cx.key() == HOT {
            cx.keep_alive(Duration::from_secs(3600));
        }
        let _contents = match *cx.key() {
            ..SMALL => vec![1; MIB],
            SMALL..LARGE => Vec::new(),
            LARGE.. => vec![1; 10 * MIB],
        };
        Ok(Self { cx, _contents })
    }

    async fn on_deactivate(&mut self, reason: DeactivationReason) -> Result<()> {
        let ended = self.cx.service::<Ended>()?;
        ended.lock().unwrap().push((*self.cx.key(), reason));
        Ok(())
    }
}

impl Cache for CacheGrain {
    async fn touch(&self) {}
}

fn resident() -> usize {
    memory_stats::memory_stats().unwrap().physical_mem
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_least_recently_used_grains_are_shed() {
    let _alone = MEMORY.lock().await;
    let ended = Ended::default();
    let silo = Silo::builder().grain::<CacheGrain>().service(ended.clone());
    let silo = silo.config(SiloConfig::new().memory_limit(LIMIT));
    let silo = silo.start().await.unwrap();
    let touch = async |key: u64| silo.client().grain::<CacheRef>(key).touch().await.unwrap();
    let touch_hot = async || futures::future::join_all((0..HOT).map(touch)).await;

    let filled = async {
        for key in HOT..1000 {
            touch(key).await;
            touch_hot().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
            // How far a busy machine lets the shedder fall behind is not what is tested.
            while resident() > LIMIT / 100 * 95 {
                touch_hot().await;
            }
        }
    };
    let filled = tokio::time::timeout(Duration::from_secs(120), filled).await;
    filled.expect("memory never came back");

    let ended = ended.lock().unwrap().clone();
    assert!(ended.len() > 700 && silo.stats().grains_shed() >= ended.len() as u64);
    assert!(silo.stats().activations() > 100, "{:?}", silo.stats());
    for &(key, reason) in &ended {
        assert_eq!(reason, DeactivationReason::Shed);
        assert!(key > HOT, "{key} was shed, though it was in use");
    }
    // Grains that were last used between the same two ticks are in no order among themselves.
    let survivors = (HOT + 1..1000).filter(|key| ended.iter().all(|it| it.0 != *key));
    assert!(survivors.min() > Some(500));
    silo.shutdown().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_small_grains_do_not_shield_a_few_large_ones() {
    let _alone = MEMORY.lock().await;
    let silo = Silo::builder().grain::<CacheGrain>();
    let silo = silo.service(Ended::default());
    let silo = silo.config(SiloConfig::new().memory_limit(LIMIT));
    let silo = silo.start().await.unwrap();
    let touch = async |key: u64| silo.client().grain::<CacheRef>(key).touch().await.unwrap();
    for key in SMALL..SMALL + 3_000 {
        touch(key).await;
    }
    let filled = async {
        for key in LARGE..LARGE + 40 {
            touch(key).await;
            // Grains that come in one burst count as equally old.
            tokio::time::sleep(Duration::from_millis(60)).await;
            orleans_tests::until(async || resident() <= LIMIT / 100 * 95).await;
        }
    };
    let filled = tokio::time::timeout(Duration::from_secs(40), filled).await;
    filled.expect("memory never came back");
    silo.shutdown().await.unwrap();
}

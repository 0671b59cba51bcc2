//! A turn that blocks its thread takes neither the store nor a connection with it.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use orleans::prelude::*;
use tokio::sync::Notify;

use crate::grains::CellRef;
use crate::rig::{LONG_LEASE, Rig};

#[orleans::interface(name = "blocker", key = u64)]
trait Blocker {
    /// Begins a write or a call to another silo, and then ends it, perhaps after blocking.
    async fn work(&mut self, remote: bool, block: bool) -> Result<()>;
}

struct Hold {
    is_blocking: Notify,
    release: Barrier,
}

struct BlockerGrain(Context<Self>, Persistent<u64>);

impl Grain for BlockerGrain {
    type Ref = BlockerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let state = cx.load("state").await?;
        Ok(Self(cx, state))
    }
}

impl Blocker for BlockerGrain {
    async fn work(&mut self, remote: bool, block: bool) -> Result<()> {
        let hold = self.0.service::<Arc<Hold>>()?;
        let mut work = std::pin::pin!(async {
            match remote {
                true => self.0.grain::<CellRef>(0).silo().await.map(drop),
                false => self.1.write().await,
            }
        });
        if block {
            let first = futures::poll!(&mut work);
            hold.is_blocking.notify_one();
            hold.release.wait();
            if let std::task::Poll::Ready(early) = first {
                return early;
            }
        }
        work.await
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn others_write_and_call_out_while_a_turn_that_began_to_is_blocked() {
    let rig = Rig::new(LONG_LEASE);
    let _far = rig.silo("far").await;
    let hold = Hold {
        is_blocking: Notify::new(),
        release: Barrier::new(2),
    };
    let hold = Arc::new(hold);
    let near = rig
        .builder("near")
        .grain::<BlockerGrain>()
        .service(hold.clone());
    let near = near.start().await.unwrap();
    let grain = |key| near.client().grain::<BlockerRef>(key);

    for (key, remote) in [(1, false), (2, true)] {
        grain(key).work(remote, false).await.unwrap();
        let blocked = tokio::spawn(grain(key).work(remote, true));
        hold.is_blocking.notified().await;
        let other = grain(0)
            .work(remote, false)
            .timeout(Duration::from_secs(20));
        let other = other.await;
        hold.release.wait();
        other.unwrap();
        blocked.await.unwrap().unwrap();
    }
}

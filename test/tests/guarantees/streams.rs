//! Streaming replies to callers in the silo.

use futures::{Stream, stream};
use orleans::prelude::*;

use crate::rig::*;

in_paused_time!(
    a_stream_gives_its_items_up_to_its_first_error,
    a_stream_runs_outside_turns_and_keeps_its_grain,
    a_stream_ends_with_an_error_if_its_grain_goes,
);

#[orleans::interface(name = "feed", key = ())]
trait Feed {
    async fn count(&mut self, to: u32) -> Updates<u32>;
    async fn fail_at(&self, item: u32, by_panic: bool) -> Result<Updates<u32>>;
    async fn end(&mut self);
}

struct FeedGrain(Context<Self>);

impl Grain for FeedGrain {
    type Ref = FeedRef;

    fn options() -> GrainOptions {
        OPTIONS.get().idle_after(secs(1))
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Feed for FeedGrain {
    async fn count(&mut self, to: u32) -> Updates<u32> {
        Updates::new(stream::iter(0..to).then(|n| sleep(secs(10)).map(move |()| n)))
    }

    async fn fail_at(&self, item: u32, by_panic: bool) -> Result<Updates<u32>> {
        Ok(Updates::try_new(stream::iter(0..).map(move |n| {
            if n != item {
                return Ok(n);
            }
            assert!(!by_panic, "boom");
            Err(Error::failed("dry"))
        })))
    }

    async fn end(&mut self) {
        self.0.deactivate();
    }
}

async fn start(plan: Plan) -> (Rig, FeedRef) {
    let rig = plan.silo(|s| s.grain::<FeedGrain>()).start().await;
    let feed = rig.client.grain(());
    (rig, feed)
}

async fn items(updates: impl Stream<Item = Result<u32>>) -> Vec<Result<u32, ErrorKind>> {
    updates
        .map(|item| item.map_err(|e| e.kind()))
        .collect()
        .await
}

async fn a_stream_gives_its_items_up_to_its_first_error(plan: Plan) {
    let (_rig, feed) = start(plan).await;
    for (by_panic, kind) in [(false, Failed), (true, Panicked)] {
        let updates = feed.fail_at(2, by_panic).await.unwrap();
        assert_eq!(items(updates).await, [Ok(0), Ok(1), Err(kind)]);
    }
}

async fn a_stream_runs_outside_turns_and_keeps_its_grain(plan: Plan) {
    let (rig, feed) = start(plan).await;
    let (read, unread) = (feed.count(4).await.unwrap(), feed.count(4).await.unwrap());
    assert_eq!(items(read).await, [Ok(0), Ok(1), Ok(2), Ok(3)]);
    sleep(secs(10)).await;
    assert_eq!(rig.silo.stats().activations(), 1);
    drop(unread);
    sleep(secs(2)).await;
    assert_eq!(rig.silo.stats().activations(), 0);
}

async fn a_stream_ends_with_an_error_if_its_grain_goes(plan: Plan) {
    let (rig, feed) = start(plan).await;
    let reader = tokio::spawn(items(feed.count(9).await.unwrap()));
    sleep(secs(15)).await;
    feed.end().await.unwrap();
    assert_eq!(reader.await.unwrap(), [Ok(0), Err(Unavailable)]);
    let updates = feed.count(9).await.unwrap();
    rig.silo.shutdown().await.unwrap();
    assert_eq!(items(updates).await, [Err(Unavailable)]);
}

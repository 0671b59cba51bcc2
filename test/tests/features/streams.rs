//! Streaming replies over TCP, and the broadcast helper.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use orleans::ErrorKind::{Failed, Overloaded, Panicked, TooLarge, Unavailable};
use orleans::Outcome::{NotRun, Ran};
use orleans::prelude::*;
use orleans::{Broadcast, Notice, SiloBuilder, SiloConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::*;

#[orleans::interface(name = "feed", key = u64)]
trait Feed {
    async fn count(&self, to: u64) -> Updates<u64>;
    async fn endless(&self, size: usize) -> Updates<Bytes>;
    async fn restless(&self) -> Updates<()>;
    async fn fail_at(&self, item: u64, by_panic: bool) -> Result<Updates<u64>>;
    async fn neighbour(&self) -> Updates<FeedRef>;
    async fn relay(&self, key: u64, to: u64) -> Result<Updates<u64>>;
    /// How many items `endless` has made, and how many of its streams exist.
    async fn tally(&self) -> (u64, usize);
    async fn subscribe(&self) -> Updates<Notice<u64>>;
    async fn subscribers(&self) -> usize;
    async fn publish(&self, from: u64, to: u64);
    async fn end(&mut self);
}

struct FeedGrain {
    cx: Context<Self>,
    made: Arc<AtomicU64>,
    news: Broadcast<u64>,
}

impl Grain for FeedGrain {
    type Ref = FeedRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let (made, news) = (Arc::default(), Broadcast::new(8));
        Ok(Self { cx, made, news })
    }
}

impl Feed for FeedGrain {
    async fn count(&self, to: u64) -> Updates<u64> {
        Updates::new(stream::iter(0..to))
    }

    async fn endless(&self, size: usize) -> Updates<Bytes> {
        let (made, item) = (self.made.clone(), Bytes::from(vec![7; size]));
        Updates::new(stream::repeat_with(move || {
            made.fetch_add(1, SeqCst);
            item.clone()
        }))
    }

    async fn restless(&self) -> Updates<()> {
        Updates::new(stream::poll_fn(|cx| {
            cx.waker().wake_by_ref();
            Poll::Pending
        }))
    }

    async fn fail_at(&self, item: u64, by_panic: bool) -> Result<Updates<u64>> {
        Ok(Updates::try_new(stream::iter(0..).map(move |n| {
            if n != item {
                return Ok(n);
            }
            assert!(!by_panic, "boom");
            Err(Error::failed("dry"))
        })))
    }

    async fn neighbour(&self) -> Updates<FeedRef> {
        Updates::new(stream::iter([self.cx.grain(self.cx.key() + 1)]))
    }

    async fn relay(&self, key: u64, to: u64) -> Result<Updates<u64>> {
        self.cx.grain::<FeedRef>(key).count(to).await
    }

    async fn tally(&self) -> (u64, usize) {
        (self.made.load(SeqCst), Arc::strong_count(&self.made) - 1)
    }

    async fn subscribe(&self) -> Updates<Notice<u64>> {
        self.news.subscribe_after([0])
    }

    async fn subscribers(&self) -> usize {
        self.news.subscribers()
    }

    async fn publish(&self, from: u64, to: u64) {
        (from..to).for_each(|item| self.news.send(item));
    }

    async fn end(&mut self) {
        self.cx.deactivate();
    }
}

fn feeds() -> SiloBuilder {
    Silo::builder().grain::<FeedGrain>()
}

async fn start(config: SiloConfig) -> (Silo, FeedRef) {
    let (silo, client) = listening(feeds().config(config)).await;
    (silo, client.grain(0_u64))
}

/// Reads to the end, which must be an error and then nothing.
async fn last_error<T: 'static>(mut updates: Updates<T>) -> Result<T> {
    loop {
        if let error @ Err(_) = soon(updates.next()).await.expect("it ended silently") {
            assert!(updates.next().await.is_none());
            return error;
        }
    }
}

async fn assert_counts_to(to: u64, updates: Updates<u64>) {
    let items: Vec<_> = soon(updates.try_collect()).await.unwrap();
    assert!(items.into_iter().eq(0..to));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_item_comes_in_order_through_many_windows() {
    let (_silo, feed) = start(SiloConfig::new()).await;
    let read = async |to| assert_counts_to(to, feed.count(to).await.unwrap()).await;
    join_all([0, 1, 128, 255, 256, 257, 5000, 5000].map(read)).await;
}

#[tokio::test]
async fn a_stream_outlives_its_client_and_its_references_can_be_called() {
    let (_silo, feed) = start(SiloConfig::new()).await;
    let mut neighbours = feed.neighbour().await.unwrap();
    drop(feed);
    let neighbour = neighbours.next().await.unwrap().unwrap();
    let updates = neighbour.count(1000).await.unwrap();
    drop((neighbour, neighbours));
    assert_counts_to(1000, updates).await;
}

#[tokio::test]
async fn a_stream_that_is_not_read_stops_at_its_window_and_holds_up_nobody() {
    // Three messages of 100 KiB are the first to pass 256 KiB.
    for (size, window) in [(1, 256), (100 << 10, 3), (1 << 20, 1)] {
        let (_silo, feed) = start(SiloConfig::new()).await;
        let mut unread = feed.endless(size).await.unwrap();
        until(async || feed.tally().await.unwrap().0 >= window).await;
        assert_counts_to(2000, feed.count(2000).await.unwrap()).await;
        assert_eq!(feed.tally().await.unwrap(), (window, 1));

        for _ in 0..4 * window {
            assert_eq!(soon(unread.next()).await.unwrap().unwrap().len(), size);
        }
        assert!(feed.tally().await.unwrap().0 <= 5 * window);
    }
}

#[tokio::test]
async fn busy_streams_do_not_starve_calls() {
    let (_silo, feed) = start(SiloConfig::new()).await;
    let _restless = feed.restless().await.unwrap();
    for size in [1, 1, 300 << 10, 300 << 10] {
        tokio::spawn(feed.endless(size).await.unwrap().count());
    }
    for _ in 0..20 {
        assert_eq!(feed.tally().await.unwrap().1, 4);
    }
}

#[tokio::test]
async fn dropping_a_stream_or_its_call_releases_it() {
    let (_silo, feed) = start(SiloConfig::new()).await;
    let updates = feed.endless(1).await.unwrap();
    assert_eq!(feed.tally().await.unwrap().1, 1);
    drop(updates);
    until(async || feed.tally().await.unwrap().1 == 0).await;

    // Each call is dropped at another point of its journey.
    for yields in 0..20 {
        let mut call = feed.endless(1);
        let _ = futures::poll!(&mut call);
        for _ in 0..yields {
            tokio::task::yield_now().await;
        }
    }
    feed.endless(1).send().await.unwrap();
    until(async || feed.tally().await.unwrap().1 == 0).await;
}

#[tokio::test]
async fn a_failure_of_the_stream_is_its_last_item() {
    let (_silo, feed) = start(SiloConfig::new().max_message(2000)).await;
    for (by_panic, kind, text) in [(false, Failed, "dry"), (true, Panicked, "boom")] {
        let mut updates = feed.fail_at(300, by_panic).await.unwrap();
        let before: Vec<_> = updates.by_ref().take(300).try_collect().await.unwrap();
        assert!(before.into_iter().eq(0..300));
        assert_fails(last_error(updates).await, kind, Ran, text);
    }
    let too_large = feed.endless(3000).await.unwrap();
    assert_fails(last_error(too_large).await, TooLarge, Ran, "feed/0.endless");
    assert_eq!(feed.tally().await.unwrap().1, 0);
}

#[tokio::test]
async fn a_stream_fails_if_its_grain_goes() {
    let (_silo, feed) = start(SiloConfig::new()).await;
    let (quiet, full) = (
        feed.subscribe().await.unwrap(),
        feed.endless(1).await.unwrap(),
    );
    feed.end().await.unwrap();
    assert_fails(last_error(quiet).await, Unavailable, Ran, "deactivated");
    assert_fails(last_error(full).await, Unavailable, Ran, "deactivated");
}

#[tokio::test]
async fn open_streams_fail_and_do_not_hold_up_a_drain() {
    // Whatever waited for a stream would wait for this long.
    let day = Duration::from_secs(24 * 60 * 60);
    let config = SiloConfig::new().drain_timeout(day).connect_timeout(day);
    let (silo, feed) = start(config.deactivate_timeout(day)).await;
    let (quiet, full) = (
        feed.subscribe().await.unwrap(),
        feed.endless(1).await.unwrap(),
    );
    soon(silo.shutdown()).await.unwrap();
    assert_fails(last_error(quiet).await, Unavailable, Ran, "before");
    assert_fails(last_error(full).await, Unavailable, Ran, "before");
}

#[tokio::test]
async fn a_stream_fails_if_its_silo_is_killed() {
    let (silo, feed) = start(SiloConfig::new()).await;
    let updates = feed.subscribe().await.unwrap();
    silo.kill().await;
    assert_fails(last_error(updates).await, Unavailable, Ran, "feed/0");
}

#[tokio::test]
async fn a_cut_connection_fails_the_stream_and_releases_it() {
    let (silo, witness) = start(SiloConfig::new()).await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (near, far) = (proxy.local_addr().unwrap(), silo.local_addr().unwrap());
    let (cut, is_cut) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let (mut near, _) = proxy.accept().await.unwrap();
        let mut far = TcpStream::connect(far).await.unwrap();
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
            _ = is_cut => {}
        }
        drop((near, far));
        // The port stays ours while the client tries it again.
        pending::<()>().await;
    });
    let feed: FeedRef = Client::connect(near).await.unwrap().grain(0_u64);
    let updates = feed.endless(1).await.unwrap();
    cut.send(()).unwrap();
    assert_fails(last_error(updates).await, Unavailable, Ran, "was lost");
    until(async || witness.tally().await.unwrap().1 == 0).await;
}

#[tokio::test]
async fn a_silo_that_sends_past_its_credit_is_disconnected() {
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = port.local_addr().unwrap();
    tokio::spawn(async move {
        let framed = |frame: &[u8]| [&(frame.len() as u32).to_le_bytes(), frame].concat();
        let (mut socket, _) = port.accept().await.unwrap();
        let hello = framed(b"\x01\x01\x00\x80\x80\x80\x08\x80\xad\xe2\x04\x00");
        socket
            .write_all(&[b"ORLN\x01\x01", &*hello].concat())
            .await
            .unwrap();
        let mut heard = Vec::new();
        while !heard.ends_with(b"count") {
            heard.push(socket.read_u8().await.unwrap());
        }
        let (accepted, item) = (framed(b"\x0b\x00"), framed(b"\x0d\x00\x07"));
        socket
            .write_all(&[accepted, item.repeat(257)].concat())
            .await
            .unwrap();
        pending::<()>().await;
    });
    let feed: FeedRef = Client::connect(address).await.unwrap().grain(0_u64);
    let mut items: Vec<_> = soon(feed.count(0).await.unwrap().collect()).await;
    assert_fails(items.pop().unwrap(), Unavailable, Ran, "without credit");
    assert_eq!(items.len(), 256);
}

#[tokio::test]
async fn streams_on_one_connection_are_bounded() {
    let (silo, feed) = start(SiloConfig::new().max_streams_per_connection(2)).await;
    let mut asked = join_all([(); 3].map(|()| feed.endless(1))).await;
    assert_fails(
        asked.pop().unwrap(),
        Overloaded,
        NotRun,
        "max_streams_per_connection",
    );
    assert_eq!(feed.tally().await.unwrap().1, 2);
    assert_fails(
        feed.count(1).await,
        Overloaded,
        NotRun,
        "max_streams_per_connection",
    );

    let other = Client::connect(silo.local_addr().unwrap()).await.unwrap();
    assert_counts_to(1, other.grain::<FeedRef>(0_u64).count(1).await.unwrap()).await;
    asked.pop();
    until(async || feed.tally().await.unwrap().1 == 1).await;
    for _ in 0..3 {
        assert_counts_to(1, feed.count(1).await.unwrap()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_cross_a_cluster_and_end_when_their_grain_moves() {
    let ([first, second], client) = pair("feed", feeds).await;
    for caller in [&client, &first.client(), &second.client()] {
        for key in 0..16_u64 {
            let relayed = caller.grain::<FeedRef>(key).relay(key + 100, 600);
            assert_counts_to(600, relayed.await.unwrap()).await;
        }
    }

    let feeds: Vec<FeedRef> = (0..32_u64).map(|key| client.grain(key)).collect();
    let streams = join_all(feeds.iter().map(|feed| feed.subscribe())).await;
    soon(second.shutdown()).await.unwrap();
    let mut moved = 0;
    for (feed, updates) in feeds.iter().zip(streams) {
        let mut updates = updates.unwrap().skip(1);
        feed.publish(1, 2).await.unwrap();
        match soon(updates.next()).await.expect("it ended silently") {
            Ok(notice) => assert_eq!(notice, Notice::Item(1)),
            Err(error) => {
                assert_eq!(error.kind(), Unavailable);
                moved += 1;
            }
        }
    }
    assert!((1..32).contains(&moved), "{moved} moved");
}

#[tokio::test]
async fn a_subscriber_is_told_how_much_it_missed() {
    let silo = feeds().start().await.unwrap();
    let feed: FeedRef = silo.client().grain(0_u64);
    feed.publish(100, 200).await.unwrap();
    let mut slow = feed.subscribe().await.unwrap();
    feed.publish(1, 21).await.unwrap();
    let heard: Vec<_> = slow.by_ref().take(10).try_collect().await.unwrap();
    assert_eq!(heard[..2], [Notice::Item(0), Notice::Missed(12)]);
    assert!(heard[2..].iter().cloned().eq((13..21).map(Notice::Item)));
    assert_eq!(feed.subscribers().await.unwrap(), 1);
    drop(slow);
    assert_eq!(feed.subscribers().await.unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_remote_subscriber_can_account_for_every_item() {
    let (_silo, feed) = start(SiloConfig::new()).await;
    let mut slow = feed.subscribe().await.unwrap();
    for batch in 0..200 {
        feed.publish(1 + 5 * batch, 6 + 5 * batch).await.unwrap();
    }
    let (mut next, mut missed) = (0, 0);
    while next <= 1000 {
        match soon(slow.next()).await.unwrap().unwrap() {
            Notice::Item(item) => {
                assert_eq!(item, next);
                next += 1;
            }
            Notice::Missed(count) => (next, missed) = (next + count, missed + count),
        }
    }
    assert!(missed >= 1001 - 256 - 8, "only {missed} were missed");
}

//! Calls find their way in a cluster that is at rest.

use futures::future::try_join_all;
use orleans::prelude::*;

use crate::grains::{CellGrain, CellRef, Name};
use crate::rig::*;

#[orleans::interface(name = "worker", key = u64)]
trait Worker {
    async fn silo(&self) -> String;
}

struct WorkerGrain(&'static str);

impl Grain for WorkerGrain {
    type Ref = WorkerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx.service::<Name>()?.0))
    }

    fn options() -> GrainOptions {
        GrainOptions::new().stateless_workers(2)
    }
}

impl Worker for WorkerGrain {
    async fn silo(&self) -> String {
        self.0.to_owned()
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn order_headers_and_cancellation_cross_silos() {
    let rig = Rig::new(LONG_LEASE);
    let (a, b) = (rig.silo("a").await, rig.silo("b").await);
    settle(&[&a, &b]).await;
    let client = client_of(&a).await;
    let (near, far) = (cell_on(&client, "a").await, cell_on(&client, "b").await);

    for caller in [far.clone(), a.client().attach(&far)] {
        let calls = (0..500).map(|number| caller.note(number));
        futures::future::join_all(calls).await;
        let notes = std::mem::take(&mut rig.journal.read().notes);
        assert_eq!(notes, Vec::from_iter((0..500).map(|it| ("b", it))));
    }

    let seen = near.header(Some(far.clone())).header("tenant", "acme");
    assert_eq!(seen.await.unwrap().as_deref(), Some("acme"));

    let call = tokio::spawn(near.await_cancellation(Some(far)));
    until("both turns run", async || rig.journal.read().held == 1).await;
    call.abort();
    until("both see it", async || rig.journal.read().cancelled == 2).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn silos_may_host_different_interfaces() {
    let rig = Rig::new(LONG_LEASE);
    let a = rig.silo("a").await;
    let client = client_of(&a).await;
    for caller in [&client, &a.client()] {
        let error = caller.grain::<WorkerRef>(1_u64).silo().await.unwrap_err();
        assert_eq!(
            (error.kind(), error.outcome()),
            (ErrorKind::UnknownInterface, Outcome::NotRun)
        );
        assert!(error.to_string().contains("hosts: cell"), "{error}");
    }
    let b = rig
        .builder("b")
        .grain::<WorkerGrain>()
        .start()
        .await
        .unwrap();
    for caller in [&client, &a.client(), &b.client()] {
        assert_eq!(caller.grain::<WorkerRef>(1_u64).silo().await.unwrap(), "b");
        assert_eq!(caller.grain::<CellRef>(1_u64).silo().await.unwrap(), "a");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stateless_worker_runs_in_the_callers_silo() {
    let rig = Rig::new(LONG_LEASE);
    let start = |name| rig.builder(name).grain::<WorkerGrain>().start();
    let silos = [start("a").await.unwrap(), start("b").await.unwrap()];
    until("they share", async || owned(&silos[1], "worker") > 0).await;
    for (silo, name) in silos.iter().zip(["a", "b"]) {
        let calls = (0..200_u64).map(|key| silo.client().grain::<WorkerRef>(key).silo());
        assert!(
            try_join_all(calls)
                .await
                .unwrap()
                .iter()
                .all(|it| it == name)
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_owner_that_refuses_the_client_is_reached_through_another_silo() {
    let rig = Rig::new(LONG_LEASE);
    let a = rig.silo("a").await;
    // The address that `b` advertises drops its first connection, which is the client's own.
    let door = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = rig
        .config
        .clone()
        .advertise(door.local_addr().unwrap().to_string());
    let b = rig.builder("b").config(config).grain::<CellGrain>();
    let b = b.start().await.unwrap();
    settle(&[&a, &b]).await;
    let inside = b.local_addr().unwrap();
    let client = client_of(&a).await;
    let doorman = async {
        drop(door.accept().await.unwrap());
        let (mut relayed, _) = door.accept().await.unwrap();
        // With the door gone, a second try of the client's own could not be what succeeds.
        drop(door);
        let mut inner = tokio::net::TcpStream::connect(inside).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut relayed, &mut inner).await;
    };
    let calls = async {
        let far = cell_on(&client, "b").await;
        // It is the relay that carries the call: without it, the connection is lost.
        let running = tokio::spawn(far.hold(None));
        until("the turn runs", async || rig.journal.read().held == 1).await;
        a.kill().await;
        assert_eq!(
            running.await.unwrap().unwrap_err().outcome(),
            Outcome::Unknown
        );
    };
    tokio::join!(doorman, calls);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_silos_very_first_calls_keep_their_order() {
    let rig = Rig::new(LONG_LEASE);
    let _owner = rig.silo("a").await;
    for _ in 0..4 {
        let caller = rig.builder("b").start().await.unwrap();
        let cell = caller.client().grain::<CellRef>(1_u64);
        let mut calls = Vec::new();
        for number in 0..500 {
            let mut call = futures::future::maybe_done(cell.note(number));
            let _ = futures::poll!(&mut call);
            calls.push(call);
        }
        futures::future::join_all(calls).await;
        let notes = std::mem::take(&mut rig.journal.read().notes);
        assert_eq!(notes, Vec::from_iter((0..500).map(|number| ("a", number))));
        caller.shutdown().await.unwrap();
    }
}

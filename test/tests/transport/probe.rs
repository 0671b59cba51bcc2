//! The grain that these tests call, and the silo that hosts it.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use orleans::prelude::*;
use orleans::{SiloBuilder, SiloConfig};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

/// Long enough for a loaded machine, and shorter than a call's time-out.
pub const PATIENCE: Duration = Duration::from_secs(20);

#[orleans::interface(name = "probe", key = String)]
pub trait Probe {
    /// Counts its own calls.
    async fn count(&mut self) -> u64;
    async fn echo(&self, data: Bytes) -> Bytes;
    async fn zeros(&self, len: usize) -> Bytes;
    async fn nest(&self, value: Nest, deeper: usize) -> Nest;
    async fn refuse(&self, code: u8) -> Result<(), CallError<u8>>;
    async fn header(&self, name: String) -> Option<String>;
    /// Calls `other`, and gives it back.
    async fn visit(&self, other: ProbeRef) -> Result<ProbeRef>;
    /// Returns once the gate is open.
    async fn hold(&self, ballast: Bytes);
    async fn until_cancelled(&self);
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Nest(Vec<Nest>);

impl Nest {
    pub fn deeper(self, levels: usize) -> Self {
        (0..levels).fold(self, |inner, _| Self(vec![inner]))
    }
}

/// What the grains of one silo have seen.
#[derive(Default)]
pub struct Seen {
    pub counted: usize,
    pub held: usize,
    pub cancelled: usize,
    pub gate_is_open: bool,
}

#[derive(Clone, Default)]
pub struct Scene(watch::Sender<Seen>);

impl Scene {
    pub fn open_gate(&self) {
        self.0.send_modify(|seen| seen.gate_is_open = true);
    }

    pub fn counted(&self) -> usize {
        self.0.borrow().counted
    }

    pub fn held(&self) -> usize {
        self.0.borrow().held
    }

    pub async fn until(&self, condition: impl FnMut(&Seen) -> bool) {
        soon(self.0.subscribe().wait_for(condition)).await.unwrap();
    }
}

pub struct ProbeGrain {
    count: u64,
    scene: Arc<Scene>,
}

impl Grain for ProbeGrain {
    type Ref = ProbeRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let scene = cx.service()?;
        Ok(Self { count: 0, scene })
    }
}

impl Probe for ProbeGrain {
    async fn count(&mut self) -> u64 {
        self.scene.0.send_modify(|seen| seen.counted += 1);
        self.count += 1;
        self.count
    }

    async fn echo(&self, data: Bytes) -> Bytes {
        data
    }

    async fn zeros(&self, len: usize) -> Bytes {
        vec![0; len].into()
    }

    async fn nest(&self, value: Nest, deeper: usize) -> Nest {
        value.deeper(deeper)
    }

    async fn refuse(&self, code: u8) -> Result<(), CallError<u8>> {
        Err(CallError::App(code))
    }

    async fn header(&self, name: String) -> Option<String> {
        orleans::call::header(&name).map(|value| value.to_string())
    }

    async fn visit(&self, other: ProbeRef) -> Result<ProbeRef> {
        other.count().await?;
        Ok(other)
    }

    async fn hold(&self, _ballast: Bytes) {
        self.scene.0.send_modify(|seen| seen.held += 1);
        self.scene.until(|seen| seen.gate_is_open).await;
    }

    async fn until_cancelled(&self) {
        self.scene.0.send_modify(|seen| seen.held += 1);
        orleans::call::cancelled().await;
        self.scene.0.send_modify(|seen| seen.cancelled += 1);
    }
}

pub struct Host {
    pub silo: Silo,
    pub addr: SocketAddr,
    pub scene: Scene,
}

impl Host {
    pub async fn start() -> Self {
        Self::with(SiloConfig::new()).await
    }

    pub async fn with(config: SiloConfig) -> Self {
        Self::from(Silo::builder().config(config).listen("127.0.0.1:0")).await
    }

    pub async fn from(builder: SiloBuilder) -> Self {
        let scene = Scene::default();
        let builder = builder.grain::<ProbeGrain>().service(scene.clone());
        let silo = builder.start().await.unwrap();
        let addr = silo.local_addr().unwrap();
        Self { silo, addr, scene }
    }

    /// A grain, through a connection of its own.
    pub async fn probe(&self) -> ProbeRef {
        probe(Client::connect(self.addr).await)
    }

    pub async fn assert_serves(&self) {
        let data = Bytes::from("still here");
        assert_eq!(self.probe().await.echo(data.clone()).await.unwrap(), data);
    }
}

pub fn probe(client: Result<Client>) -> ProbeRef {
    client.unwrap().grain("a")
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    let output = tokio::time::timeout(PATIENCE, future).await;
    output.expect("it took too long")
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, outcome: Outcome, text: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (kind, outcome), "{error}");
    assert!(error.to_string().contains(text), "no `{text}` in: {error}");
}

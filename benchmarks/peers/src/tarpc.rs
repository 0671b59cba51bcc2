//! tarpc: bincode on one connection, with `TCP_NODELAY` and queues that hold every caller.

use anyhow::{Result, ensure};
use benchmarks::ping::Settings;
use bytes::Bytes;
use futures::StreamExt;
use orleans_bench::load::{self, Caller, Load};
use tarpc::context::{self, Context};
use tarpc::serde_transport;
use tarpc::server::{self, Channel};
use tarpc::tokio_serde::formats::Bincode;
use tarpc::tokio_util::codec::{Framed, LengthDelimitedCodec};
use tokio::net::{TcpListener, TcpStream};

#[tarpc::service]
trait Ping {
    async fn ping();
    async fn echo(payload: Bytes) -> Bytes;
}

#[derive(Clone)]
struct Ponger;

impl Ping for Ponger {
    async fn ping(self, _: Context) {}

    async fn echo(self, _: Context, payload: Bytes) -> Bytes {
        payload
    }
}

struct Pinger {
    client: PingClient,
    payload: Bytes,
}

impl Caller for Pinger {
    async fn call(&mut self) -> Result<()> {
        if self.payload.is_empty() {
            return Ok(self.client.ping(context::current()).await?);
        }
        let echoed = self
            .client
            .echo(context::current(), self.payload.clone())
            .await?;
        ensure!(
            echoed.len() == self.payload.len(),
            "the echo has another length"
        );
        Ok(())
    }
}

fn framed(stream: TcpStream) -> Result<Framed<TcpStream, LengthDelimitedCodec>> {
    stream.set_nodelay(true)?;
    Ok(LengthDelimitedCodec::builder()
        .max_frame_length(16 << 20)
        .new_framed(stream))
}

async fn connect(queue: usize) -> Result<PingClient> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let near = framed(TcpStream::connect(listener.local_addr()?).await?)?;
    let far = framed(listener.accept().await?.0)?;

    let channel = server::Config {
        pending_response_buffer: queue,
    }
    .channel(serde_transport::new(far, Bincode::default()));
    // The methods never wait, so they run in the connection's task instead of one task each.
    tokio::spawn(
        channel
            .execute(Ponger.serve())
            .for_each_concurrent(None, |reply| reply),
    );

    let mut config = tarpc::client::Config::default();
    config.max_in_flight_requests = queue;
    config.pending_request_buffer = queue;
    Ok(PingClient::new(config, serde_transport::new(near, Bincode::default())).spawn())
}

pub fn load(settings: &Settings) -> Result<Load> {
    let runtime = load::runtime(settings.silo.workers)?;
    let client = runtime.block_on(connect(settings.concurrency.max(1000)))?;
    let pinger = |_| Pinger {
        client: client.clone(),
        payload: settings.payload(),
    };
    Ok(Load::new(
        runtime,
        (0..settings.concurrency).map(pinger).collect(),
        settings.pace(),
    ))
}

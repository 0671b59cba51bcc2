//! tonic: unary calls on one HTTP/2 connection, with `TCP_NODELAY` and wide flow-control windows.

use anyhow::{Result, ensure};
use benchmarks::ping::Settings;
use bytes::Bytes;
use orleans_bench::load::{self, Caller, Load};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Response, Status};

use ping_client::PingClient;
use ping_server::{Ping, PingServer};

include!(concat!(env!("OUT_DIR"), "/peers.Ping.rs"));

const WINDOW: u32 = 16 << 20;

#[derive(Clone, prost::Message)]
pub struct Payload {
    #[prost(bytes = "bytes", tag = "1")]
    bytes: Bytes,
}

struct Ponger;

#[tonic::async_trait]
impl Ping for Ponger {
    async fn echo(&self, request: Request<Payload>) -> Result<Response<Payload>, Status> {
        Ok(Response::new(request.into_inner()))
    }
}

struct Pinger {
    client: PingClient<Channel>,
    payload: Payload,
}

impl Caller for Pinger {
    async fn call(&mut self) -> Result<()> {
        let echoed = self.client.echo(self.payload.clone()).await?.into_inner();
        ensure!(
            echoed.bytes.len() == self.payload.bytes.len(),
            "the echo has another length"
        );
        Ok(())
    }
}

async fn connect(callers: usize) -> Result<PingClient<Channel>> {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    let endpoint = Endpoint::from_shared(format!("http://{}", incoming.local_addr()?))?;
    let server = Server::builder()
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .max_concurrent_streams(callers as u32 + 100);
    let service = PingServer::new(Ponger).max_decoding_message_size(WINDOW as usize);
    tokio::spawn(server.serve_with_incoming(service, incoming));
    let endpoint = endpoint
        .tcp_nodelay(true)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW);
    Ok(PingClient::new(endpoint.connect().await?).max_decoding_message_size(WINDOW as usize))
}

pub fn load(settings: &Settings) -> Result<Load> {
    let runtime = load::runtime(settings.silo.workers)?;
    let client = runtime.block_on(connect(settings.concurrency))?;
    let pinger = |_| Pinger {
        client: client.clone(),
        payload: Payload {
            bytes: settings.payload(),
        },
    };
    Ok(Load::new(
        runtime,
        (0..settings.concurrency).map(pinger).collect(),
        settings.pace(),
    ))
}

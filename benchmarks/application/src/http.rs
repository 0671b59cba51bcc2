//! Callers over HTTP, each with a connection that it keeps. They do as little as they can, so that the
//! server's own cost shows.

use std::future::pending;
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::Router;
use orleans_bench::load::{Caller, Load, Pace};
use orleans_bench::silo::SiloHost;
use orleans_http::Server;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

struct Connection {
    socket: TcpStream,
    request: String,
    response: Vec<u8>,
}

impl Caller for Connection {
    async fn call(&mut self) -> Result<()> {
        self.socket.write_all(self.request.as_bytes()).await?;
        self.response.clear();
        while !self.response.ends_with(b"\r\n\r\nnull") {
            ensure!(
                self.socket.read_buf(&mut self.response).await? > 0,
                "the server hung up"
            );
            ensure!(
                self.response.starts_with(b"HTTP/1.1 200 "),
                "{}",
                String::from_utf8_lossy(&self.response)
            );
        }
        Ok(())
    }
}

pub(crate) fn load(host: Arc<SiloHost>, routes: Router, callers: usize) -> Result<Load> {
    let connections = host.runtime.block_on(async {
        // Its callers are idle while the other rows run.
        let server = Server::bind("127.0.0.1:0")
            .await?
            .head_timeout(std::time::Duration::from_secs(600));
        let address = server.local_addr();
        tokio::spawn(server.serve(routes, pending()));
        let mut connections = Vec::new();
        for key in 0..callers {
            let request = format!(
                "POST /grains/ping/{key}/ping HTTP/1.1\r\nHost: {address}\r\n\
                 Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{{}}"
            );
            let socket = TcpStream::connect(address).await?;
            connections.push(Connection {
                socket,
                request,
                response: Vec::with_capacity(512),
            });
        }
        anyhow::Ok(connections)
    })?;
    Ok(Load::new(host, connections, Pace::Closed).without_failures())
}

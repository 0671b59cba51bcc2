//! The least that a call over TCP can cost: bytes out and the same bytes back, with no framing.

use anyhow::{Context, Result};
use concurrent_ping::Work;
use orleans_bench::load::{self, Caller, Load};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::Settings;

struct Connection {
    stream: TcpStream,
    message_bytes: usize,
    /// One byte longer than a message: tokio takes a short read to mean that the socket is
    /// drained, and so saves the system call that would find it empty.
    buffer: Vec<u8>,
}

impl Connection {
    fn new(stream: TcpStream, message_bytes: usize) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            message_bytes,
            buffer: vec![0xa5; message_bytes + 1],
        })
    }

    async fn send(&mut self) -> Result<()> {
        Ok(self
            .stream
            .write_all(&self.buffer[..self.message_bytes])
            .await?)
    }

    async fn receive(&mut self) -> Result<()> {
        let mut received = 0;
        while received < self.message_bytes {
            let count = self.stream.read(&mut self.buffer[received..]).await?;
            anyhow::ensure!(count > 0, "the connection has closed");
            received += count;
        }
        Ok(())
    }

    async fn echo(mut self, work: Work) -> Result<()> {
        loop {
            self.receive().await?;
            work.burn();
            self.send().await?;
        }
    }
}

impl Caller for Connection {
    async fn call(&mut self) -> Result<()> {
        self.send().await?;
        self.receive().await
    }
}

pub(super) fn load(settings: &Settings) -> Result<Load> {
    let runtime = load::runtime(settings.silo.workers)?;
    let (work, message_bytes) = (settings.work(), settings.payload_bytes.max(1));
    let connect_all = async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut callers = Vec::new();
        for _ in 0..settings.concurrency {
            let near = TcpStream::connect(listener.local_addr()?).await?;
            let (far, _) = listener.accept().await?;
            tokio::spawn(Connection::new(far, message_bytes)?.echo(work));
            callers.push(Connection::new(near, message_bytes)?);
        }
        anyhow::Ok(callers)
    };
    let callers = runtime
        .block_on(connect_all)
        .context("cannot open a connection for each caller")?;
    Ok(Load::new(runtime, callers, settings.pace()))
}

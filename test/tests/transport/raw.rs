//! A peer that writes its frames by hand, from `docs/wire.md`, so that it can break the rules.

use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::probe::soon;

pub const PREAMBLE: &[u8] = b"ORLN\x01\x01";
pub const CLIENT: u8 = 0;
pub const SILO: u8 = 1;

pub const HELLO: u8 = 1;
pub const GOODBYE: u8 = 2;
pub const HEARTBEAT: u8 = 3;
pub const DEFINE: u8 = 4;
pub const CALL: u8 = 5;
pub const CANCEL: u8 = 7;
pub const VALUE: u8 = 8;
pub const FAILURE: u8 = 10;

pub fn number(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

pub fn text(text: &str) -> Vec<u8> {
    [number(text.len() as u64), text.into()].concat()
}

pub fn frame(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 1).to_le_bytes()[..], &[kind], &body].concat()
}

pub fn greeting(role: u8) -> Vec<u8> {
    let (max_message, timeout) = (number(16 << 20), number(60_000_000));
    let hello = frame(HELLO, &[&[role, 0], &max_message, &timeout, &[0]]);
    [PREAMBLE, &hello].concat()
}

pub fn define(index: u64, method: &str) -> Vec<u8> {
    frame(DEFINE, &[&number(index), &text("probe"), &text(method)])
}

pub fn call(id: u64, method: u64, arguments: &[u8]) -> Vec<u8> {
    let head = [number(id), number(method), number(60_000_000), text("raw")];
    frame(CALL, &[&head.concat(), &[0], arguments])
}

pub struct Raw<S = TcpStream>(pub S);

impl Raw {
    pub async fn silent(addr: SocketAddr) -> Self {
        Self(TcpStream::connect(addr).await.unwrap())
    }

    pub async fn client(addr: SocketAddr) -> Self {
        Self::silent(addr).await.greet(CLIENT).await
    }

    pub async fn silo(listener: &TcpListener) -> Self {
        let (socket, _) = soon(listener.accept()).await.unwrap();
        Self(socket).greet(SILO).await
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Raw<S> {
    pub async fn greet(mut self, role: u8) -> Self {
        self.send(&greeting(role)).await;
        self.expect_preamble().await;
        self.expect(HELLO).await;
        self
    }

    pub async fn send(&mut self, bytes: &[u8]) {
        soon(self.0.write_all(bytes)).await.unwrap();
    }

    pub async fn expect_preamble(&mut self) {
        let mut preamble = [0; 6];
        soon(self.0.read_exact(&mut preamble)).await.unwrap();
        assert_eq!(preamble, PREAMBLE);
    }

    /// The next frame's kind and body, or `None` once the connection has ended.
    pub async fn next(&mut self) -> Option<(u8, Vec<u8>)> {
        let read = async {
            let mut frame = vec![0; self.0.read_u32_le().await.ok()? as usize];
            self.0.read_exact(&mut frame).await.ok()?;
            Some((frame.remove(0), frame))
        };
        soon(read).await
    }

    /// The body of the next frame but for heartbeats and definitions, which must be a `kind`.
    pub async fn expect(&mut self, kind: u8) -> Vec<u8> {
        loop {
            let (found, body) = self.next().await.expect("the connection ended");
            if found == kind {
                return body;
            }
            let body = body.escape_ascii();
            assert!(matches!(found, HEARTBEAT | DEFINE), "frame {found}: {body}");
        }
    }

    pub async fn expect_text(&mut self, kind: u8, text: &str) {
        let body = self.expect(kind).await.escape_ascii().to_string();
        assert!(body.contains(text), "no `{text}` in: {body}");
    }

    pub async fn expect_goodbye(mut self, reason: &str) {
        self.expect_text(GOODBYE, reason).await;
        assert_eq!(self.next().await, None);
    }
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addr = listener.local_addr().unwrap();
    (listener, addr)
}

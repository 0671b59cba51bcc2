//! A TCP stream that can be read before tokio has seen that it is readable.
//!
//! A worker that has tasks to run asks the kernel for news only once in 61 of them. A connection that
//! polls for its next batch would wait that long for bytes that have come.

use std::io::{self, IoSlice, Read};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

pub(crate) struct Tcp {
    stream: TcpStream,
    is_eager: bool,
}

impl Tcp {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self {
            stream,
            is_eager: false,
        }
    }

    /// Turns off Nagle's algorithm.
    pub(super) fn send_at_once(&self) -> io::Result<()> {
        self.stream.set_nodelay(true)
    }

    /// Has the next read ask the kernel, whatever tokio knows.
    pub(super) fn expect_bytes(&mut self) {
        self.is_eager = true;
    }
}

impl AsyncRead for Tcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let is_eager = mem::take(&mut self.is_eager);
        // Tokio goes first, so that the task is woken if nothing has come.
        let polled = Pin::new(&mut self.stream).poll_read(cx, buf);
        if polled.is_ready() || !is_eager {
            return polled;
        }
        match (&*SockRef::from(&self.stream)).read(buf.initialize_unfilled()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Poll::Pending,
            read => Poll::Ready(read.map(|len| buf.advance(len))),
        }
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // TLS writes a record at a time, and `send` is a shorter way through the kernel than `writev`.
        if let [only] = bufs {
            return self.poll_write(cx, only);
        }
        Pin::new(&mut self.stream).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use futures::FutureExt;
    use tokio::io::AsyncReadExt;

    use super::*;

    /// The runtime has one thread, so tokio sees nothing until the test waits.
    #[tokio::test]
    async fn only_an_expected_read_is_ahead_of_tokio() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut far, watcher) = (listener.accept().unwrap().0, near.try_clone().unwrap());
        near.set_nonblocking(true).unwrap();
        let mut tcp = Tcp::new(TcpStream::from_std(near).unwrap());
        let mut send = |byte| {
            far.write_all(&[byte]).unwrap();
            while watcher.peek(&mut [0]).is_err() {
                std::thread::yield_now();
            }
        };

        tcp.expect_bytes();
        assert!(tcp.read_u8().now_or_never().is_none());
        send(1);
        assert!(tcp.read_u8().now_or_never().is_none());
        tcp.expect_bytes();
        assert_eq!(tcp.read_u8().now_or_never().unwrap().unwrap(), 1);
        send(2);
        assert_eq!(tcp.read_u8().await.unwrap(), 2);
    }
}

//! As much of HTTP/1.1 as probes and scrapers need: one `GET` or `HEAD` on each connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::Pages;

pub(super) const OK: &str = "200 OK";

/// One more closes the oldest, so that idle connections can't keep a probe out.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 100;
const MAX_TIME: Duration = Duration::from_secs(30);

pub(super) struct Response {
    pub(super) status: &'static str,
    pub(super) content_type: &'static str,
    pub(super) body: String,
}

impl Response {
    pub(super) fn line(status: &'static str, text: impl fmt::Display) -> Self {
        Self {
            status,
            content_type: "text/plain; charset=utf-8",
            body: format!("{text}\n"),
        }
    }
}

pub(super) async fn serve(listener: TcpListener, pages: Arc<Pages>) {
    let mut tasks = JoinSet::new();
    let mut open = VecDeque::<AbortHandle>::new();
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                // Most likely the process is out of descriptors, and trying at once would spin.
                tracing::warn!(%error, "the admin port could not accept a connection");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        while tasks.try_join_next().is_some() {}
        open.retain(|task| !task.is_finished());
        if open.len() == MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        open.push_back(tasks.spawn(timeout(MAX_TIME, answer(socket, pages.clone()))));
    }
}

async fn answer(mut socket: TcpStream, pages: Arc<Pages>) -> io::Result<()> {
    let request = read_request(&mut socket).await?;
    let is_head = matches!(&request, Ok((method, _)) if method == "HEAD");
    let response = match request {
        Ok((method, path)) if is_head || method == "GET" => pages.get(&path).await,
        Ok(_) => Response::line("405 Method Not Allowed", "only GET and HEAD are served"),
        Err(refusal) => refusal,
    };
    let (status, content_type) = (response.status, response.content_type);
    let (length, body) = (
        response.body.len(),
        if is_head { "" } else { &response.body },
    );
    let message = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\
         Allow: GET, HEAD\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{body}"
    );
    socket.write_all(message.as_bytes()).await?;
    socket.shutdown().await?;
    // Closing with input unread would reset the connection, and the response could be lost.
    let mut rest = socket.take(1 << 20);
    tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
    Ok(())
}

/// Gives the method, and the path without its query.
async fn read_request(socket: &mut TcpStream) -> io::Result<Result<(String, String), Response>> {
    let (mut head, mut filled) = (vec![0; MAX_HEAD_BYTES], 0);
    while filled < head.len() {
        filled += match socket.read(&mut head[filled..]).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => count,
        };
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match (request.parse(&head[..filled]), request.method, request.path) {
            (Ok(httparse::Status::Complete(_)), Some(method), Some(target)) => {
                let path = target.split_once('?').map_or(target, |(path, _)| path);
                return Ok(Ok((method.to_owned(), path.to_owned())));
            }
            (Ok(_), ..) => {}
            (Err(error), ..) => {
                let why = format_args!("this port speaks plain HTTP/1.1: {error}");
                return Ok(Err(Response::line("400 Bad Request", why)));
            }
        }
    }
    let status = "431 Request Header Fields Too Large";
    Ok(Err(Response::line(status, "the limit is 16 KiB")))
}

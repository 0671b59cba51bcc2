//! The admin port's connections, each of which serves one `GET` or `HEAD`.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use hyper::body::Incoming;
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::Pages;

/// One more closes the oldest, so that idle connections can't keep a probe out.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_TIME: Duration = Duration::from_secs(30);

pub(super) type Response = hyper::Response<String>;

pub(super) fn response(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, content_type),
        (ALLOW, "GET, HEAD"),
        (CACHE_CONTROL, "no-store"),
    ];
    (response.headers_mut())
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub(super) fn line(status: StatusCode, text: impl fmt::Display) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{text}\n"))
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

async fn answer(mut socket: TcpStream, pages: Arc<Pages>) -> io::Result<u64> {
    let pages = &*pages;
    let service = service_fn(|request: Request<Incoming>| async move {
        Ok::<_, Infallible>(match *request.method() {
            Method::GET | Method::HEAD => pages.get(request.uri().path()).await,
            _ => line(
                StatusCode::METHOD_NOT_ALLOWED,
                "only GET and HEAD are served",
            ),
        })
    });
    let mut http = http1::Builder::new();
    http.keep_alive(false)
        .half_close(true)
        .title_case_headers(true)
        .max_buf_size(MAX_HEAD_BYTES);
    // Hyper has answered any request that it could not read.
    let _ = http
        .serve_connection(TokioIo::new(&mut socket), service)
        .await;
    // Closing with input unread would reset the connection, and the response could be lost.
    tokio::io::AsyncWriteExt::shutdown(&mut socket).await?;
    tokio::io::copy(&mut socket.take(1 << 20), &mut tokio::io::sink()).await
}

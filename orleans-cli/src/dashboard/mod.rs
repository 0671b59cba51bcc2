//! `orleans dashboard`: a web page on loopback, as a client of the cluster.

mod api;
mod sampler;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use clap::Args;
use orleans_http::__private::Guard;
use orleans_http::Server;
use tokio_util::sync::CancellationToken;

use self::sampler::Sampler;
use crate::cluster::Connection;
use crate::failure::{Failure, Result};
use crate::serving;

macro_rules! assets {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = assets!(
    "index.html",
    "style.css",
    "app.js",
    "api.js",
    "dom.js",
    "format.js",
    "widgets.js",
    "plot.js",
    "problems.js",
    "overview.js",
    "interfaces.js",
    "turns.js",
    "grains.js",
    "grain.js",
    "queues.js"
);

/// The page runs only its own scripts, can't turn text into markup, and can't be framed or fetched.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

#[derive(Args)]
pub(crate) struct Options {
    /// Where to serve the page. It must be on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: String,
    /// The time between samples. The plots keep the last 900
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = crate::time)]
    interval: Duration,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let server = Server::bind(&*options.listen)
        .await
        .map_err(|error| Failure::usage(error.to_string()))?;
    if !serving::is_on_loopback(&server) {
        return Err(Failure::usage(
            "the dashboard has no login, so it listens only on loopback; reach it through `ssh -L` or `kubectl port-forward`",
        ));
    }
    let client = connection.open_for_calls().await?;
    let (sampler, latest) = Sampler::start(client.clone(), options.interval).await;
    let router = Router::new()
        .route("/", get(async || asset("index.html")))
        .route(
            "/{name}",
            get(async |Path(name): Path<String>| asset(&name)),
        )
        .nest(
            "/api",
            api::routes().with_state(Arc::new(api::Cluster { client, latest })),
        )
        .layer(middleware::from_fn(guard));
    let url = format!("http://{}", server.local_addr());
    tokio::select! {
        served = serving::until_signal(server, router, CancellationToken::new(), &url, json) => served,
        never = sampler.run() => match never {},
    }
}

fn asset(name: &str) -> Response {
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    };
    match ASSETS.iter().find(|it| it.0 == name) {
        Some((_, text)) => ([(CONTENT_TYPE, media_type)], *text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn guard(request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let mut response = match Guard::default().check(&head) {
        Ok(()) => next.run(Request::from_parts(head, body)).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

//! `orleans gateway`.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use clap::Args;
use orleans_http::{Gateway, Server};
use orleans_runtime::__private::settings::{Bytes, Text};
use tokio_util::sync::CancellationToken;

use crate::cluster::Connection;
use crate::failure::{Failure, Result};
use crate::serving;

/// A shorter token could be guessed.
const LEAST_TOKEN_BYTES: usize = 16;

#[derive(Args)]
pub(crate) struct Options {
    /// Where to serve HTTP. Beyond loopback it needs HTTPS and a token, or --insecure
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Serve this interface or extension. Once any interface or topic is named, no other is served
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    interface: Vec<String>,
    /// Serve this topic
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    topic: Vec<String>,
    /// Pass this header of each request on to its grain
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    forward_header: Vec<String>,
    /// Without a token, serve requests for this host name too, beside localhost and IP addresses
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// A file with the token that requests must bear. ORLEANS_GATEWAY_TOKEN may hold it instead
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The PEM file of the certificate to serve HTTPS with
    #[arg(long, value_name = "FILE", requires = "https_key")]
    https_cert: Option<PathBuf>,
    /// The PEM file of its private key
    #[arg(long, value_name = "FILE", requires = "https_cert")]
    https_key: Option<PathBuf>,
    /// Allow listening beyond loopback without HTTPS or a token
    #[arg(long)]
    insecure: bool,
    /// How long a request's body may be
    #[arg(long, value_name = "SIZE", default_value = "1MiB", value_parser = Bytes::read)]
    max_body: usize,
    /// How long a request's head may take to arrive, and then its body
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = crate::time)]
    request_timeout: Duration,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let token = options.token()?;
    let (server, scheme) = options.server(token.is_some()).await?;
    let stop = CancellationToken::new();
    let mut gateway = Gateway::new(connection.open_for_calls().await?)
        .max_body(options.max_body)
        .body_timeout(options.request_timeout)
        .until(stop.clone().cancelled_owned());
    gateway = options
        .interface
        .into_iter()
        .fold(gateway, Gateway::interface);
    gateway = options.topic.into_iter().fold(gateway, Gateway::topic);
    gateway = options
        .forward_header
        .into_iter()
        .fold(gateway, Gateway::forward_header);
    gateway = options
        .allow_host
        .into_iter()
        .fold(gateway, Gateway::allow_host);
    gateway = token.into_iter().fold(gateway, Gateway::token);
    let url = format!("{scheme}://{}", server.local_addr());
    serving::until_signal(server, gateway.router(), stop, &url, json).await
}

impl Options {
    fn token(&self) -> Result<Option<String>> {
        let text = match &self.token_file {
            Some(path) => fs::read_to_string(path).map_err(|cause| {
                Failure::usage(format!("--token-file {}: {cause}", path.display()))
            })?,
            None => match env::var_os("ORLEANS_GATEWAY_TOKEN") {
                Some(text) => text.to_string_lossy().into_owned(),
                None => return Ok(None),
            },
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.len() < LEAST_TOKEN_BYTES || !token.bytes().all(|it| it.is_ascii_graphic()) {
            let why = format!(
                "the token must be {LEAST_TOKEN_BYTES} or more ASCII characters, with no spaces"
            );
            return Err(Failure::usage(why));
        }
        Ok(Some(token.to_owned()))
    }

    async fn server(&self, has_token: bool) -> Result<(Server, &'static str)> {
        let wrong = |error: orleans_core::Error| Failure::usage(error.to_string());
        let server = Server::bind(&*self.listen).await.map_err(wrong)?;
        let is_protected = has_token && self.https_cert.is_some();
        if !(serving::is_on_loopback(&server) || is_protected || self.insecure) {
            return Err(Failure::usage(format!(
                "{} is beyond loopback, which needs --https-cert, --https-key and a token, or --insecure",
                self.listen
            )));
        }
        let server = server.head_timeout(self.request_timeout);
        match self.https_cert.as_ref().zip(self.https_key.as_ref()) {
            Some((_, key)) if key.to_string_lossy().contains("-----BEGIN") => Err(Failure::usage(
                "--https-key takes the name of a PEM file, and not its contents",
            )),
            Some((certificate, key)) => {
                Ok((server.https(certificate, key).map_err(wrong)?, "https"))
            }
            None => Ok((server, "http")),
        }
    }
}

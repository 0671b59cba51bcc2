//! Refuses requests that lack the token, and those that a foreign web page could make.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, AsHeaderName, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use orleans_core::{Error, ErrorKind};
use subtle::ConstantTimeEq;

use crate::problem::Problem;

/// Who may make requests.
#[derive(Default)]
pub struct Guard {
    pub(crate) token: Option<String>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
}

fn text(request: &Parts, name: impl AsHeaderName) -> Option<&str> {
    request
        .headers
        .get(name)
        .map(|value: &HeaderValue| value.to_str().unwrap_or_default())
}

impl Guard {
    /// Fails for a request that must not be served.
    pub fn check(&self, request: &Parts) -> Result<(), Problem> {
        let host = text(request, HOST).or(request.uri.authority().map(Authority::as_str));
        match &self.token {
            Some(token) => check_token(token, request)?,
            None => self.check_host(host.unwrap_or_default())?,
        }
        self.check_origin(request, host)?;
        // A page can post a form or plain text to any site, but JSON only with that site's consent.
        let media_type = text(request, CONTENT_TYPE).and_then(|it| it.split(';').next());
        let is_json =
            media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"));
        if request.method == Method::POST && !is_json {
            let why = "the request needs `Content-Type: application/json`";
            return Err(Problem::refusal(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                ErrorKind::Codec,
                why,
            ));
        }
        Ok(())
    }

    /// A page can point its own name at this machine, and then counts as this site. It can't do that
    /// with an address.
    fn check_host(&self, authority: &str) -> Result<(), Error> {
        let name = match authority.strip_prefix('[') {
            Some(bracketed) => bracketed.split(']').next(),
            None => authority.split(':').next(),
        };
        let name = name.unwrap_or_default();
        let is_named = |allowed: &str| allowed.eq_ignore_ascii_case(name);
        if name.parse::<IpAddr>().is_ok()
            || is_named("localhost")
            || self.hosts.iter().any(|it| is_named(it))
        {
            return Ok(());
        }
        Err(Error::denied(format_args!(
            "the host `{name}` is not among the allowed ones"
        )))
    }

    fn check_origin(&self, request: &Parts, host: Option<&str>) -> Result<(), Error> {
        let Some(origin) = text(request, ORIGIN) else {
            // A browser names no origin when it fetches a script or an image.
            let is_foreign = matches!(
                text(request, "sec-fetch-site"),
                Some("cross-site" | "same-site")
            );
            let is_link = text(request, "sec-fetch-dest") == Some("document")
                && request.method == Method::GET;
            return match is_foreign && !is_link {
                true => Err(Error::denied("the request comes from another site's page")),
                false => Ok(()),
            };
        };
        let is_own = (origin.split_once("://").zip(host))
            .is_some_and(|((_, it), host)| it.eq_ignore_ascii_case(host));
        if is_own
            || self
                .origins
                .iter()
                .any(|it| it.eq_ignore_ascii_case(origin))
        {
            return Ok(());
        }
        Err(Error::denied(format_args!(
            "the origin `{origin}` is not among the allowed ones"
        )))
    }
}

fn check_token(token: &str, request: &Parts) -> Result<(), Problem> {
    let given = text(request, AUTHORIZATION).and_then(|it| it.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let is_right =
        |given: &str| !token.is_empty() && bool::from(given.as_bytes().ct_eq(token.as_bytes()));
    if given.is_some_and(|(_, given)| is_right(given.trim())) {
        return Ok(());
    }
    let why = "the request needs `Authorization: Bearer` with the gateway's token";
    Err(Problem::refusal(
        StatusCode::UNAUTHORIZED,
        ErrorKind::Denied,
        why,
    ))
}

//! The handlers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, HeaderValue};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use orleans_core::{Error, ErrorKind, Result};
use orleans_runtime::__private::inspect::json::{self, JsonReply};
use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;

use crate::body::Bodies;
use crate::catalog::Catalog;
use crate::events::{self, EndOfStreams};
use crate::guard::Guard;
use crate::openapi;
use crate::problem::Problem;

pub(crate) struct Shared {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) guard: Guard,
    pub(crate) forwarded: Vec<String>,
    pub(crate) bodies: Bodies,
    pub(crate) end_of_streams: EndOfStreams,
}

type Answer = Result<Response, Problem>;

pub(crate) async fn call(State(shared): State<Arc<Shared>>, request: Request) -> Answer {
    let (request, body) = request.into_parts();
    shared.admit(&request, Method::POST)?;
    let [interface, key, method] = segments(&request, "/grains/{interface}/{key}/{method}")?;
    let (headers, once) = (
        shared.forwarded(&request)?,
        header(&request, "idempotency-key")?,
    );
    let (body, _share) = shared.bodies.read(body).await?;
    let arguments = match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body) {
        [] => Bytes::from_static(b"{}"),
        text => body.slice_ref(text),
    };
    let names = names_in(&arguments)?;
    let found = shared.catalog.find(|listing| {
        let operation = listing.operation(&interface, &method)?;
        // A silo ignores an argument that it doesn't know, so a misspelt one must be caught here.
        if let Some(known) = &operation.arguments
            && let Some(name) = names.keys().find(|name| !known.contains(name))
        {
            return Err(invalid(format_args!(
                "there is no argument `{name}` among ({})",
                known.join(", ")
            )));
        }
        Ok((operation.method.clone()?, operation.key_form.text(&key)))
    });
    let (method, key) = found.await?;
    drop(names);

    let reply = method.call(&shared.catalog.client, &key, arguments, |call| {
        let call = (headers.into_iter()).fold(call, |call, (name, value)| call.header(name, value));
        // The draft standard puts the key in quotes, and many clients don't.
        once.into_iter()
            .fold(call, |call, key| call.once(key.trim_matches('"')))
    });
    match reply.await? {
        JsonReply::Value(text) => Ok(json_response(text)),
        JsonReply::App(text) => Err(Problem::of_app(serde_json::from_slice(&text))),
        JsonReply::Stream(items) => Ok(events::of_updates(items, shared.end_of_streams.clone())),
    }
}

pub(crate) async fn topic(State(shared): State<Arc<Shared>>, request: Parts) -> Answer {
    shared.admit(&request, Method::GET)?;
    let [topic, key] = segments(&request, "/topics/{topic}/{key}")?;
    let catalog = &shared.catalog;
    catalog
        .find(|listing| listing.check_topic(&catalog.exposed, &topic))
        .await?;

    let offset = |text: &str| {
        let wrong = |_| invalid(format_args!("`{text}` is not the offset of an event"));
        text.parse::<u64>().map_err(wrong)
    };
    let mut query = request.uri.query().unwrap_or_default().split('&');
    let from = match header(&request, "last-event-id")?.filter(|it| !it.is_empty()) {
        Some(last) => offset(last)?.saturating_add(1),
        None => query
            .find_map(|it| it.strip_prefix("from="))
            .map_or(Ok(0), offset)?,
    };
    let events = json::read_topic(
        &catalog.client,
        (&topic, &key),
        from,
        shared.forwarded(&request)?,
    );
    Ok(events::of_topic(
        events.await?,
        shared.end_of_streams.clone(),
    ))
}

pub(crate) async fn document(State(shared): State<Arc<Shared>>, request: Parts) -> Answer {
    shared.admit(&request, Method::GET)?;
    let listing = shared.catalog.fresh().await?;
    let document = listing.document.get_or_init(|| {
        let settings = openapi::Settings {
            exposed: &shared.catalog.exposed,
            forwarded: &shared.forwarded,
            needs_token: shared.guard.token.is_some(),
        };
        openapi::document(&listing.interfaces, &settings)
            .to_string()
            .into()
    });
    Ok(json_response(document.clone()))
}

impl Shared {
    fn admit(&self, request: &Parts, method: Method) -> Result<(), Problem> {
        self.guard.check(request)?;
        if request.method == method {
            return Ok(());
        }
        let why = format_args!("this route takes only {method}");
        Err(Problem::refusal(
            StatusCode::METHOD_NOT_ALLOWED,
            ErrorKind::UnknownMethod,
            why,
        ))
    }

    fn forwarded(&self, request: &Parts) -> Result<Vec<(String, String)>> {
        let mut headers = Vec::new();
        for name in &self.forwarded {
            let value = match &**name {
                // It is a list, which may come in parts.
                "tracestate" => {
                    let parts = request
                        .headers
                        .get_all(name)
                        .iter()
                        .filter_map(|it| it.to_str().ok());
                    Some(Vec::from_iter(parts).join(",")).filter(|it| !it.is_empty())
                }
                _ => header(request, name)?.map(str::to_owned),
            };
            headers.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(headers)
    }
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::not_run(ErrorKind::Codec, why)
}

fn json_response(text: Bytes) -> Response {
    let mut response = Response::new(Body::from(text));
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Two of one name are refused, since a proxy may have vouched for the other.
fn header<'a>(request: &'a Parts, name: &str) -> Result<Option<&'a str>> {
    let mut values = request.headers.get_all(name).into_iter();
    match (
        values.next().map(|it| str::from_utf8(it.as_bytes())),
        values.next(),
    ) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(invalid(format_args!(
            "the header `{name}` must come once, in UTF-8"
        ))),
    }
}

/// The parts of the path after the first, decoded. Axum's own extractor takes no empty one.
fn segments<'a, const N: usize>(request: &'a Parts, form: &str) -> Result<[Cow<'a, str>; N]> {
    let parts = request
        .uri
        .path()
        .split('/')
        .skip(2)
        .map(|part| percent_decode_str(part).decode_utf8());
    let parts = parts
        .collect::<Result<Vec<_>, _>>()
        .map_err(|_| invalid("the path is not UTF-8"))?;
    parts.try_into().map_err(|_| {
        let why = format_args!("the path must be {form}; a `/` in the key is `%2F`");
        Error::not_run(ErrorKind::UnknownMethod, why)
    })
}

fn names_in(arguments: &[u8]) -> Result<BTreeMap<String, IgnoredAny>> {
    let wrong = |cause| {
        invalid(format_args!(
            "the body must be an object with the arguments by name: {cause}"
        ))
    };
    serde_json::from_slice(arguments).map_err(wrong)
}

//! Errors as `application/problem+json` (RFC 9457).

use std::fmt;

use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use orleans_core::{CallError, Error, ErrorKind, Outcome};
use serde::Serialize;
use serde_json::value::RawValue;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

/// An error as the gateway answers it. Your own handlers can return it too, and use `?` on calls.
///
/// | Status | For |
/// |---|---|
/// | 400 | Arguments, a key or an `Idempotency-Key` that the call was not run with |
/// | 403 | `Denied` |
/// | 404 | An unknown interface, method or topic |
/// | 409 | `Conflict` and `Aborted` |
/// | 413 | A call that is too large to run |
/// | 422 | The method's `App` error, which is the field `error` |
/// | 429 | `Overloaded` |
/// | 503 | `Unavailable`, `ShuttingDown`, `Storage` and `ActivationFailed` |
/// | 504 | `Timeout` |
/// | 500 | Any other |
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    error: Error,
    app: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct Document<'a> {
    title: &'a str,
    status: u16,
    detail: String,
    kind: String,
    outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a RawValue>,
}

impl Problem {
    /// A request that was refused before any call.
    pub(crate) fn refusal(status: StatusCode, kind: ErrorKind, detail: impl fmt::Display) -> Self {
        Self {
            status,
            error: Error::not_run(kind, detail),
            app: None,
        }
    }

    pub(crate) fn of_app(error: serde_json::Result<Box<RawValue>>) -> Self {
        match error {
            Ok(app) => Self {
                status: StatusCode::UNPROCESSABLE_ENTITY,
                error: Error::failed("the method gave an error of its own"),
                app: Some(app),
            },
            Err(cause) => Error::failed(cause)
                .with_kind(ErrorKind::Codec)
                .context("the method's error")
                .into(),
        }
    }

    /// The status that it is answered with.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn to_json(&self) -> String {
        let document = Document {
            title: self.status.canonical_reason().unwrap_or_default(),
            status: self.status.as_u16(),
            detail: format!("{:#}", self.error),
            kind: match self.app {
                Some(_) => "App".to_owned(),
                None => format!("{:?}", self.error.kind()),
            },
            outcome: format!("{:?}", self.error.outcome()),
            error: self.app.as_deref(),
        };
        serde_json::to_string(&document).expect("it has only text and numbers")
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        // What a method that ran passes on is no fault of this request's.
        let status = match (error.kind(), error.outcome()) {
            (Codec | Config, Outcome::NotRun) => StatusCode::BAD_REQUEST,
            (UnknownInterface | UnknownMethod, Outcome::NotRun) => StatusCode::NOT_FOUND,
            (TooLarge, Outcome::NotRun) => StatusCode::PAYLOAD_TOO_LARGE,
            (Denied, _) => StatusCode::FORBIDDEN,
            (Conflict | Aborted, _) => StatusCode::CONFLICT,
            (Overloaded, _) => StatusCode::TOO_MANY_REQUESTS,
            (Unavailable | ShuttingDown | Storage | ActivationFailed, _) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            (Timeout, _) => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            status,
            error,
            app: None,
        }
    }
}

impl<E: Serialize> From<CallError<E>> for Problem {
    fn from(error: CallError<E>) -> Self {
        match error {
            CallError::App(error) => Self::of_app(serde_json::value::to_raw_value(&error)),
            CallError::Runtime(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, [(CONTENT_TYPE, MEDIA_TYPE)], self.to_json()).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            (response.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

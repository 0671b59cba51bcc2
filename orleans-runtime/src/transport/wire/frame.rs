//! Every kind of frame.

use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::cursor::{Cursor, FrameBuilder};
use super::{Hello, MAX_HANDSHAKE_FRAME, MAX_METHODS, MAX_NAME, Request, violation};

pub(super) const HELLO: u8 = 1;
const GOODBYE: u8 = 2;
const HEARTBEAT: u8 = 3;
const DEFINE: u8 = 4;
pub(super) const CALL: u8 = 5;
pub(super) const SEND: u8 = 6;
const CANCEL: u8 = 7;
const VALUE: u8 = 8;
const APP_ERROR: u8 = 9;
const FAILURE: u8 = 10;
const ACCEPTED: u8 = 11;
const REDIRECT: u8 = 12;
const ITEM: u8 = 13;
const END: u8 = 14;
const CREDIT: u8 = 15;
const CONTROL: u8 = 16;

/// An error kind's code is its place here. Add to the end only.
pub(super) const ERROR_KINDS: [ErrorKind; 17] = [
    ErrorKind::Failed,
    ErrorKind::Timeout,
    ErrorKind::Overloaded,
    ErrorKind::Deadlock,
    ErrorKind::Panicked,
    ErrorKind::ActivationFailed,
    ErrorKind::UnknownInterface,
    ErrorKind::UnknownMethod,
    ErrorKind::Codec,
    ErrorKind::TooLarge,
    ErrorKind::Unavailable,
    ErrorKind::ShuttingDown,
    ErrorKind::Conflict,
    ErrorKind::Storage,
    ErrorKind::Denied,
    ErrorKind::Config,
    ErrorKind::Aborted,
];
pub(super) const OUTCOMES: [Outcome; 3] = [Outcome::Unknown, Outcome::NotRun, Outcome::Ran];

/// A decoded frame, which borrows from the read buffer.
#[derive(Debug)]
#[repr(u64)] // A whole word, so that the tag is never read wider than it was just written.
pub(crate) enum Frame<'a> {
    Hello(Hello),
    Goodbye(Goodbye),
    Heartbeat,
    /// Gives a method the index by which later requests name it.
    Define {
        index: usize,
        interface: &'a str,
        method: &'a str,
    },
    Request(Request<'a>),
    /// The caller no longer waits for this request, or reads its stream.
    Cancel {
        id: u64,
    },
    /// What the method returned.
    Value {
        id: u64,
        message: &'a [u8],
    },
    /// The method's own error, `CallError::App`.
    AppError {
        id: u64,
        message: &'a [u8],
    },
    /// Any other error.
    Failure {
        id: u64,
        error: Error,
    },
    /// A one-way send is in its mailbox, or a call has given a stream.
    Accepted {
        id: u64,
    },
    /// The request did not run, because its grain is not served here.
    Redirect {
        id: u64,
    },
    /// The next item of a call's stream.
    Item {
        id: u64,
        message: &'a [u8],
    },
    /// The stream is complete, or has failed.
    End {
        id: u64,
        error: Option<Error>,
    },
    /// The stream's reader has consumed this much more.
    Credit {
        id: u64,
        credit: Credit,
    },
    /// Something about the cluster.
    Control {
        message: &'a [u8],
    },
}

/// Some of a stream's items, and the length of their messages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Credit {
    pub(crate) items: usize,
    pub(crate) bytes: usize,
}

/// The sender takes no more requests. Replies to those that it took may still follow.
#[derive(Debug)]
pub(crate) struct Goodbye {
    /// No request with this id or a greater one has run, or ever will.
    pub(crate) first_not_run: u64,
    pub(crate) reason: Error,
}

impl<'a> Frame<'a> {
    /// Bytes after the last known field are ignored, so that a later version can add fields.
    #[inline(always)]
    pub(super) fn decode(frame: &'a [u8]) -> Result<Self> {
        let mut body = Cursor(frame);
        Ok(match body.byte()? {
            kind @ (CALL | SEND) => Self::Request(Request::decode(body, kind == SEND)?),
            VALUE => Self::Value {
                id: body.number()?,
                message: body.0,
            },
            kind => Self::decode_rarer(kind, body)?,
        })
    }

    #[inline(never)]
    fn decode_rarer(kind: u8, mut body: Cursor<'a>) -> Result<Self> {
        Ok(match kind {
            HELLO => Self::Hello(Hello::decode(body)?),
            GOODBYE => Self::Goodbye(Goodbye {
                first_not_run: body.number()?,
                reason: decode_error(body)?,
            }),
            HEARTBEAT => Self::Heartbeat,
            DEFINE => Self::Define {
                index: match body.size()? {
                    index @ ..MAX_METHODS => index,
                    _ => return Err(violation(format_args!("over {MAX_METHODS} methods"))),
                },
                interface: body.text("an interface's name", MAX_NAME)?,
                method: body.text("a method's name", MAX_NAME)?,
            },
            CANCEL => Self::Cancel { id: body.number()? },
            APP_ERROR => Self::AppError {
                id: body.number()?,
                message: body.0,
            },
            FAILURE => Self::Failure {
                id: body.number()?,
                error: decode_error(body)?,
            },
            ACCEPTED => Self::Accepted { id: body.number()? },
            REDIRECT => Self::Redirect { id: body.number()? },
            ITEM => Self::Item {
                id: body.number()?,
                message: body.0,
            },
            END => Self::End {
                id: body.number()?,
                error: (body.byte()? != 0)
                    .then(|| decode_error(body))
                    .transpose()?,
            },
            CREDIT => Self::Credit {
                id: body.number()?,
                credit: Credit {
                    items: body.size()?,
                    bytes: body.size()?,
                },
            },
            CONTROL => Self::Control { message: body.0 },
            kind => return Err(violation(format_args!("unknown frame kind {kind}"))),
        })
    }

    pub(crate) fn encode_heartbeat(out: &mut Vec<u8>) {
        FrameBuilder::new(out, HEARTBEAT).finish();
    }

    pub(crate) fn encode_define(
        out: &mut Vec<u8>,
        index: usize,
        interface: &str,
        method: &str,
    ) -> Result<()> {
        let longest = interface.len().max(method.len());
        if longest > MAX_NAME {
            return Err(super::too_large("a name", longest, MAX_NAME));
        }
        let mut builder = FrameBuilder::new(out, DEFINE);
        builder.number(index as u64).bytes(interface).bytes(method);
        builder.finish();
        Ok(())
    }

    pub(crate) fn encode_control(
        out: &mut Vec<u8>,
        limit: usize,
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut builder = FrameBuilder::new(out, CONTROL);
        builder.message(limit, write)?;
        builder.finish();
        Ok(())
    }

    /// Gives the length of the message that `write` appends.
    pub(crate) fn encode_item(
        out: &mut Vec<u8>,
        id: u64,
        limit: usize,
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize> {
        let mut builder = FrameBuilder::new(out, ITEM);
        let start = builder.number(id).out.len();
        builder.message(limit, write)?;
        let len = builder.out.len() - start;
        builder.finish();
        Ok(len)
    }

    pub(crate) fn encode_end(out: &mut Vec<u8>, id: u64, error: Option<&Error>) {
        let mut builder = FrameBuilder::new(out, END);
        builder.number(id).byte(error.is_some().into());
        if let Some(error) = error {
            encode_error(&mut builder, error);
        }
        builder.finish();
    }

    pub(crate) fn encode_credit(out: &mut Vec<u8>, id: u64, credit: Credit) {
        let mut builder = FrameBuilder::new(out, CREDIT);
        builder
            .number(id)
            .number(credit.items as u64)
            .number(credit.bytes as u64);
        builder.finish();
    }

    pub(crate) fn encode_cancel(out: &mut Vec<u8>, id: u64) {
        let mut builder = FrameBuilder::new(out, CANCEL);
        builder.number(id);
        builder.finish();
    }
}

impl Goodbye {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let mut builder = FrameBuilder::new(out, GOODBYE);
        encode_error(builder.number(self.first_not_run), &self.reason);
        builder.finish();
    }
}

/// Appends the reply to one request.
pub(crate) struct ReplyWriter<'a>(FrameBuilder<'a>);

impl<'a> ReplyWriter<'a> {
    #[inline]
    pub(crate) fn new(out: &'a mut Vec<u8>, id: u64) -> Self {
        let mut builder = FrameBuilder::new(out, VALUE);
        builder.number(id);
        Self(builder)
    }

    /// Replies with what `write` appends: a value if it returns `true`, else the method's own
    /// error. If it fails, or appends more than `limit` bytes, nothing is left behind.
    #[inline]
    pub(crate) fn returned(
        mut self,
        limit: usize,
        write: impl FnOnce(&mut Vec<u8>) -> Result<bool>,
    ) -> Result<()> {
        if !self.0.message(limit, write)? {
            self.0.set_kind(APP_ERROR);
        }
        self.0.finish();
        Ok(())
    }

    pub(crate) fn failure(mut self, error: &Error) {
        self.0.set_kind(FAILURE);
        encode_error(&mut self.0, error);
        self.0.finish();
    }

    pub(crate) fn redirect(mut self) {
        self.0.set_kind(REDIRECT);
        self.0.finish();
    }

    pub(crate) fn accepted(mut self) {
        self.0.set_kind(ACCEPTED);
        self.0.finish();
    }
}

fn encode_error(builder: &mut FrameBuilder<'_>, error: &Error) {
    let kind = ERROR_KINDS.iter().position(|kind| *kind == error.kind());
    let outcome = OUTCOMES.iter().position(|it| *it == error.outcome());
    builder
        .byte(kind.unwrap_or(0) as u8)
        .byte(outcome.unwrap_or(0) as u8)
        .bytes(format!("{error:#}"));
}

/// A code from a later version reads as code 0, which promises least.
fn decode_error(mut body: Cursor<'_>) -> Result<Error> {
    let kind = ERROR_KINDS.get(usize::from(body.byte()?));
    let outcome = OUTCOMES.get(usize::from(body.byte()?));
    Ok(Error::new(
        *kind.unwrap_or(&ERROR_KINDS[0]),
        *outcome.unwrap_or(&OUTCOMES[0]),
        body.text("an error's message", MAX_HANDSHAKE_FRAME)?,
    ))
}

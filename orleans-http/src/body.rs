//! Reads a request's body, within limits of size, time and memory.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use orleans_core::{Error, ErrorKind};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::problem::Problem;

/// A body of up to this size is not counted, since its connection's own buffers are as large.
const SMALL: usize = 16 << 10;

/// For all larger ones together, unless one alone may be larger.
const BUDGET: usize = 256 << 20;

pub(crate) struct Bodies {
    most_bytes: usize,
    most_time: Duration,
    /// In KiB.
    budget: Semaphore,
}

/// A body's part of the budget, which it keeps until its call has ended.
pub(crate) type Share<'a> = Option<SemaphorePermit<'a>>;

impl Bodies {
    pub(crate) fn new(most_bytes: usize, most_time: Duration) -> Self {
        let budget = Semaphore::new(BUDGET.max(most_bytes).div_ceil(1024));
        Self {
            most_bytes,
            most_time,
            budget,
        }
    }

    pub(crate) async fn read(&self, body: Body) -> Result<(Bytes, Share<'_>), Problem> {
        let read = tokio::time::timeout(self.most_time, self.collect(body)).await;
        read.unwrap_or_else(|_| {
            let why = format_args!("the body did not arrive within {:?}", self.most_time);
            Err(Problem::refusal(
                StatusCode::REQUEST_TIMEOUT,
                ErrorKind::Timeout,
                why,
            ))
        })
    }

    async fn collect(&self, mut body: Body) -> Result<(Bytes, Share<'_>), Problem> {
        let (mut text, mut share) = (BytesMut::new(), None);
        self.check_size(body.size_hint().lower())?;
        while let Some(frame) = body.frame().await {
            let broken =
                |cause| Error::not_run(ErrorKind::Codec, format_args!("the body: {cause}"));
            let data = frame.map_err(broken)?.into_data().unwrap_or_default();
            self.check_size((text.len() + data.len()) as u64)?;
            self.charge(&mut share, text.len() + data.len())?;
            if text.is_empty() && body.is_end_stream() {
                return Ok((data, share));
            }
            text.extend_from_slice(&data);
        }
        Ok((text.freeze(), share))
    }

    fn check_size(&self, bytes: u64) -> Result<(), Error> {
        if bytes <= self.most_bytes as u64 {
            return Ok(());
        }
        let why = format_args!("the body is over the limit of {} bytes", self.most_bytes);
        Err(Error::not_run(ErrorKind::TooLarge, why))
    }

    /// Only what has arrived is charged, so a sender can't take the budget with a promise.
    fn charge<'a>(&'a self, share: &mut Share<'a>, bytes: usize) -> Result<(), Error> {
        let held = share.as_ref().map_or(0, SemaphorePermit::num_permits);
        let more = bytes.saturating_sub(SMALL).div_ceil(1024) - held;
        if more > 0 {
            let taken = self
                .budget
                .try_acquire_many(more.try_into().unwrap_or(u32::MAX));
            let why = "the gateway holds too many large bodies";
            let taken = taken.map_err(|_| Error::not_run(ErrorKind::Overloaded, why))?;
            match share {
                Some(share) => share.merge(taken),
                None => *share = Some(taken),
            }
        }
        Ok(())
    }
}

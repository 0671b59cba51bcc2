//! A socket with its buffers and heartbeat: what both ends of a connection have in common.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use orleans_core::{Error, ErrorKind, Result};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, Sleep};

use super::buffer::{BATCH, Input, Output, RESTING};
use super::busy_poll::BusyPoll;
use super::frame_deadline::FrameDeadline;
use super::heartbeat::{Heartbeat, TickAction};
use super::socket::Socket;
use super::wire::{Frame, Hello, MAX_OVERHEAD};
use crate::engine::{Account, Budget, Charge};

/// How long a closing connection waits for the peer to take its last bytes.
const LINGER: Duration = Duration::from_secs(1);
/// How long a silo keeps the buffers that a burst took, when its heartbeats are further apart.
const KEEP_SPARE: Duration = Duration::from_secs(3);
const READS_PER_POLL: u8 = 2;

/// A socket and its buffers.
pub(super) struct Stream {
    pub(super) socket: Pin<Box<dyn Socket>>,
    pub(super) input: Input,
    pub(super) output: Output,
}

impl Stream {
    pub(super) fn new(socket: impl Socket + 'static) -> Self {
        Self {
            socket: Box::pin(socket),
            input: Input::default(),
            output: Output::default(),
        }
    }

    /// Reads once. The end of the stream is an error.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(
            match ready!(self.input.poll_fill(cx, self.socket.as_mut())) {
                Ok(0) => Err(broken(io::ErrorKind::UnexpectedEof.into())),
                Ok(_) => Ok(()),
                Err(error) => Err(broken(error)),
            },
        )
    }

    /// Sends all of the output, and calls `progress` whenever the socket takes some.
    pub(super) fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        mut progress: impl FnMut(),
    ) -> Poll<Result<()>> {
        while !self.output.is_empty() {
            ready!(self.output.poll_write(cx, self.socket.as_mut())).map_err(broken)?;
            progress();
        }
        self.socket.as_mut().poll_flush(cx).map_err(broken)
    }

    /// Sends what is left, and waits a moment for the peer to close too. Closing with input
    /// unread would reset the connection, and the peer might never see why it ended.
    pub(super) async fn close(mut self) {
        let orderly = async {
            poll_fn(|cx| self.poll_flush(cx, || ())).await.ok()?;
            self.socket.shutdown().await.ok()?;
            let discarded = tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await;
            discarded.ok()
        };
        // However that ends, the socket is dropped.
        let _ = tokio::time::timeout(LINGER, orderly).await;
    }
}

/// Explains an error from the socket, or from TLS on it.
#[cold]
pub(super) fn broken(error: io::Error) -> Error {
    use rustls::Error::{
        AlertReceived, InvalidCertificate, InvalidMessage, NoCertificatesPresented,
    };

    let (kind, cause) = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidMessage(_)) => (ErrorKind::Config, "the peer does not speak TLS".into()),
        Some(AlertReceived(alert)) => {
            let cause = format!("the peer refused our TLS certificate or settings: {alert:?}");
            (ErrorKind::Denied, cause)
        }
        Some(InvalidCertificate(_) | NoCertificatesPresented) => {
            (ErrorKind::Denied, format!("TLS: {error}"))
        }
        _ if error.kind() == io::ErrorKind::UnexpectedEof => {
            let cause = "the peer closed the connection";
            (ErrorKind::Unavailable, cause.into())
        }
        _ => (ErrorKind::Unavailable, error.to_string()),
    };
    Error::not_run(kind, cause)
}

/// A stream whose handshake is complete.
pub(crate) struct Link {
    pub(super) stream: Stream,
    /// The longest frame that we accept.
    pub(super) max_frame: usize,
    /// The longest message that both ends accept.
    pub(super) max_message: usize,
    heartbeat: Heartbeat,
    tick: Pin<Box<Sleep>>,
    /// What the buffers take of a silo's budget.
    charge: Option<Charge>,
    next_shrink: Option<Pin<Box<Sleep>>>,
    frame_deadline: FrameDeadline,
    busy_poll: BusyPoll,
}

impl Link {
    pub(super) fn new(stream: Stream, ours: &Hello, theirs: &Hello) -> Self {
        let heartbeat = Heartbeat::new(ours.heartbeat_timeout, theirs.heartbeat_timeout);
        Self {
            stream,
            max_frame: ours.max_message + MAX_OVERHEAD,
            max_message: ours.max_message.min(theirs.max_message),
            tick: Box::pin(tokio::time::sleep(heartbeat.period())),
            heartbeat,
            charge: None,
            next_shrink: None,
            frame_deadline: FrameDeadline::default(),
            busy_poll: BusyPoll::new(),
        }
    }

    /// From now on the buffers count against `budget`, and a frame must arrive in time.
    pub(super) fn charge_to(&mut self, budget: &Arc<Budget>) {
        self.charge = Some(Charge::new(Account::unlimited(budget), 0));
    }

    /// Brings the buffers' charge up to date. As the budget fills they take smaller batches, and
    /// keep no spare memory.
    #[inline]
    pub(super) fn settle(&mut self, cx: &mut Context<'_>) {
        let Some(charge) = &mut self.charge else {
            return;
        };
        let (Stream { input, output, .. }, budget) = (&mut self.stream, charge.budget());
        let (used, limit) = (budget.used(), budget.limit());
        let batch = (limit.saturating_sub(used) / 1024).clamp(2 * RESTING, BATCH);
        input.batch = batch;
        // Otherwise a full output could get room with nobody woken to use it.
        if output.is_empty() {
            output.batch = batch;
        }
        if used > limit / 8 {
            input.shrink(batch);
            output.shrink(batch);
        }
        if self.next_shrink.take_if(|due| due.is_elapsed()).is_some() {
            input.shrink(RESTING);
            output.shrink(RESTING);
        }
        let beyond_resting = |size: usize| size.saturating_sub(2 * RESTING);
        let spare = beyond_resting(input.size()) + beyond_resting(output.size());
        charge.set(spare);
        if spare > 0 && self.heartbeat.period() > KEEP_SPARE {
            let pause = || Box::pin(tokio::time::sleep(KEEP_SPARE));
            let due = self.next_shrink.get_or_insert_with(pause);
            if due.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
    }

    /// Frees the buffers.
    pub(super) fn into_socket(self) -> Pin<Box<dyn Socket>> {
        self.stream.socket
    }

    /// Reads once, and says whether anything came. If not, the task is woken when something may
    /// have. `reads` counts those of one poll, so that a busy peer can't keep the task to itself.
    pub(super) fn fill(&mut self, cx: &mut Context<'_>, reads: &mut u8) -> Result<bool> {
        *reads += 1;
        if *reads > READS_PER_POLL {
            cx.waker().wake_by_ref();
            return Ok(false);
        }
        let filled = self.stream.poll_fill(cx)?.is_ready();
        if filled {
            self.heartbeat.note_received();
        }
        Ok(filled)
    }

    /// Call it at the end of a poll that has read so many `calls` or replies. Gives whether the task
    /// should wake itself, to look for more.
    #[inline]
    pub(super) fn polls_on(&mut self, calls: usize) -> bool {
        let goes_on = self.busy_poll.goes_on(calls);
        if goes_on {
            self.stream.socket.expect_bytes();
        }
        goes_on
    }

    /// Sends what the socket will take. If that is not all, the task is woken when it takes more.
    pub(super) fn flush(&mut self, cx: &mut Context<'_>) -> Result<()> {
        // While the output is full we may not be reading, so the peer's taking our bytes counts as
        // a sign of life.
        let backed_up = self.stream.output.is_full();
        let progress = || {
            self.heartbeat.note_sent();
            if backed_up {
                self.heartbeat.note_received();
                self.frame_deadline.reset();
            }
        };
        let _ = self.stream.poll_flush(cx, progress)?;
        Ok(())
    }

    /// Restarts the count of the peer's silence, because we have chosen not to read.
    pub(super) fn reset_silence(&mut self) {
        self.heartbeat.note_received();
        self.frame_deadline.reset();
    }

    /// Sends a heartbeat if one is due, and fails if the peer has been silent, or slow with a frame,
    /// for too long.
    /// Now and then it returns `true`: a good time to give back spare memory.
    pub(super) fn keep_alive(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let mut ticked = false;
        while self.tick.as_mut().poll(cx).is_ready() {
            ticked = true;
            let next = Instant::now() + self.heartbeat.period();
            self.tick.as_mut().reset(next);
            let Stream { input, output, .. } = &mut self.stream;
            input.shrink(RESTING);
            output.shrink(RESTING);
            match self.heartbeat.tick() {
                TickAction::SendHeartbeat if output.is_empty() => {
                    Frame::encode_heartbeat(&mut output.bytes);
                }
                TickAction::SendHeartbeat | TickAction::Nothing => {}
                TickAction::GiveUp(timeout) => {
                    let cause = match output.is_full() {
                        true => format!("the peer has read nothing for {timeout:?}"),
                        false => format!("no heartbeat from the peer for {timeout:?}"),
                    };
                    return Err(Error::not_run(ErrorKind::Unavailable, cause));
                }
            }
            let (period, timeout) = (self.heartbeat.period(), self.heartbeat.timeout());
            let frame = input.partial_frame().filter(|_| self.charge.is_some());
            if self.frame_deadline.tick(frame, period, timeout) {
                let cause = format_args!("too little of a frame has come in {timeout:?}");
                return Err(Error::not_run(ErrorKind::Timeout, cause));
            }
            self.settle(cx);
        }
        Ok(ticked)
    }
}

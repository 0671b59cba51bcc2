//! What a call's cell holds.
//!
//! A [`Body`] is read and written in place. Moving one whole would load in wide words what was
//! just stored in narrow ones, which stalls the processor.

use std::mem;
use std::sync::Arc;

use orleans_core::Error;
use orleans_core::queue::{CallHandle, Deadline};

use crate::engine::Receipt;
use crate::engine::activation::{Job, SharedWaiter};
use crate::message::{AnyValue, Caller, Headers, Method, Peer, Reply, RouteInfo};
use crate::support::catch_panic;

/// A method and its arguments.
pub(crate) struct Request {
    pub(crate) method: &'static Method,
    pub(crate) arguments: AnyValue,
    /// Whether the caller waits only for [`Reply::Done`], which says that the mailbox has it.
    pub(crate) one_way: bool,
}

/// All that a caller decides about a call.
pub(crate) struct Outgoing {
    pub(crate) request: Request,
    pub(crate) headers: Headers,
    /// On the clock of the target's [`Timeouts`](super::Timeouts).
    pub(crate) deadline: Deadline,
    /// The turn that waits for the reply.
    pub(crate) waiter: Option<SharedWaiter>,
    /// Who sent it, if it came over a connection, and what that connection is charged for it.
    pub(crate) peer: Option<Receipt>,
    pub(crate) route: RouteInfo,
}

/// The contents of a call's cell: first the request, and then the reply.
#[derive(Default)]
pub(crate) struct Message {
    pub(crate) body: Body,
    pub(crate) headers: Headers,
    pub(crate) waiter: Option<SharedWaiter>,
    pub(crate) peer: Option<Receipt>,
    pub(crate) admission: Admission,
    pub(crate) route: RouteInfo,
    /// The pool that the cell belongs to, which never changes.
    pub(super) pool: u64,
}

impl Message {
    /// Replaces the body. It skips the drop of an empty one, and catches a panic in the drop of any
    /// other.
    #[inline(always)]
    pub(crate) fn set_body(&mut self, body: impl FnOnce() -> Body) {
        if !matches!(self.body, Body::Empty) {
            self.drop_body();
        }
        mem::forget(mem::replace(&mut self.body, body()));
    }

    #[inline(always)]
    pub(super) fn take_request(&mut self) -> Option<Request> {
        let Body::Request(request) = &mut self.body else {
            return None;
        };
        let arguments = request.arguments.move_out();
        let request = Request {
            arguments,
            ..*request
        };
        mem::forget(mem::take(&mut self.body));
        Some(request)
    }

    /// Takes the reply, if it is a method's value.
    #[inline(always)]
    pub(super) fn take_value(&mut self) -> Option<AnyValue> {
        let Body::Reply(Reply::Value(value)) = &mut self.body else {
            return None;
        };
        let value = value.move_out();
        mem::forget(mem::take(&mut self.body));
        Some(value)
    }

    /// Who sent the call, if it came from outside the silo.
    #[inline]
    pub(crate) fn sender(&self) -> Option<&Arc<Peer>> {
        let connected = self.peer.as_ref().map(|it| it.peer());
        connected.or_else(|| self.headers.gateway_peer())
    }

    /// Who made the call.
    pub(crate) fn caller(&self) -> Caller {
        match (self.headers.caller(), &self.peer, &self.waiter) {
            (Some(caller), ..) => caller.clone(),
            (_, Some(receipt), _) if receipt.peer().is_silo() => Caller::Unknown,
            (_, Some(_), _) => Caller::Client,
            (.., Some(waiter)) => waiter.turn().map_or(Caller::Unknown, |it| it.as_caller()),
            (None, None, None) => Caller::Silo,
        }
    }

    #[cold]
    fn drop_body(&mut self) {
        let body = mem::take(&mut self.body);
        catch_panic(|| drop(body));
    }

    /// Resets the message for reuse, writing only the fields that were used.
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        let holds_nothing = matches!(self.body, Body::Empty)
            && self.headers.is_empty()
            && self.waiter.is_none()
            && self.peer.is_none();
        if !holds_nothing {
            self.drop_contents();
        }
        self.admission = Admission::Uncounted;
        self.route = RouteInfo::default();
    }

    #[inline(never)]
    fn drop_contents(&mut self) {
        self.set_body(|| Body::Empty);
        self.headers = Headers::default();
        self.waiter = None;
        self.peer = None;
    }
}

#[derive(Default)]
#[repr(u64)] // A whole word, so that the tag is never read wider than it was just written.
pub(crate) enum Body {
    #[default]
    Empty,
    Request(Request),
    /// A turn that the runtime asks for, such as a timer's.
    Job(Box<Job>),
    /// Asks the activation to fail a queued call with this error.
    Refusal(CallHandle<Message>, Error),
    /// Asks the activation to start a queued `&self` call, for which a `&self` turn of its own waits.
    StartAhead(CallHandle<Message>),
    Reply(Reply),
}

impl Body {
    pub(crate) fn replaces_instance(&self) -> bool {
        matches!(self, Self::Job(job) if job.replaces_instance)
    }
}

/// Whether a message counts against its mailbox's bound.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Admission {
    /// It is a signal, or it found the activation idle and so waits behind nothing.
    #[default]
    Uncounted,
    Counted,
    /// A one-way call past the bound. It is counted and has its place, but its sender still waits.
    AwaitingRoom,
}

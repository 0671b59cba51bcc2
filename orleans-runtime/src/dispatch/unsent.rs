//! A call that a caller in this process has made, and has yet to send.

use std::cell::Cell;

use orleans_core::queue::{Caller, Deadline, Spare};

use super::{Body, Ledger, Letter, Request};
use crate::interface::{Method, Parcel};

/// It is sent from where it lies, since moving it would cost a good part of a direct turn.
/// Sending leaves nothing in it to drop.
pub(crate) struct Unsent {
    pub(crate) method: &'static Method,
    pub(crate) arguments: Option<Parcel>,
    pub(crate) one_way: bool,
    pub(crate) deadline: Deadline,
    /// Taken early only to hold headers or a waiter. Most direct turns never need one.
    pub(crate) cell: Cell<Option<Spare<Letter>>>,
}

/// What came of sending a call.
pub(crate) enum Sent {
    /// The caller ran the turn itself, which returned at once.
    Returned(Parcel),
    /// The caller will be woken when there is news.
    Waiting(Caller<Letter>),
    /// The caller must poll, since it has not left its waker or there may be news already.
    Unpolled(Caller<Letter>),
}

impl Sent {
    /// For a call that has just been posted with its caller's waker.
    #[inline(always)]
    pub(super) fn posted(caller: Caller<Letter>, ledger: &Ledger) -> Self {
        // The last sweep may have come too early for this call.
        match ledger.is_closed() {
            false => Self::Waiting(caller),
            true => Self::Unpolled(caller),
        }
    }
}

/// `ledger` must always be that of the call's target.
impl Unsent {
    /// What it carries beside its request.
    pub(crate) fn letter(&mut self, ledger: &Ledger) -> &mut Letter {
        self.cell.get_mut().get_or_insert_with(|| ledger.cell())
    }

    #[inline(always)]
    pub(crate) fn take_request(&mut self) -> Request {
        Request {
            method: self.method,
            arguments: self.arguments.take().expect("a call is sent once"),
            one_way: self.one_way,
        }
    }

    #[inline(always)]
    pub(crate) fn take_cell(&self, ledger: &Ledger) -> Spare<Letter> {
        match self.cell.take() {
            Some(cell) => cell,
            None => ledger.cell(),
        }
    }

    /// Gives a cell with the whole call in it.
    #[inline(always)]
    pub(crate) fn pack(&mut self, ledger: &Ledger) -> Spare<Letter> {
        let mut cell = self.take_cell(ledger);
        cell.set_body(|| Body::Request(self.take_request()));
        cell
    }
}

//! Runs a silo's checks on a call that is about to be admitted.

use std::sync::Arc;

use orleans_core::{Error, Result};

use super::filter::{Arguments, CheckedCall, Source};
use super::{Envelope, GrainEntry, Sent, Unsent};
use crate::message::Method;

impl GrainEntry {
    /// Only the silos that host an interface check its calls.
    #[inline(always)]
    fn is_checked(&self, method: &Method) -> bool {
        self.is_hosted() && !self.interface().keeps_private(method)
    }

    #[inline(never)]
    pub(super) fn check_unsent(&self, call: &mut Unsent) -> Result<()> {
        let Some(arguments) = call
            .arguments
            .as_ref()
            .filter(|_| self.is_checked(call.method))
        else {
            return Ok(());
        };
        let call = CheckedCall {
            entry: self,
            method: call.method,
            one_way: call.one_way,
            headers: call.headers.get_mut(),
            arguments: Arguments::Of(call.method, arguments),
            source: Source::Here,
        };
        call.run()
    }

    #[inline(never)]
    pub(super) fn check(&self, call: &Envelope) -> Result<()> {
        let request = call.request().filter(|it| self.is_checked(it.method));
        // A send that a mailbox here has accepted has been checked.
        let Some(request) = request.filter(|_| !call.0.route.was_accepted) else {
            return Ok(());
        };
        let call = CheckedCall {
            entry: self,
            method: request.method,
            one_way: request.one_way,
            headers: call.headers(),
            arguments: Arguments::Of(request.method, &request.arguments),
            source: Source::Message(&call.0),
        };
        call.run()
    }

    #[cold]
    pub(super) fn refuse_unsent(self: &Arc<Self>, call: &mut Unsent, error: Error) -> Sent {
        let (caller, callee) = call.pack(self.timeouts()).open(call.deadline, None);
        self.refuse(Envelope(callee), error);
        Sent::Unpolled(caller)
    }
}

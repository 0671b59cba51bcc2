//! Runs a silo's checks on a call that is about to be admitted.

use std::sync::Arc;

use orleans_core::{Error, Result};

use super::filter::{CheckedCall, Source};
use super::{Envelope, GrainEntry, Sent, Unsent};

impl GrainEntry {
    /// Only the silos that host an interface check its calls.
    #[inline(never)]
    pub(super) fn check_unsent(&self, call: &mut Unsent) -> Result<()> {
        let is_checked = self.is_hosted() && !self.interface().keeps_private(call.method);
        let Some(arguments) = call.arguments.as_ref().filter(|_| is_checked) else {
            return Ok(());
        };
        let call = CheckedCall {
            entry: self,
            method: call.method,
            one_way: call.one_way,
            headers: call.headers.get_mut(),
            arguments: Some(arguments),
            source: Source::Here,
        };
        call.run()
    }

    #[inline(never)]
    pub(super) fn check(&self, call: &Envelope) -> Result<()> {
        // A send that a mailbox has accepted must run.
        let was_accepted = call.0.route.was_accepted || call.headers().was_accepted();
        let Some(request) = call.request().filter(|_| self.is_hosted() && !was_accepted) else {
            return Ok(());
        };
        if self.interface().keeps_private(request.method) {
            let is_own = call.0.peer.is_none();
            return is_own
                .then_some(())
                .ok_or_else(|| Error::denied("only the runtime may call this method"));
        }
        let call = CheckedCall {
            entry: self,
            method: request.method,
            one_way: request.one_way,
            headers: call.headers(),
            arguments: Some(&request.arguments),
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

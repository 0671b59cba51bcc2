//! What an activation does about calls that have to wait.

use orleans_core::{Error, ErrorKind};

use super::Run;
use crate::activation::deadlock::Blocked;
use crate::dispatch::{Body, Envelope};

impl Run<'_> {
    /// Looks once at each new letter that could not start. It acts on signals, fails calls that
    /// would deadlock, and starts `&self` calls that a running `&self` turn waits for.
    ///
    /// Gives whether anything left the backlog, which may let other calls start.
    #[cold]
    pub(super) fn examine(&mut self) -> bool {
        let mut blocked = Vec::new();
        let mut changed = false;
        while let Some(envelope) = self.backlog.pop_fresh() {
            match self.dispose_of(envelope, &mut blocked) {
                Some(waiting) => self.backlog.examined().keep(waiting),
                None => changed = true,
            }
        }
        let bound = self.grain_type.options.mailbox;
        self.backlog.examined().make_room(self.slot, bound);
        if !blocked.is_empty() {
            self.host.deadlocks.report(blocked);
        }
        changed
    }

    /// Gives the letter back if it has to wait.
    fn dispose_of(&mut self, envelope: Envelope, blocked: &mut Vec<Blocked>) -> Option<Envelope> {
        if let Body::Refusal(call, error) = &envelope.0.body {
            if let Some(victim) = self.backlog.examined().remove(call) {
                self.refuse(victim, error.clone());
            }
            return None;
        }
        let (Some(request), Some(waiter)) = (envelope.request(), envelope.waiter()) else {
            return Some(envelope);
        };
        let method = request.method;
        match waiter.turn_on(self.slot) {
            None => {
                blocked.push(Blocked {
                    call: envelope.ticket(),
                    method: method.name,
                    exclusive: method.exclusive,
                    waiter: waiter.clone(),
                    target: self.slot.clone(),
                });
                return Some(envelope);
            }
            Some(turn) if !turn.exclusive && !method.exclusive => match self.has_lease() {
                true => self.start_out_of_line(envelope),
                // It would not be examined again here, so the router brings it back later.
                false => self.divert(envelope),
            },
            Some(_) => {
                let (path, grain) = (waiter.path_from(self.slot), self.slot);
                let message = format_args!(
                    "deadlock: the call would wait for a turn that waits for it: {path}{grain}.{}",
                    method.name
                );
                let error = Error::not_run(ErrorKind::Deadlock, message);
                self.refuse(envelope, error);
            }
        }
        None
    }
}

//! What an activation does about turns that run for long: it logs and reports them, and cuts them short.

use std::time::Duration;

use orleans_core::{Error, ErrorKind, Outcome};

use super::Run;
use crate::engine::activation::turn::{Purpose, TurnInfo};
use crate::message::Reply;

impl Run<'_> {
    /// Polls the unfinished turns, and checks the age of each that remains.
    #[cold]
    pub(super) fn inspect_turns(&mut self) {
        let (entry, silo) = (self.grain.entry, self.grain.silo);
        let now = silo.clock.exact();
        // A turn that has an age names the calls that it makes, and the poll names those under way.
        self.turns.unfinished().for_each(|turn| turn.watch(now));
        self.resume_turns();
        if self.turns.is_idle() {
            // It is left for the next turn that waits.
            return entry.lifecycle.request_inspection();
        }
        for turn in self.turns.unfinished() {
            if turn.age(now) >= silo.config.slow_turn {
                turn.log_as_slow(entry, silo.config.slow_turn);
            }
        }
        silo.survey.answer(
            entry,
            self.turns
                .unfinished()
                .map(|turn| turn.sighting(entry, now)),
        );
        let is_replacing = self
            .turns
            .unfinished()
            .any(|it| it.purpose == Purpose::Replace);
        if entry.lifecycle.is_to_be_cut_short() && !is_replacing {
            self.backlog.promote_replacements();
            self.end_instance(&Error::not_run(
                ErrorKind::Unavailable,
                "cut short by an operator",
            ));
        } else if let Some(limit) = self.grain.grain_type.options.turn_limit {
            self.enforce(limit, now);
        }
    }

    /// Drops the instance if a turn has run for `limit`, since that turn may leave it half-changed.
    fn enforce(&mut self, limit: Duration, now: u64) {
        // The hooks have timeouts of their own.
        let is_over = |turn: &TurnInfo| {
            matches!(turn.purpose, Purpose::Call | Purpose::Background) && turn.age(now) >= limit
        };
        let Some(name) = self
            .turns
            .unfinished()
            .find(|it| is_over(it))
            .map(|it| it.name)
        else {
            return;
        };
        let grain = self.grain.entry;
        tracing::error!(%grain, turn = name, "a turn was cut short at its `turn_limit` of {limit:?}");
        for turn in self.drop_instance() {
            let culprit = match is_over(&turn) {
                true => "it".to_owned(),
                false => format!("`{name}`, which it overlapped,"),
            };
            let message =
                format!("cut short because {culprit} ran past its `turn_limit` of {limit:?}");
            let error = Error::new(ErrorKind::Timeout, Outcome::Unknown, message);
            self.answer(turn, Reply::Error(error));
        }
    }
}

//! Holds a history against the promises.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::clock::Time;
use super::history::{Call, History};
use super::journal::{Deed, Instance};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Breach {
    LostWrite,
    AppliedTwice,
    /// A call ran, though its caller was told that it had not.
    RanUnannounced,
    Overlap,
    /// A transaction was seen or stored in part.
    WrongTotal,
    /// A post or an event passed an earlier one of its sender.
    OutOfOrder,
    /// A silo that lived through a soak did not keep its memory flat.
    MemoryGrowth,
    /// A call failed during an upgrade.
    FailedCall,
    /// The cluster did not recover, or a silo ended by itself.
    Unfinished,
}

#[derive(Debug, Serialize)]
pub(super) struct Violation {
    pub(super) kind: Breach,
    pub(super) detail: String,
}

#[derive(Debug, Default)]
pub(super) struct Verdict {
    pub(super) violations: Vec<Violation>,
    /// Overlaps that a freeze accounts for.
    pub(super) excused_overlaps: usize,
}

impl Verdict {
    pub(super) fn add(&mut self, kind: Breach, detail: String) {
        self.violations.push(Violation { kind, detail });
    }
}

pub(super) fn check(history: &History) -> Verdict {
    let mut verdict = Verdict::default();
    if let Some(cause) = &history.unfinished {
        verdict.add(Breach::Unfinished, cause.clone());
    }
    let mut runs = HashMap::<u64, usize>::new();
    for entry in &history.journal {
        if let Deed::Ran(call) = entry.deed {
            *runs.entry(call).or_default() += 1;
        }
    }
    let mut by_key = BTreeMap::<u64, Vec<&Call>>::new();
    for call @ Call { id, key, .. } in &history.calls {
        match (runs.get(id), &call.answer) {
            (Some(runs @ 2..), _) => {
                let detail = format!("call {id} to counter {key} ran {runs} times");
                verdict.add(Breach::AppliedTwice, detail);
            }
            (Some(_), Err(failure)) if !failure.may_have_run() => {
                let detail = format!("call {id} ran, yet failed as NotRun: {}", failure.message);
                verdict.add(Breach::RanUnannounced, detail);
            }
            _ => {}
        }
        by_key.entry(*key).or_default().push(call);
    }
    for (key, calls) in by_key {
        let stored = history.stored.get(&key).copied().unwrap_or(0);
        let ran = calls.iter().filter(|call| runs.contains_key(&call.id));
        check_counter(key, &calls, ran.count() as u64, stored, &mut verdict);
    }

    let strict = overlaps(history, true);
    verdict.excused_overlaps = overlaps(history, false).len().saturating_sub(strict.len());
    for detail in strict {
        verdict.add(Breach::Overlap, detail);
    }

    verdict
}

pub(super) fn require_no_failure(history: &History, verdict: &mut Verdict) {
    if let Some(failure) = history
        .calls
        .iter()
        .find_map(|call| call.answer.as_ref().err())
    {
        verdict.add(Breach::FailedCall, failure.message.clone());
    }
}

fn check_counter(key: u64, calls: &[&Call], ran: u64, stored: u64, verdict: &mut Verdict) {
    let mut receipts = Vec::from_iter(calls.iter().filter_map(|call| call.answer.as_ref().ok()));
    receipts.sort_by_key(|receipt| (receipt.began, receipt.count));
    let counts = Vec::from_iter(receipts.iter().map(|receipt| receipt.count));
    if let Some(pair) = counts.windows(2).find(|pair| pair[1] <= pair[0]) {
        let detail = format!("counter {key} acknowledged {}, then {}", pair[0], pair[1]);
        verdict.add(Breach::LostWrite, detail);
    }
    let highest = counts.into_iter().max().unwrap_or(0);
    if stored < highest {
        let detail = format!("counter {key} acknowledged {highest}, but the store has {stored}");
        verdict.add(Breach::LostWrite, detail);
    }
    if stored > ran {
        let detail = format!("counter {key} ran {ran} calls, but the store has {stored}");
        verdict.add(Breach::AppliedTwice, detail);
    }
}

/// An activation lasts from its first sign of life to its last: its start, a turn's start, the end
/// of an acknowledged turn, or `on_deactivate`. A frozen silo may show signs late, having checked
/// its lease just before, but it may never acknowledge late.
fn overlaps(history: &History, excuses_freeze: bool) -> Vec<String> {
    let is_excused = |silo: usize, at: Time| {
        let freeze = history.freeze.as_ref().filter(|_| excuses_freeze);
        freeze.is_some_and(|(frozen, during)| *frozen == silo && during.contains(&at))
    };
    let noted = (history.journal.iter())
        .filter(|it| !matches!(it.deed, Deed::WriteHeld | Deed::WriteRefused))
        .filter(|it| !is_excused(it.instance.silo, it.at))
        .map(|it| (it.key, it.instance, it.at));
    let acknowledged = history.calls.iter().flat_map(|call| {
        let signs = call.answer.iter();
        signs.flat_map(|it| [it.began, it.ended].map(|at| (call.key, it.instance, at)))
    });
    let mut lives = BTreeMap::<(u64, Instance), (Time, Time)>::new();
    for (key, instance, at) in noted.chain(acknowledged) {
        let (first, last) = lives.entry((key, instance)).or_insert((at, at));
        (*first, *last) = (at.min(*first), at.max(*last));
    }
    let mut lives = Vec::from_iter(lives);
    lives.sort_by_key(|&((key, _), life)| (key, life));
    let pairs = lives.iter().zip(lives.iter().skip(1));
    let overlaps = pairs.filter_map(|(((key, old), (_, end)), ((next, new), (start, _)))| {
        let (old, new) = (old.silo, new.silo);
        (key == next && start < end).then(|| {
            let micros = end - start;
            format!("counter {key} was active in silo {old} {micros} µs after it began in {new}")
        })
    });
    overlaps.collect()
}

#[cfg(test)]
mod tests {
    use orleans::{Error, ErrorKind, Outcome};

    use super::super::history::Receipt;
    use super::super::journal::Entry;
    use super::*;

    fn ran(call: u64, silo: usize, at: Time) -> Entry {
        Entry {
            at,
            key: 7,
            instance: Instance { silo, serial: 0 },
            deed: Deed::Ran(call),
        }
    }

    /// A counter that acknowledges two calls in silo 0, and then one in silo 1.
    fn breaches(damage: impl FnOnce(&mut History)) -> Vec<Breach> {
        let mut history = History::default();
        for (id, silo) in [(1, 0), (2, 0), (3, 1)] {
            let (entry, began, ended) = (ran(id, silo, id * 10), id * 10, id * 10 + 5);
            history.journal.push(entry);
            history.calls.push(Call {
                id,
                key: 7,
                is_relayed: false,
                began,
                ended,
                answer: Ok(Receipt {
                    count: id,
                    instance: entry.instance,
                    began,
                    ended,
                }),
            });
        }
        history.stored.insert(7, 3);
        damage(&mut history);
        let violations = check(&history).violations;
        violations.iter().map(|it| it.kind).collect()
    }

    fn receipt(history: &mut History, call: usize) -> &mut Receipt {
        history.calls[call].answer.as_mut().unwrap()
    }

    #[test]
    fn each_kind_of_damage_is_found() {
        use Breach::*;
        let stored = |count| breaches(|it| it.stored = [(7, count)].into());
        assert_eq!(stored(3), []);
        assert_eq!(stored(2), [LostWrite]);
        assert_eq!(stored(4), [AppliedTwice]);
        assert_eq!(breaches(|it| receipt(it, 2).count = 2), [LostWrite]);
        assert_eq!(
            breaches(|it| it.journal.push(ran(2, 1, 40))),
            [AppliedTwice]
        );
        assert_eq!(breaches(|it| it.journal.push(ran(9, 0, 32))), [Overlap]);
        let failed = |outcome| {
            let error = Error::new(ErrorKind::Timeout, outcome, "late");
            breaches(|it| it.calls[2].answer = Err(error.into()))
        };
        assert_eq!(failed(Outcome::Unknown), []);
        assert_eq!(failed(Outcome::NotRun), [RanUnannounced]);
    }

    #[test]
    fn a_freeze_excuses_a_late_turn_but_not_a_late_reply() {
        let frozen = |silo, damage: fn(&mut History)| {
            breaches(|history| {
                history.freeze = Some((silo, 21..50));
                damage(history);
            })
        };
        let late_turn = |it: &mut History| it.journal.push(ran(9, 0, 32));
        assert_eq!(frozen(0, late_turn), []);
        assert_eq!(frozen(1, late_turn), [Breach::Overlap]);
        assert_eq!(frozen(0, |it| receipt(it, 1).ended = 32), [Breach::Overlap]);
    }
}

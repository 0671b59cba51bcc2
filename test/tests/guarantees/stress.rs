//! Calls, drops, timeouts, panics, timers and deactivation, all at once.
//!
//! `ORLEANS_SEED` picks the choices that callers make. Thread timing is not replayed.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::Mutex;

use orleans::QueueKind;

use crate::rig::*;

everywhere!(turns_are_exclusive_ordered_and_run_at_most_once);

const GRAINS: usize = 4;
const CALLERS: usize = 6;
const CALLS: usize = 300;

/// A caller, and the number of one of its calls.
type Id = (usize, usize);

/// What the turns have seen. A fault is noted, since a panic in a turn is an ordinary event here.
#[derive(Default)]
struct Record {
    /// For each grain, the instance and the exclusiveness of each running turn.
    running: [Vec<(u64, bool)>; GRAINS],
    latest: HashMap<(usize, usize), usize>,
    runs: HashMap<Id, u32>,
    faults: Vec<String>,
}

type Shared = &'static Mutex<Record>;

/// Stands for a turn from its start until it ends or is cut short.
struct Presence(Shared, usize);

impl Presence {
    fn new(shared: Shared, me: &Me, exclusive: bool, id: Option<Id>) -> Self {
        let grain: usize = me.cx.key().parse().unwrap();
        let record = &mut *shared.lock().unwrap();
        let clashes = |&(instance, alone): &_| exclusive || alone || instance != me.instance;
        if record.running[grain].iter().any(clashes) {
            record
                .faults
                .push(format!("{id:?} overlaps a turn of grain {grain}"));
        }
        record.running[grain].push((me.instance, exclusive));
        if let Some((caller, number)) = id {
            *record.runs.entry((caller, number)).or_default() += 1;
            if record.latest.insert((caller, grain), number) >= Some(number) {
                record
                    .faults
                    .push(format!("{id:?} is late or repeated at grain {grain}"));
            }
        }
        Self(shared, grain)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.lock().unwrap().running[self.1].pop();
    }
}

fn turn(record: Shared, id: Id, exclusive: bool, choice: u32) -> Act {
    act(move |me| {
        let presence = Presence::new(record, &me, exclusive, Some(id));
        async move {
            let _presence = presence;
            match choice {
                0..20 => yield_now().await,
                20..23 => sleep(ms(1)).await,
                23..26 => me.cx.deactivate(),
                26..28 => resume_unwind(Box::new("planned")),
                28..32 => drop(me.cx.every(ms(1), async move |grain: &mut ProbeGrain| {
                    let _presence = Presence::new(record, &grain.me, true, None);
                    yield_now().await;
                })),
                32..40 => {
                    let other = me.probe(&(choice as usize % GRAINS).to_string());
                    let _ = other.read(nothing()).timeout(ms(3)).await;
                }
                _ => {}
            }
        }
    })
}

/// Gives each call's outcome, as far as the caller learnt it.
async fn caller(client: Client, record: Shared, caller: usize, seed: u64) -> Vec<(Id, Outcome)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut outcomes, mut waiting) = (Vec::new(), Vec::new());
    for number in 0..CALLS {
        let (id, exclusive) = ((caller, number), random.bool());
        let probe: ProbeRef = client.grain(random.usize(..GRAINS).to_string());
        let act = turn(record, id, exclusive, random.u32(..100));
        let call = if exclusive {
            probe.write(act)
        } else {
            probe.read(act)
        };
        let call = match random.u32(..10) {
            0 => call.timeout(Duration::from_micros(random.u64(..2000))),
            _ => call,
        };
        let call = match random.u32(..5) {
            0 => begun(call.send()),
            _ => begun(call.map(|result| result.map(drop))),
        };
        waiting.push((id, call));
        while waiting.len() > random.usize(..12) || (number == CALLS - 1 && !waiting.is_empty()) {
            let (id, call) = waiting.swap_remove(random.usize(..waiting.len()));
            if random.u32(..10) > 0 {
                outcomes.push((id, call.await.map_or_else(|e| e.outcome(), |()| Ran)));
            }
        }
    }
    outcomes
}

async fn turns_are_exclusive_ordered_and_run_at_most_once(plan: Plan) {
    let seed = std::env::var("ORLEANS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut seeds = fastrand::Rng::with_seed(seed);
    for &queue in QueueKind::ALL {
        println!("ORLEANS_SEED={seed}, on the {queue} queue");
        let plan = Plan::new(plan.route).config(|c| c.queue(queue));
        let plan = plan.options(|o| o.mailbox(12).max_overlap(4).idle_after(ms(20)));
        let slowly = |_| yield_now().map(Ok);
        let rig = plan.on_activate(slowly).on_deactivate(slowly).start().await;
        let record = forever(Mutex::default());
        let spawn = |index| tokio::spawn(caller(rig.client.clone(), record, index, seeds.u64(..)));
        let outcomes = join_all((0..CALLERS).map(spawn)).await;
        rig.silo.shutdown().await.unwrap();

        let record = record.lock().unwrap();
        assert_eq!(record.faults, [""; 0]);
        assert!(record.running.iter().all(Vec::is_empty));
        assert!(record.runs.len() > CALLERS * CALLS / 4, "too few calls ran");
        for (id, outcome) in outcomes.into_iter().flat_map(Result::unwrap) {
            let runs = record.runs.get(&id).copied().unwrap_or(0);
            let is_truthful = match outcome {
                NotRun => runs == 0,
                Ran => runs == 1,
                Unknown => runs <= 1,
            };
            assert!(is_truthful, "{id:?} was {outcome:?}, and ran {runs} times");
        }
    }
}

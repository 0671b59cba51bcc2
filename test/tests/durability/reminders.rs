//! Reminders, under paused time.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::future::try_join_all;
use orleans::prelude::*;
use orleans::{ErrorKind::*, Outcome::*};
use tokio::time::sleep;

use crate::alarm::{AlarmGrain, AlarmRef, Journal, Tick, When};
use crate::assert_error;
use crate::faulty_store::{Fault, FaultyStore, LAG};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

async fn start(store: Arc<FaultyStore>, journal: &Journal) -> Silo {
    let silo = Silo::builder().grain::<AlarmGrain>();
    crate::start(silo.service(journal.clone()), store).await
}

async fn setup() -> (Arc<FaultyStore>, Journal, Silo, AlarmRef) {
    let (store, journal) = (FaultyStore::new(), Journal::default());
    let silo = start(store.clone(), &journal).await;
    let alarm = silo.client().grain("a");
    (store, journal, silo, alarm)
}

fn occurrences(ticks: &[Tick]) -> usize {
    let ids: HashSet<_> = ticks.iter().map(|t| t.reminder.occurrence()).collect();
    ids.len()
}

fn seconds_late(ticks: &[Tick]) -> Vec<u64> {
    let late = ticks.iter().map(|tick| tick.lateness() + SECOND / 2);
    late.map(|late| late.as_secs()).collect()
}

#[tokio::test(start_paused = true)]
async fn thirty_days_of_reminders_come_on_time() -> Result<()> {
    let (_, journal, _silo, alarm) = setup().await;
    let now = alarm.now().await?;
    // Kathmandu is 5:45 ahead of UTC all year.
    let daily = When::Cron("0 6 * * *".into(), "Asia/Kathmandu".into());
    for (name, when) in [
        ("hourly", When::Every(HOUR)),
        ("daily", daily),
        ("once", When::After(29 * DAY)),
        ("at", When::At(now + 10 * DAY)),
        ("never", When::After(Duration::MAX)),
    ] {
        alarm.set(name.into(), when).await?;
    }
    sleep(30 * DAY + SECOND).await;

    for (name, count) in [("hourly", 720), ("daily", 30), ("once", 1), ("at", 1)] {
        let ticks = journal.ticks(name);
        assert_eq!((ticks.len(), occurrences(&ticks)), (count, count), "{name}");
        assert_eq!(seconds_late(&ticks), vec![0; count], "{name}");
        assert!(ticks.iter().all(|tick| tick.reminder.missed() == 0));
    }
    let hourly = journal.ticks("hourly");
    assert_eq!(
        hourly[719].reminder.due(),
        hourly[0].reminder.due() + 719 * HOUR
    );
    for tick in journal.ticks("daily") {
        let due = tick.reminder.due().duration_since(UNIX_EPOCH).unwrap();
        assert_eq!(due.as_secs() % DAY.as_secs(), 15 * 60);
    }
    let left = alarm.list().await?.into_iter().map(|(name, _)| name);
    assert!(left.eq(["daily", "hourly", "never"]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn after_downtime_comes_one_tick_with_the_missed_count() -> Result<()> {
    let (store, journal, silo, alarm) = setup().await;
    alarm.set("every".into(), When::Every(HOUR)).await?;
    alarm.set("once".into(), When::After(HOUR)).await?;
    silo.shutdown().await?;
    sleep(10 * HOUR + HOUR / 2).await;

    let _silo = start(store, &journal).await;
    sleep(HOUR).await;
    let missed = |name| Vec::from_iter(journal.ticks(name).iter().map(|t| t.reminder.missed()));
    assert_eq!((missed("every"), missed("once")), (vec![9, 0], vec![0]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_fails_is_retried_with_backoff_and_the_same_id() -> Result<()> {
    let (_, journal, _silo, alarm) = setup().await;
    for name in ["fail", "panic"] {
        alarm.set(name.into(), When::After(SECOND)).await?;
        sleep(HOUR).await;
        let ticks = journal.ticks(name);
        assert_eq!(
            (seconds_late(&ticks), occurrences(&ticks)),
            (vec![0, 1, 3, 7], 1)
        );
    }
    assert_eq!(alarm.list().await?, []);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_slow_handler_gets_no_pile_of_ticks() -> Result<()> {
    let (_, journal, _silo, alarm) = setup().await;
    alarm.set("slow".into(), When::Every(SECOND)).await?;
    sleep(25 * SECOND).await;
    let missed = journal
        .ticks("slow")
        .into_iter()
        .map(|t| t.reminder.missed());
    assert_eq!(Vec::from_iter(missed), [0, 9, 9]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_handler_may_set_its_own_reminder_anew() -> Result<()> {
    let (_, journal, _silo, alarm) = setup().await;
    alarm.set("again".into(), When::After(SECOND)).await?;
    sleep(HOUR).await;
    let ticks = journal.ticks("again");
    assert_eq!((ticks.len(), occurrences(&ticks)), (4, 4));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn no_tick_follows_a_cancel_or_a_replacement() -> Result<()> {
    let (_, journal, _silo, alarm) = setup().await;
    alarm.set("replaced".into(), When::Every(SECOND)).await?;
    alarm.set("replaced".into(), When::After(DAY)).await?;
    alarm.set("cancelled".into(), When::Every(SECOND)).await?;
    // By the time that this turn cancels it, a tick is queued behind the turn.
    alarm.cancel("cancelled".into(), 3 * SECOND).await?;
    alarm.cancel("unheard of".into(), Duration::ZERO).await?;
    sleep(2 * DAY).await;
    assert_eq!(journal.ticks("cancelled").len(), 0);
    assert_eq!(journal.ticks("replaced").len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_during_a_tick_does_not_repeat_it() -> Result<()> {
    let (store, journal, silo, alarm) = setup().await;
    alarm.set("slow".into(), When::After(SECOND)).await?;
    sleep(2 * SECOND).await;
    store.inject(Fault::Slow);
    silo.shutdown().await?;
    let _silo = start(store, &journal).await;
    sleep(HOUR).await;
    assert_eq!(journal.ticks("slow").len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_set_of_unknown_outcome_ticks_if_it_was_committed() -> Result<()> {
    let (store, journal, _silo, alarm) = setup().await;
    sleep(SECOND).await;
    store.inject(Fault::Unacknowledged);
    let set = alarm.set("r".into(), When::After(HOUR)).await;
    assert_error(set, Storage, Ran, &["`r` of alarm/a", "timed out"]);
    sleep(2 * HOUR).await;
    assert_eq!(seconds_late(&journal.ticks("r")), [0]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_failure_to_record_a_tick_neither_repeats_it_nor_stops_the_next() -> Result<()> {
    let (store, journal, _silo, alarm) = setup().await;
    alarm.set("r".into(), When::Every(HOUR)).await?;
    store.inject(Fault::Refused);
    store.inject(Fault::Unacknowledged);
    sleep(3 * HOUR + LAG).await;
    assert_eq!(seconds_late(&journal.ticks("r")), [0, 0, 0]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn thousands_that_are_due_together_each_tick_once() -> Result<()> {
    let (_, journal, silo, alarm) = setup().await;
    let due = alarm.now().await? + HOUR;
    let alarms = (0..5000).map(|i| silo.client().grain::<AlarmRef>(i.to_string()));
    try_join_all(alarms.map(|alarm| alarm.set("r".into(), When::At(due)))).await?;
    sleep(2 * HOUR).await;
    let ticks = journal.ticks("r");
    assert_eq!(seconds_late(&ticks), [0; 5000]);
    assert_eq!(
        HashSet::<_>::from_iter(ticks.iter().map(|t| &t.key)).len(),
        5000
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_set_is_refused() -> Result<()> {
    let (_, journal, _silo, alarm) = setup().await;
    let brief = alarm.set("r".into(), When::Every(SECOND / 2)).await;
    assert_error(brief, Config, Ran, &["at least a second"]);
    let long = alarm.set("r".repeat(256), When::After(SECOND)).await;
    assert_error(long, TooLarge, Ran, &["255"]);
    alarm.set_posthumously().await?;
    sleep(HOUR).await;
    assert_eq!(journal.ticks("posthumous").len(), 0);
    assert_eq!(alarm.list().await?, []);
    Ok(())
}

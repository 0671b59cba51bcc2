//! State and reminders outlive instances, silos, processes and faults of the store.
#![allow(
    clippy::disallowed_types,
    reason = "no silo counts the tests' own locks"
)]

mod accepted_sends;
mod alarm;
mod backup;
mod crashes;
mod databases;
mod faulty_store;
mod flaky_store;
mod large_states;
mod outages;
mod process;
mod reminder_fairness;
mod reminder_handoffs;
mod reminders;
mod reminders_in_activate;
mod slow_commits;
mod slow_link;
mod state;
mod store_panics;
mod upkeep;
mod values;
mod vault;
mod versions;
mod write_faults;

use std::sync::Arc;
use std::time::Duration;

use orleans::prelude::*;
use orleans::store::Store;
use orleans::{SiloBuilder, SiloConfig};

/// A silo of all the grains here. It has no store yet.
fn silo() -> SiloBuilder {
    let silo = Silo::builder().grain::<vault::VaultGrain>();
    silo.grain::<alarm::AlarmGrain>()
}

/// Starts a silo for a test under paused time, where every renewal of a lease costs real time.
async fn start(silo: SiloBuilder, store: Arc<dyn Store>) -> Silo {
    let config = SiloConfig::new().lease(Duration::from_secs(3600));
    let silo = silo.config(config);
    silo.custom_store(store).start().await.unwrap()
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(
    result: Result<T>,
    kind: ErrorKind,
    outcome: Outcome,
    words: &[&str],
) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (kind, outcome), "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
}

//! Guests, which use every feature once and are never called again, and the grain that counts them.

use std::time::Duration;

use orleans::prelude::*;
use orleans::{
    Broadcast, DeactivationReason, GrainOptions, Notice, Reminder, Schedule, SiloBuilder,
};
use serde::{Deserialize, Serialize};

const TICK: Duration = Duration::from_millis(200);
const IDLE: Duration = Duration::from_secs(1);
/// Long enough for a guest to be collected first, so that its reminder activates it again.
const STAY: Duration = Duration::from_secs(2);
const LUGGAGE_BYTES: usize = 200;

/// Adds the grains of a soak to a silo.
pub(in crate::cluster) fn host(silo: SiloBuilder) -> SiloBuilder {
    silo.grain::<GuestGrain>().grain::<TallyGrain>()
}

#[orleans::interface(name = "guest", key = u64)]
pub(in crate::cluster) trait Guest {
    /// Stores a value, sets the reminder that erases it, and never frees `leak` bytes.
    async fn arrive(&mut self, leak: usize) -> Result<()>;
    /// An item for each tick of a timer.
    async fn watch(&self) -> Updates<Notice<()>>;
}

struct GuestGrain {
    cx: Context<Self>,
    luggage: Persistent<String>,
    ticks: Broadcast<()>,
}

impl GuestGrain {
    async fn tick(&self) {
        self.ticks.send(());
    }

    fn tally(&self) -> TallyRef {
        self.cx.grain(())
    }
}

impl Grain for GuestGrain {
    type Ref = GuestRef;

    fn options() -> GrainOptions {
        GrainOptions::new().idle_after(IDLE)
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.every(TICK, Self::tick);
        let (luggage, ticks) = (cx.load("luggage").await?, Broadcast::new(4));
        Ok(Self { cx, luggage, ticks })
    }

    async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
        self.luggage.erase().await?;
        self.tally().reminded().send().await
    }

    async fn on_deactivate(&mut self, reason: DeactivationReason) -> Result<()> {
        if reason == DeactivationReason::Idle {
            self.tally().collected().send().await?;
        }
        Ok(())
    }
}

impl Guest for GuestGrain {
    async fn arrive(&mut self, leak: usize) -> Result<()> {
        // Not zeros, which would take no pages.
        std::hint::black_box(vec![1_u8; leak].leak());
        *self.luggage = "x".repeat(LUGGAGE_BYTES);
        self.luggage.write().await?;
        let reminders = self.cx.reminders();
        reminders.set("leave", Schedule::after(STAY)).await
    }

    async fn watch(&self) -> Updates<Notice<()>> {
        self.ticks.subscribe()
    }
}

/// What befell guests when no caller was there to see it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(in crate::cluster) struct Totals {
    pub(in crate::cluster) reminders: u64,
    pub(in crate::cluster) collections: u64,
}

#[orleans::interface(name = "tally", key = ())]
pub(in crate::cluster) trait Tally {
    async fn reminded(&mut self);
    async fn collected(&mut self);
    async fn totals(&self) -> Totals;
}

struct TallyGrain(Persistent<Totals>);

impl Grain for TallyGrain {
    type Ref = TallyRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.load("totals").await.map(Self)
    }

    /// No silo crashes in a soak, so this is often enough.
    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        self.0.write().await
    }
}

impl Tally for TallyGrain {
    async fn reminded(&mut self) {
        self.0.reminders += 1;
    }

    async fn collected(&mut self) {
        self.0.collections += 1;
    }

    async fn totals(&self) -> Totals {
        *self.0
    }
}

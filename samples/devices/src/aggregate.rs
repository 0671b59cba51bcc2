//! The two levels above the devices.

use std::time::Duration;

use orleans::prelude::*;
use orleans::{Broadcast, DeactivationReason, Notice};

use crate::Summary;

const PASS_ON_EVERY: Duration = Duration::from_secs(1);

/// A thousand devices with neighbouring serial numbers.
#[orleans::interface(name = "region", key = u64)]
pub trait Region {
    /// Takes readings from one of them.
    async fn add(&mut self, summary: Summary);
}

/// Hosts [`Region`].
pub struct RegionGrain {
    fleet: FleetRef,
    unreported: Summary,
}

impl Grain for RegionGrain {
    type Ref = RegionRef;

    fn options() -> GrainOptions {
        GrainOptions::new().idle_after(Duration::from_secs(5))
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.every(PASS_ON_EVERY, Self::pass_on);
        Ok(Self {
            fleet: cx.grain(()),
            unreported: Summary::default(),
        })
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        self.pass_on().await
    }
}

impl RegionGrain {
    async fn pass_on(&mut self) -> Result<()> {
        self.unreported
            .pass_on(|summary| self.fleet.add(summary))
            .await
    }
}

impl Region for RegionGrain {
    async fn add(&mut self, summary: Summary) {
        self.unreported.merge(summary);
    }
}

/// All devices. There is only one.
#[orleans::interface(name = "fleet", key = ())]
pub trait Fleet {
    /// Takes readings from a region.
    async fn add(&mut self, summary: Summary);

    /// All the readings that have arrived.
    async fn total(&self) -> Summary;

    /// The total now, and whenever it changes.
    async fn watch(&self) -> Updates<Notice<Summary>>;
}

/// Hosts [`Fleet`].
pub struct FleetGrain {
    total: Summary,
    watchers: Broadcast<Summary>,
}

impl Grain for FleetGrain {
    type Ref = FleetRef;

    fn options() -> GrainOptions {
        // It has the only copy of the total.
        GrainOptions::new().idle_after(Duration::MAX)
    }

    async fn activate(_: Context<Self>) -> Result<Self> {
        // A watcher that falls behind needs only the latest total.
        Ok(Self {
            total: Summary::default(),
            watchers: Broadcast::new(1),
        })
    }
}

impl Fleet for FleetGrain {
    async fn add(&mut self, summary: Summary) {
        self.total.merge(summary);
        self.watchers.send(self.total);
    }

    async fn total(&self) -> Summary {
        self.total
    }

    async fn watch(&self) -> Updates<Notice<Summary>> {
        self.watchers.subscribe_after([self.total])
    }
}

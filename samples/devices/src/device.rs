//! The twin of one thermometer.

use std::time::Duration;

use orleans::DeactivationReason;
use orleans::prelude::*;

use crate::{RegionRef, Summary};

const DEVICES_PER_REGION: u64 = 1000;
const PASS_ON_EVERY: Duration = Duration::from_secs(4);

/// A thermometer, by its serial number.
#[orleans::interface(name = "device", key = u64)]
pub trait Device {
    /// Takes a reading.
    async fn report(&mut self, degrees: i16);

    /// The last reading, unless the device has been silent for so long that its twin was collected.
    async fn latest(&self) -> Option<i16>;
}

/// Hosts [`Device`].
pub struct DeviceGrain {
    region: RegionRef,
    latest: Option<i16>,
    unreported: Summary,
}

impl Grain for DeviceGrain {
    type Ref = DeviceRef;

    fn options() -> GrainOptions {
        GrainOptions::new().idle_after(Duration::from_secs(6))
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        // A timer does not keep its grain from being collected.
        cx.every(PASS_ON_EVERY, Self::pass_on);
        Ok(Self {
            region: cx.grain(cx.key() / DEVICES_PER_REGION),
            latest: None,
            unreported: Summary::default(),
        })
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        self.pass_on().await
    }
}

impl DeviceGrain {
    async fn pass_on(&mut self) -> Result<()> {
        self.unreported
            .pass_on(|summary| self.region.add(summary))
            .await
    }
}

impl Device for DeviceGrain {
    async fn report(&mut self, degrees: i16) {
        self.latest = Some(degrees);
        self.unreported.merge(Summary::of(degrees));
    }

    async fn latest(&self) -> Option<i16> {
        self.latest
    }
}

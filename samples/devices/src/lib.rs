//! A twin for each of 100,000 thermometers, and one summary of them all.
//!
//! ```sh
//! cargo run --release -p devices
//! ```
//!
//! Readings fan in, so that no grain hears from more than a thousand others:
//!
//! ```text
//! 100,000 devices --timer--> 100 regions --timer--> the fleet
//! ```
//!
//! Nothing is stored: a silo that stops loses the readings, or the summary, that it holds.

mod aggregate;
mod device;
mod summary;

use orleans::{Silo, SiloBuilder};

pub use self::aggregate::{Fleet, FleetGrain, FleetRef, Region, RegionGrain, RegionRef};
pub use self::device::{Device, DeviceGrain, DeviceRef};
pub use self::summary::Summary;

/// A silo that hosts all three kinds of grain.
pub fn silo() -> SiloBuilder {
    Silo::builder()
        .grain::<DeviceGrain>()
        .grain::<RegionGrain>()
        .grain::<FleetGrain>()
}

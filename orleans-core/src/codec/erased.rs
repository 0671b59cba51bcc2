//! Values with their types erased, so that the codec's rare paths are compiled once, and not again
//! for the arguments and the result of every method.

use std::cell::Cell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fault;
use super::de::{self, Reading};
use super::ser::{self, Doubts};

/// A value that can be written, and its type read.
pub(super) trait Value {
    fn write(&self, out: &mut Vec<u8>, options: ser::Options<'_>) -> Result<Doubts, Fault>;

    /// Reads another value of this type.
    fn read_copy(&self, bytes: &[u8], options: &de::Options<'_>) -> Reading<Box<dyn Value + '_>>;
}

impl<T: Serialize + DeserializeOwned> Value for T {
    fn write(&self, out: &mut Vec<u8>, options: ser::Options<'_>) -> Result<Doubts, Fault> {
        ser::write(self, out, options)
    }

    fn read_copy(&self, bytes: &[u8], options: &de::Options<'_>) -> Reading<Box<dyn Value + '_>> {
        match de::read::<T>(bytes, options) {
            (Ok(copy), seen) => (Ok(Box::new(copy)), seen),
            (Err(fault), seen) => (Err(fault), seen),
        }
    }
}

/// Holds the value of the latest reading that succeeded.
pub(super) trait Latest {
    fn read(&self, bytes: &[u8], options: &de::Options<'_>) -> Reading<()>;

    /// Reads a value only to see what faults its type makes.
    fn probe(&self, bytes: &[u8], options: &de::Options<'_>);
}

impl<T: DeserializeOwned> Latest for Cell<Option<T>> {
    fn read(&self, bytes: &[u8], options: &de::Options<'_>) -> Reading<()> {
        keep(de::read(bytes, options), self)
    }

    fn probe(&self, bytes: &[u8], options: &de::Options<'_>) {
        drop(de::read::<T>(bytes, options));
    }
}

pub(super) fn keep<T>((value, seen): Reading<T>, latest: &Cell<Option<T>>) -> Reading<()> {
    (value.map(|value| latest.set(Some(value))), seen)
}

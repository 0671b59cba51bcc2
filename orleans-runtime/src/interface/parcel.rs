//! Arguments and results on their way through code that doesn't know their types.

use std::any::{Any, type_name};

use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use smallbox::{SmallBox, smallbox};

/// A value of any type. Up to six words of it need no allocation.
pub struct Parcel(SmallBox<dyn Any + Send, [usize; 6]>);

// Its contents are never pinned.
impl Unpin for Parcel {}

impl Parcel {
    #[inline]
    pub(crate) fn new<T: Send + 'static>(value: T) -> Self {
        Self(smallbox!(value))
    }

    #[inline]
    pub(crate) fn open<T: 'static>(self) -> Result<T> {
        match self.0.downcast::<T>() {
            Ok(value) => Ok(value.into_inner()),
            Err(_) => Err(not_a::<T>()),
        }
    }

    fn peek<T: 'static>(&self) -> Result<&T> {
        self.0.downcast_ref().ok_or_else(not_a::<T>)
    }
}

#[cold]
fn not_a<T>() -> Error {
    let message = format_args!("expected a value of the type `{}`", type_name::<T>());
    Error::not_run(ErrorKind::Codec, message)
}

/// Turns parcels of one type into bytes and back.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    /// Appends to the buffer, and leaves it as it was on failure.
    pub(crate) encode: fn(&Parcel, &mut Vec<u8>) -> Result<()>,
    /// Call it inside [`decoding_for`](crate::reference::decoding_for), so that references work.
    pub(crate) decode: fn(&[u8]) -> Result<Parcel>,
}

impl Codec {
    pub(crate) const fn of<T: Serialize + DeserializeOwned + Send + 'static>() -> Self {
        Self {
            encode: |parcel, out| codec::encode(parcel.peek::<T>()?, out),
            decode: |bytes| codec::decode::<T>(bytes).map(Parcel::new),
        }
    }
}

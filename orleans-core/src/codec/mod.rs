//! How arguments, results and state become bytes: CBOR (RFC 8949), with fields and variants by name.
//!
//! `cbor4ii` reads and writes the items. The mapping to serde is ours, because the library's own
//! changes values in transit: it turns `Some(None)` into `None` and a JSON `null` into `[]`, and
//! misreads an unknown variant that carries data.
//!
//! | Rust | CBOR |
//! |---|---|
//! | struct, map | map |
//! | sequence, tuple | array |
//! | `()`, `None` | null |
//! | `Some(x)`, newtype | `x`; tag 122 goes before it where it would read as `None` |
//! | unit variant | its name |
//! | other variant | a map from its name to its data |

mod de;
mod fault;
mod reader;
mod ser;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::fault::Fault;
use crate::Result;

/// How many arrays and maps may enclose a value, when writing and when reading.
pub const MAX_NESTING: usize = 128;

/// How many options and newtypes may enclose a value. They take no bytes, but they do take stack.
const MAX_WRAPPERS: usize = 4 * MAX_NESTING;

/// Tag 122, "the second alternative", which tells `Some(None)` from `None`.
const SOME: [u8; 2] = [0xd8, 122];

/// Appends the encoding of `value` to `out`.
///
/// # Errors
///
/// [`Codec`](crate::ErrorKind::Codec), as `NotRun`, if the value is nested too deeply or its
/// `Serialize` fails or panics. `out` is then as it was.
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    Fault::catch(|| value.serialize(&mut ser::Encoder::new(out))).map_err(|fault| {
        out.truncate(start);
        fault.into_error("cannot encode")
    })
}

/// Decodes the one value that fills `bytes`.
///
/// # Errors
///
/// [`Codec`](crate::ErrorKind::Codec), as `NotRun`, if the bytes are malformed, nested too deeply,
/// of another type or followed by more, or if the type's `Deserialize` fails or panics.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Fault::catch(|| {
        let mut decoder = de::Decoder::new(bytes);
        let value = T::deserialize(&mut decoder)?;
        decoder.finish()?;
        Ok(value)
    })
    .map_err(|fault| fault.into_error("cannot decode"))
}

/// How deep the encoder or decoder stands. Both count alike, so what is written can be read.
#[derive(Clone, Copy, Default)]
struct Depth {
    containers: usize,
    wrappers: usize,
}

impl Depth {
    #[inline]
    fn enter_container(&mut self) -> Result<(), Fault> {
        self.containers += 1;
        if self.containers > MAX_NESTING {
            return Err(Fault::too_deep());
        }
        Ok(())
    }

    #[inline]
    fn enter_wrapper(&mut self) -> Result<(), Fault> {
        self.wrappers += 1;
        if self.wrappers > MAX_WRAPPERS {
            return Err(Fault::too_deep());
        }
        Ok(())
    }
}

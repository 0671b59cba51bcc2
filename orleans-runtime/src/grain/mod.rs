//! What the author of a grain writes against.

mod background;
mod context;
mod grain_type;
mod options;

use orleans_core::Result;

pub use self::background::{Timer, Turn};
pub use self::context::Context;
pub(crate) use self::grain_type::GrainType;
pub use self::options::GrainOptions;
use crate::GrainRef;
use crate::interface::Dispatch;

/// A virtual actor: a type with one instance per key, made on demand and run one turn at a time.
///
/// A grain also implements the trait of its interface, whose reference is [`Ref`](Self::Ref).
pub trait Grain: Sized + Send + Sync + 'static {
    /// The reference that `#[orleans::interface]` wrote for the grain's interface.
    type Ref: GrainRef + Dispatch<Self>;

    /// Makes the instance, before its first call. If it fails, so do the calls that wait for it,
    /// as `ActivationFailed`, and the next call tries again.
    fn activate(cx: Context<Self>) -> impl Future<Output = Result<Self>> + Send;

    /// How the silo treats grains of this type.
    fn options() -> GrainOptions {
        GrainOptions::new()
    }

    /// Runs as the last turn of an instance that ends in good order. An error is logged.
    ///
    /// It doesn't run after a panic or a crash, so save what matters when it changes.
    fn on_deactivate(
        &mut self,
        reason: DeactivationReason,
    ) -> impl Future<Output = Result<()>> + Send {
        let _ = reason;
        async { Ok(()) }
    }
}

/// Why an instance is ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeactivationReason {
    /// It had no call for [`GrainOptions::idle_after`].
    Idle,
    /// It called [`Context::deactivate`].
    Requested,
    /// Its silo is shutting down.
    Shutdown,
}

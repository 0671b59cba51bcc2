//! What calls and replies are made of. Nothing here knows how they travel.

mod any_value;
mod broadcast;
mod caller;
mod headers;
mod hooks;
mod interface;
#[cfg(feature = "json")]
pub(crate) mod json;
mod peer;
mod post;
mod reply;
mod route;
pub mod shape;
mod transaction;
mod updates;

pub use self::any_value::AnyValue;
pub(crate) use self::any_value::{Codec, USUAL_BYTES};
pub use self::broadcast::{Broadcast, Notice};
pub use self::caller::{Addressed, Caller, CallingGrain, TurnKind};
pub(crate) use self::caller::{StoredCaller, key_of};
pub(crate) use self::headers::Headers;
pub use self::hooks::{DeactivationReason, Reminder};
#[cfg(feature = "json")]
pub(crate) use self::interface::JSON;
pub(crate) use self::interface::Role;
pub use self::interface::{Argument, Interface, Method};
pub use self::peer::Peer;
pub(crate) use self::peer::{Certificate, audit};
pub(crate) use self::post::{Delivery, StagedPost};
pub(crate) use self::reply::Reply;
pub use self::reply::{Failure, Value};
pub(crate) use self::route::{KeyHash, RouteInfo};
pub(crate) use self::transaction::{
    Age, Cause, Encoded, JoinedReply, RemotePart, Report, Rerun, Ticket, Wrapped, is_loss_of_grain,
};
pub use self::updates::Updates;

//! The way in from code that is not a grain.

use std::fmt;
use std::sync::Arc;

use orleans_core::key::IntoKey;

use crate::GrainRef;
use crate::dispatch::Hub;
use crate::reference::Reference;

/// Makes references to grains. It is cheap to clone, and clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub(crate) hub: Arc<Hub>,
}

impl Client {
    /// A reference to the grain with this key. It never fails, and nothing happens until a call.
    #[inline]
    pub fn grain<R: GrainRef>(&self, key: impl IntoKey<R::Key>) -> R {
        Reference::through(&self.hub, key.into_key())
    }

    /// Makes a reference callable that was decoded outside the runtime, from JSON for example.
    ///
    /// The result always calls through this client. So does `reference` from now on, unless it was
    /// callable already.
    pub fn attach<R: GrainRef>(&self, reference: &R) -> R {
        let attached: R = self.grain(reference.key());
        reference.__reference().adopt(attached.__reference());
        attached
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

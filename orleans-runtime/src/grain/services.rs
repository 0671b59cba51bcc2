//! The services that a grain can't do without.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use orleans_core::{Error, ErrorKind, Result};

use crate::support::TypeMap;

/// What a grain will ask [`Context::service`](crate::Context::service) for. See
/// [`Grain::services`](crate::Grain::services).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Services(Vec<(TypeId, &'static str)>);

impl Services {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the service of the type `T`.
    pub fn need<T: Send + Sync + 'static>(mut self) -> Self {
        self.0.push((TypeId::of::<Arc<T>>(), type_name::<T>()));
        self
    }

    /// Fails if `given` lacks one, which the grains of `interface` need.
    pub(crate) fn check(&self, interface: &str, given: &TypeMap) -> Result<()> {
        let Some((_, name)) = self.0.iter().find(|(id, _)| !given.contains(*id)) else {
            return Ok(());
        };
        let message = format_args!(
            "`{interface}` needs the service `{name}`; give one to `SiloBuilder::service`"
        );
        Err(Error::not_run(ErrorKind::Config, message))
    }
}

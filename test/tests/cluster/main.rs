//! Several silos in one process, over loopback and a shared store.

mod deploys;
mod failures;
mod grains;
mod isolation;
mod rig;
mod routing;
mod stores;
mod versions;

//! A load of three methods, one of which `compare` should name when it is slowed.

use concurrent_ping::PingRef;
use orleans::prelude::*;
use orleans_bench::load::{Load, steps};
use orleans_bench::silo::Setup;

use super::Settings;
use super::grains::ping_silo;

#[orleans::interface(name = "relay", key = u64)]
trait Relay {
    /// Waits for `ping.ping`, which does the busy work.
    async fn pass(&mut self) -> Result<()>;
    async fn idle(&mut self);
}

struct RelayGrain(PingRef);

impl Grain for RelayGrain {
    type Ref = RelayRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx.grain(*cx.key())))
    }
}

impl Relay for RelayGrain {
    async fn pass(&mut self) -> Result<()> {
        self.0.ping().await
    }

    async fn idle(&mut self) {}
}

pub(super) fn load(settings: &Settings) -> anyhow::Result<Load> {
    let silo = ping_silo::<false>(settings).grain::<RelayGrain>();
    let host = settings.silo.start_as(Setup::Deployed, silo)?;
    let client = host.silo.client();
    let relays = (0..settings.concurrency as u64).map(|key| client.grain::<RelayRef>(key));
    let callers = steps(relays, async |relay| {
        relay.pass().await?;
        Ok(relay.idle().await?)
    });
    Ok(Load::new(host, callers, settings.pace()))
}

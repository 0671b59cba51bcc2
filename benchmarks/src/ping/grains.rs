//! The modes that call ping grains.

use anyhow::{Result, ensure};
use bytes::Bytes;
use concurrent_ping::{PingGrain, PingRef};
use orleans::{CheckedCall, Client, Silo, SiloBuilder};
use orleans_bench::load::{Caller, Host, Load, steps};
use orleans_bench::network::TlsFlags;
use orleans_bench::silo::Setup;

use super::Settings;

const LIVE_GRAINS: u64 = 100_000;

pub(super) fn ping_silo<const DIRECT_TURNS: bool>(settings: &Settings) -> SiloBuilder {
    let silo = Silo::builder()
        .grain::<PingGrain<DIRECT_TURNS>>()
        .service(settings.work());
    if settings.check {
        silo.check(check)
    } else {
        silo
    }
}

fn check(call: &CheckedCall<'_>) -> orleans::Result<()> {
    match call.caller() {
        orleans::Caller::Silo | orleans::Caller::Client
            if call.key() != "private" && call.header("banned").is_none() =>
        {
            Ok(())
        }
        _ => Err(orleans::Error::denied("not yours")),
    }
}

/// Callers inside the silo. `key` gives each caller's grain.
pub(super) fn hosted<const DIRECT_TURNS: bool>(
    settings: &Settings,
    setup: Setup,
    key: fn(u64) -> u64,
) -> Result<Load> {
    let builder = ping_silo::<DIRECT_TURNS>(settings);
    let host = settings.silo.start_as(setup, builder)?;
    let client = host.silo.client();
    Ok(pingers(host, &client, settings, key))
}

pub(super) fn client(settings: &Settings, setup: Setup, tls: &TlsFlags) -> Result<Load> {
    let host = settings
        .silo
        .start_as(setup, tls.listen(ping_silo::<false>(settings))?)?;
    let client = tls.connect_to(&host)?;
    Ok(pingers(host, &client, settings, |caller| caller))
}

pub(super) fn fresh_reference(settings: &Settings) -> Result<Load> {
    let host = settings.silo.start(ping_silo::<false>(settings))?;
    let client = host.silo.client();
    let activate_all = async {
        for first in (0..LIVE_GRAINS).step_by(1000) {
            let calls = (first..first + 1000).map(|key| client.grain::<PingRef>(key).ping());
            futures::future::try_join_all(calls).await?;
        }
        anyhow::Ok(())
    };
    host.runtime.block_on(activate_all)?;
    let roamer = |_| Roamer {
        client: client.clone(),
        keys: fastrand::Rng::new(),
        payload: settings.payload(),
    };
    Ok(Load::new(
        host,
        (0..settings.concurrency).map(roamer).collect(),
        settings.pace(),
    ))
}

/// Callers that each keep a reference, made by `client`, to the grain that `key` gives them.
pub(super) fn pingers(
    host: impl Host + 'static,
    client: &Client,
    settings: &Settings,
    key: fn(u64) -> u64,
) -> Load {
    let grains =
        (0..settings.concurrency as u64).map(|caller| client.grain::<PingRef>(key(caller)));
    if settings.payload_bytes == 0 {
        let callers = steps(grains, async |grain| Ok(grain.ping().await?));
        Load::new(host, callers, settings.pace())
    } else {
        let states = grains.map(|grain| (grain, settings.payload()));
        let callers = steps(states, async |(grain, payload)| echo(grain, payload).await);
        Load::new(host, callers, settings.pace())
    }
}

async fn echo(grain: &PingRef, payload: &Bytes) -> Result<()> {
    let echoed = grain.echo(payload.clone()).await?;
    ensure!(echoed.len() == payload.len(), "the echo has another length");
    Ok(())
}

/// Calls a grain picked at random each time, as a server does for its requests.
struct Roamer {
    client: Client,
    keys: fastrand::Rng,
    payload: Bytes,
}

impl Caller for Roamer {
    async fn call(&mut self) -> Result<()> {
        let grain = self.client.grain::<PingRef>(self.keys.u64(..LIVE_GRAINS));
        if self.payload.is_empty() {
            Ok(grain.ping().await?)
        } else {
            echo(&grain, &self.payload).await
        }
    }
}

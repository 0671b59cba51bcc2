//! The benchmark's own binary as a silo. Its flags are `orleans::host`'s, so a variable says that
//! it is one.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use orleans::Silo;
use orleans_bench::load;
use serde::{Deserialize, Serialize};

use super::grains::counters::{CounterGrain, RelayGrain, Witness};
use super::grains::{accounts, guests};
use super::journal::Journal;
use super::late_writes::{LateWrites, Lateness};
use crate::database::open_store;

/// Holds the silo's [`Orders`], as JSON.
pub(crate) const VARIABLE: &str = "BENCH_CLUSTER_SILO";

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub(super) number: usize,
    pub(super) journal: PathBuf,
    pub(super) store: String,
    pub(super) cluster: String,
    pub(super) is_soak: bool,
    pub(super) lateness: Option<Lateness>,
}

/// Serves until a signal comes, or standard input closes as it does when the benchmark dies.
pub(crate) fn serve(orders: &str) -> Result<ExitCode> {
    let orders: Orders = serde_json::from_str(orders).context(VARIABLE)?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    let witness = Arc::new(Witness {
        silo: orders.number,
        journal: Journal::open(&orders.journal).context("cannot open the journal")?,
        activations: 0.into(),
    });
    let builder = accounts::host(Silo::builder().service(witness.clone()));
    let mut builder = builder.grain::<CounterGrain>().grain::<RelayGrain>();
    if orders.is_soak {
        builder = guests::host(builder);
    }
    let Some(lateness) = orders.lateness else {
        return Ok(orleans::host(builder.store(orders.store)));
    };
    // The store's first connection lives on the runtime that opened it.
    let runtime = load::runtime(1)?;
    let store = runtime.block_on(open_store(&orders.store, &orders.cluster))?;
    let store = LateWrites {
        store,
        lateness,
        witness,
    };
    Ok(orleans::host(builder.custom_store(Arc::new(store))))
}

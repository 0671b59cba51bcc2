//! Starts the silo and the program's future, and stops them in the opposite order.

use std::pin::Pin;
use std::process::ExitCode;
use std::time::Duration;

use orleans_runtime::__private::Preset;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;

use super::plan::Plan;
use super::shutdown::Shutdown;
use super::signals::Signals;
use crate::{Client, Error, Result, SiloBuilder};

type Running = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// What a program runs beside its silo.
pub(super) type Application = Box<dyn FnOnce(Client, Shutdown) -> Running + Send>;

pub(super) fn run(plan: Plan, builder: SiloBuilder, application: Application) -> Result<ExitCode> {
    // Signals have a runtime of their own, so that they are heard when every worker is blocked.
    let supervisor = Builder::new_current_thread().enable_all().build();
    let supervisor = supervisor.map_err(Error::failed)?;
    let mut workers = Builder::new_multi_thread();
    workers.worker_threads(plan.process.workers.unwrap_or(1));
    let workers = workers.thread_name("orleans-worker").enable_all().build();
    let workers = workers.map_err(Error::failed)?;

    let patience = Preset::drain_timeout(&plan.config);
    let builder = plan.apply_to(builder)?;
    let outcome = supervisor.block_on(supervise(builder, application, patience, workers.handle()));
    match outcome {
        Ok(ExitCode::SUCCESS) => workers.shutdown_timeout(Duration::from_secs(1)),
        _ => workers.shutdown_background(),
    }
    outcome
}

/// `patience` is how long the application has to end in, once it has been told to.
async fn supervise(
    builder: SiloBuilder,
    application: Application,
    patience: Duration,
    workers: &Handle,
) -> Result<ExitCode> {
    let mut signals = Signals::listen().map_err(Error::failed)?;
    let silo = tokio::select! {
        started = workers.spawn(builder.start()) => started.map_err(Error::failed)??,
        signal = signals.next() => {
            tracing::warn!(%signal, "stopped while starting");
            return Ok(signal.exit_code());
        }
    };
    if let Some(address) = silo.local_addr() {
        tracing::info!(%address, "listening");
    }

    let stop = CancellationToken::new();
    let (client, shutdown) = (silo.client(), Shutdown::new(stop.clone()));
    let mut application = workers.spawn(async move { application(client, shutdown).await });
    let ended = tokio::select! {
        ended = &mut application => Some(ended),
        signal = signals.next() => {
            tracing::info!(%signal, "draining; a second signal stops the silo at once");
            None
        }
    };
    stop.cancel();
    let is_signalled = ended.is_none();

    let stopping = async {
        let ended = match ended {
            Some(ended) => Some(ended),
            None => tokio::time::timeout(patience, &mut application).await.ok(),
        };
        application.abort();
        workers
            .spawn(silo.shutdown())
            .await
            .map_err(Error::failed)??;
        outcome_of(ended, patience)
    };
    let last_signal = async {
        if !is_signalled {
            signals.next().await;
        }
        signals.next().await
    };
    tokio::select! {
        stopped = stopping => stopped?,
        signal = last_signal => {
            tracing::warn!(%signal, "stopped before the drain was done");
            return Ok(signal.exit_code());
        }
    }
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn outcome_of(ended: Option<Result<Result<()>, JoinError>>, patience: Duration) -> Result<()> {
    match ended {
        Some(ended) => (ended.map_err(Error::failed).flatten())
            .map_err(|error| error.context("the application failed")),
        None => {
            tracing::warn!("the application did not end within {patience:?}, and was cut short");
            Ok(())
        }
    }
}

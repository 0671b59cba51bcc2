//! A whole silo process: its settings, runtime, logs and signals.

mod file;
mod flags;
mod logs;
mod nearest;
#[cfg(feature = "otlp")]
mod otlp;
mod plan;
mod process;
mod secret;
mod shutdown;
mod signals;
mod supervisor;
mod telemetry;
mod variables;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use tokio::runtime::Handle;

pub use self::flags::HostArgs;
use self::plan::Plan;
pub use self::shutdown::Shutdown;
use self::supervisor::Application;
use crate::{Client, Error, ErrorKind, Result, SiloBuilder};

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// The exit status for a wrong setting, as for a wrong flag.
const MISCONFIGURED: u8 = 2;

/// Runs a silo until SIGINT, SIGTERM or SIGHUP. It is the whole `main` of a silo's program.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     orleans::host(orleans::Silo::builder() /* .grain::<MyGrain>() */)
/// }
/// ```
///
/// Settings come from flags, then `ORLEANS_*` variables, then the TOML file that `--config` names,
/// then `builder`; `--help` lists them. By default the silo listens on `127.0.0.1:11111` and keeps
/// state in `orleans.db`, which is created when a grain first needs it.
///
/// It builds the tokio runtime, and logs to standard error unless the program has installed a
/// `tracing` subscriber of its own. The first signal drains the silo, and a second stops it at once.
/// SIGHUP never counts as a second, and is left alone if the process ignores or handles it already,
/// as under `nohup`.
///
/// With the feature `otlp`, it also exports spans if `OTEL_EXPORTER_OTLP_ENDPOINT` is set, as the other
/// `OTEL_*` variables say.
///
/// The status is 0 after a drain, 2 for a wrong setting, 1 for any other failure, and 128 plus the
/// signal's number if a signal cut the start or the drain short.
#[must_use = "return it from `main`"]
pub fn host(builder: SiloBuilder) -> ExitCode {
    host_with(builder, until_shutdown)
}

/// As [`host`], with a future of the program's own beside the silo, such as a web server.
///
/// ```no_run
/// use orleans::{Client, Shutdown, Silo};
///
/// async fn serve(client: Client, shutdown: Shutdown) -> std::io::Result<()> {
///     // axum::serve(listener, routes(client)).with_graceful_shutdown(shutdown).await
/// #   Ok(())
/// }
///
/// fn main() -> std::process::ExitCode {
///     orleans::host_with(Silo::builder() /* .grain::<MyGrain>() */, serve)
/// }
/// ```
///
/// `application` starts once the silo serves. A signal completes its [`Shutdown`], and the silo drains
/// when it has ended, or has been cut short after `drain_timeout`. If it ends by itself, the silo drains
/// too, and an error or a panic makes the status 1. For flags of your own, see [`HostArgs`].
#[must_use = "return it from `main`"]
pub fn host_with<F, E>(
    builder: SiloBuilder,
    application: impl FnOnce(Client, Shutdown) -> F + Send + 'static,
) -> ExitCode
where
    F: Future<Output = Result<(), E>> + Send + 'static,
    E: Into<AnyError>,
{
    match HostArgs::parse(&Plan::of(&builder)) {
        Ok(flags) => flags.host_with(builder, application),
        Err(status) => status,
    }
}

impl HostArgs {
    /// As [`host`], with these flags.
    #[must_use = "return it from `main`"]
    pub fn host(self, builder: SiloBuilder) -> ExitCode {
        self.host_with(builder, until_shutdown)
    }

    /// As [`host_with`], with these flags.
    #[must_use = "return it from `main`"]
    pub fn host_with<F, E>(
        self,
        builder: SiloBuilder,
        application: impl FnOnce(Client, Shutdown) -> F + Send + 'static,
    ) -> ExitCode
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<AnyError>,
    {
        let application: Application = Box::new(|client, shutdown| {
            let running = application(client, shutdown);
            Box::pin(async { running.await.map_err(Error::failed) })
        });
        run(&self, builder, application)
    }
}

async fn until_shutdown(_: Client, shutdown: Shutdown) -> Result<()> {
    shutdown.await;
    Ok(())
}

fn run(flags: &HostArgs, builder: SiloBuilder, application: Application) -> ExitCode {
    if Handle::try_current().is_ok() {
        return refuse("`orleans::host` builds the runtime, so `main` must not be async");
    }
    let mut plan = Plan::of(&builder);
    let strays = match configure(&mut plan, flags) {
        Ok(strays) => strays,
        Err(message) => return refuse(message),
    };
    let printed = flags.wants_config_printed.then(|| plan.to_string());
    let _telemetry = match telemetry::start(&mut plan) {
        Ok(telemetry) => telemetry,
        Err(message) => return refuse(message),
    };
    for (variable, nearest) in strays {
        tracing::warn!("{variable} is not a setting, and is ignored; the nearest is {nearest}");
    }
    if let Some(text) = printed {
        let printed = io::stdout().write_all(text.as_bytes());
        return printed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    supervisor::run(plan, builder, application).unwrap_or_else(|error| {
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("{error:#}");
        } else {
            refuse(format_args!("{error:#}"));
        }
        match error.kind() {
            ErrorKind::Config => MISCONFIGURED.into(),
            _ => ExitCode::FAILURE,
        }
    })
}

/// Applies each source, the weakest first. Gives the variables that were ignored.
fn configure(plan: &mut Plan, flags: &HostArgs) -> Result<Vec<(String, String)>, String> {
    if let Some(path) = flags.config.clone().or_else(variables::config) {
        file::apply(&path, plan)?;
    }
    let strays = variables::apply(std::env::vars_os(), plan)?;
    flags.apply(plan)?;
    plan.settle()?;
    Ok(strays)
}

fn refuse(message: impl Display) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {}", logs::OneLine(message));
    MISCONFIGURED.into()
}

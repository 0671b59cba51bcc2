//! The signals that stop a silo.

use std::process::ExitCode;
use std::{fmt, io};

#[derive(Clone, Copy)]
pub(super) enum Signal {
    Interrupt = 2,
    Terminate = 15,
}

impl Signal {
    /// The status that a shell reports for a process that this signal has killed.
    pub(super) fn exit_code(self) -> ExitCode {
        (128 + self as u8).into()
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Interrupt => "SIGINT",
            Self::Terminate => "SIGTERM",
        })
    }
}

#[cfg(unix)]
use tokio::signal::unix::{Signal as Interrupts, Signal as Terminations, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{self, CtrlC as Interrupts, CtrlShutdown as Terminations};

pub(super) struct Signals(Interrupts, Terminations);

impl Signals {
    #[cfg(unix)]
    pub(super) fn listen() -> io::Result<Self> {
        let interrupts = signal(SignalKind::interrupt())?;
        Ok(Self(interrupts, signal(SignalKind::terminate())?))
    }

    #[cfg(windows)]
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self(windows::ctrl_c()?, windows::ctrl_shutdown()?))
    }

    pub(super) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.0.recv() => Signal::Interrupt,
            _ = self.1.recv() => Signal::Terminate,
        }
    }
}

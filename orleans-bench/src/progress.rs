//! Progress on standard error: a bar on a terminal, and a few plain lines in a log.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::report::printable;

const LINE_INTERVAL: Duration = Duration::from_secs(3);

/// Shows how far a benchmark is. It draws only when told of a step, so never during a measurement.
#[derive(Debug)]
pub struct Progress {
    bar: ProgressBar,
    last_line: Option<Instant>,
}

impl Progress {
    /// Starts at none of `steps`.
    pub fn new(steps: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"));
        Self {
            bar,
            last_line: None,
        }
    }

    /// Announces the next step.
    pub fn step(&mut self, message: &str) {
        self.show(self.bar.position() as usize + 1, message);
    }

    /// Moves to the step `position`.
    pub fn show(&mut self, position: usize, message: &str) {
        let message = printable(message);
        let line_is_due = self
            .last_line
            .is_none_or(|last| last.elapsed() >= LINE_INTERVAL);
        if line_is_due && !std::io::stderr().is_terminal() {
            eprintln!("[{position}/{}] {message}", self.bar.length().unwrap_or(0));
            self.last_line = Some(Instant::now());
        }
        self.bar.set_position(position as u64);
        self.bar.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

//! The `orleans` command as a process, against silos on real sockets.

mod call;
mod certs;
mod cluster;
#[cfg(unix)]
mod dashboard;
mod data;
mod filters;
#[cfg(unix)]
mod gateway;
mod letters;
mod looking;
mod operators;
mod promised;
mod shop;

use orleans::Silo;
use orleans_tests::patiently;
use tokio::process::Command;

fn orleans(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orleans"));
    command.env_clear().args(arguments).kill_on_drop(true);
    command
}

fn against(silo: &Silo, arguments: &[&str]) -> Command {
    let mut command = orleans(arguments);
    command.arg(format!("--connect={}", silo.local_addr().unwrap()));
    command
}

/// What it printed. It must succeed.
async fn output(mut command: Command) -> String {
    let output = patiently(command.output()).await.unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

async fn json(mut command: Command) -> serde_json::Value {
    command.arg("--json");
    serde_json::from_str(&output(command).await).unwrap()
}

/// What it complained of. It must exit with `status`, and print no result.
async fn complaint(mut command: Command, status: i32) -> String {
    let output = patiently(command.output()).await.unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{complaint}");
    assert_eq!(output.stdout, b"");
    complaint
}

#[track_caller]
fn assert_plain(text: &str) {
    let is_plain = |c: char| c == '\n' || (!c.is_control() && c != '\u{202e}');
    assert!(text.chars().all(is_plain), "{text:?}");
}

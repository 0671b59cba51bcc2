//! The sample's two programs, run as a user would run them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_client_pings_the_silo() {
    let mut silo = Command::new(env!("CARGO_BIN_EXE_ping-silo"));
    silo.args(["--listen", "127.0.0.1:0"])
        .env_clear()
        .stderr(Stdio::piped());
    let mut silo = KillOnDrop(silo.spawn().unwrap());
    let mut log = BufReader::new(silo.0.stderr.take().unwrap()).lines();
    let address = log.find_map(|line| Some(line.ok()?.split_once("address=")?.1.to_owned()));

    let mut client = Command::new(env!("CARGO_BIN_EXE_ping-client"));
    client.args([
        "--seconds",
        "1",
        "--connect",
        &address.expect("the silo logs its address"),
    ]);
    let output = client.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let calls: u64 = printed.split_once(" calls in ").unwrap().0.parse().unwrap();
    assert!(calls > 0, "{printed}");
}

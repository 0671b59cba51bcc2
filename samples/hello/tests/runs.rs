//! Runs the sample as its reader would.

use std::process::Command;

#[test]
fn it_greets_and_exits() {
    let output = Command::new(env!("CARGO_BIN_EXE_hello")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed, "Hello, world, from Orleans!\n");
}

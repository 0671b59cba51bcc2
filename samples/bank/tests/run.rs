//! The sample does what it says.

use std::process::Command;

use bank::{AccountRef, Order, Status, TransferRef};
use orleans::prelude::*;

#[test]
fn money_is_conserved_through_the_crashes() {
    let output = Command::new(env!("CARGO_BIN_EXE_bank")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.matches("Killed the silo").count(), 3);
    assert!(printed.ends_with("The bank holds 5000, and began with 5000.\n"));
}

#[tokio::test]
async fn a_repeated_transfer_gives_the_same_answer_and_moves_nothing() -> Result<()> {
    let silo = bank::silo().store("memory:").start().await?;
    let [ada, bo] = ["ada", "bo"].map(|owner| silo.client().grain::<AccountRef>(owner));
    let make = |id: u64, from: &AccountRef, to: &AccountRef| {
        let (from, to, amount) = (from.clone(), to.clone(), 7);
        let transfer = silo.client().grain::<TransferRef>(id);
        transfer.make(Order { from, to, amount })
    };
    ada.open(10).await?;
    for _ in 0..2 {
        assert_eq!(make(1, &bo, &ada).await?, Status::Refused);
        assert_eq!(make(2, &ada, &bo).await?, Status::Done);
    }
    assert!(make(2, &bo, &ada).await.is_err());
    assert!(matches!(bo.withdraw(1, 7).await, Err(CallError::App(_))));
    assert_eq!((ada.balance().await?, bo.balance().await?), (3, 7));
    Ok(())
}

//! `orleans letters`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use orleans::prelude::*;
use orleans::{DeadLetter, Durable};
use orleans_tests::until;

use crate::shop::HOSTILE;
use crate::{against, assert_plain, complaint, json, output};

#[orleans::interface(name = "till", key = String)]
trait Till {
    #[orleans(transaction)]
    async fn ring(&mut self, sum: u64) -> Result<(), CallError<String>>;
    async fn total(&self) -> u64;
    async fn open(&self);
}

struct TillGrain(Durable<u64>, AtomicBool);

impl Grain for TillGrain {
    type Ref = TillRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx.durable("total").await?, AtomicBool::new(false)))
    }
}

impl Till for TillGrain {
    async fn ring(&mut self, sum: u64) -> Result<(), CallError<String>> {
        match self.1.load(SeqCst) {
            true => Ok(self.0.update(|it| *it += sum)?),
            false => Err(CallError::App("closed".to_owned())),
        }
    }

    async fn total(&self) -> u64 {
        *self.0.get()
    }

    async fn open(&self) {
        self.1.store(true, SeqCst);
    }
}

/// A silo whose till `a` has two dead letters, which it gives, and another till one.
pub async fn silo_with_letters() -> (Silo, Vec<DeadLetter>) {
    let silo = Silo::builder().grain::<TillGrain>().store("memory:");
    let silo = silo.listen("127.0.0.1:0").start().await.unwrap();
    let (client, mut letters) = (silo.client(), Vec::new());
    for (key, sum, count) in [(HOSTILE, 1, 1), ("a", 2, 1), ("a", 4, 2)] {
        let till = client.grain::<TillRef>(key);
        till.ring(sum).post().await.unwrap();
        until(async || {
            letters = client.dead_letters(&till).await.unwrap();
            letters.len() == count
        })
        .await;
    }
    (silo, letters)
}

#[tokio::test]
async fn dead_letters_are_listed_retried_and_discarded() {
    let (silo, letters) = silo_with_letters().await;
    let [first, second] = [0, 1].map(|place| letters[place].id().to_string());
    let all = output(against(&silo, &["letters", "till"])).await;
    assert_plain(&all);
    assert_eq!(all.lines().count(), 3);
    let own = output(against(&silo, &["letters", "till", "a"])).await;
    let line = |id| format!("{id}  till/a.ring  \"closed\"\n");
    assert_eq!(own, line(&first) + &line(&second));

    let till = silo.client().grain::<TillRef>("a");
    till.open().await.unwrap();
    output(against(
        &silo,
        &["letters", "till", "a", "--discard", &first],
    ))
    .await;
    let left = json(against(&silo, &["letters", "till", "a"])).await;
    assert_eq!(left["id"], letters[1].id());
    let retry = ["letters", "till", "a", "--retry", &second];
    output(against(&silo, &retry)).await;
    until(async || till.total().await.unwrap() == 4).await;
    assert_eq!(output(against(&silo, &["letters", "till", "a"])).await, "");
    let again = complaint(against(&silo, &retry), 1).await;
    assert!(again.contains("has no dead letter"), "{again}");
}

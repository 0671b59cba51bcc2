//! The command against a silo whose filter decides who may call.

use orleans::{Error, Filter, FilteredCall, Result, Silo};

use crate::shop::accounts;
use crate::{against, complaint, output};

struct RequireToken;

#[orleans::async_trait]
impl Filter for RequireToken {
    async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
        let from = call.peer().map(|peer| peer.addr().ip());
        match call.header("token") {
            Some("sesame") => call.proceed().await,
            Some("panic") => panic!("as asked"),
            Some("hang") => std::future::pending().await,
            _ => Err(Error::denied(format!(
                "no {} for {from:?}",
                call.interface()
            ))),
        }
    }
}

async fn guarded() -> Silo {
    accounts().filter(RequireToken).start().await.unwrap()
}

#[tokio::test]
async fn every_command_passes_the_silos_filters() {
    let silo = guarded().await;
    for (command, shown) in [
        (&["status"][..], "ready"),
        (&["interfaces"], "deposit"),
        (&["top", "--interval=10ms", "--count=1"], "waiting: 0"),
        (&["call", "account", "alice", "whoami"], "alice"),
    ] {
        let refusal = complaint(against(&silo, command), 1).await;
        let cause = "no $silo for Some(127.0.0.1) (Denied, NotRun)";
        assert!(refusal.contains(cause), "{refusal}");

        let with_token = [command, &["--header", "token=sesame"]].concat();
        let printed = output(against(&silo, &with_token)).await;
        assert!(printed.contains(shown), "{printed}");
    }
}

#[tokio::test]
async fn a_filter_that_panics_or_hangs_fails_only_its_question() {
    let silo = guarded().await;
    let status = |flags: &[&str]| against(&silo, &[&["status"], flags].concat());
    let panicked = complaint(status(&["--header=token=panic"]), 1).await;
    assert!(panicked.contains("as asked (Panicked"), "{panicked}");
    let hung = complaint(status(&["--header=token=hang", "--timeout=200ms"]), 1).await;
    assert!(hung.contains("(Timeout"), "{hung}");
    output(status(&["--header=token=sesame"])).await;
}

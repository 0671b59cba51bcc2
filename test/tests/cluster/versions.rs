//! Two builds of one interface side by side.

use orleans::prelude::*;

use crate::rig::*;

mod old {
    use super::*;

    #[orleans::interface(name = "greeter", key = u64, version = 1)]
    pub trait Greeter {
        async fn greet(&self, name: String) -> String;
    }

    pub struct GreeterGrain;

    impl Grain for GreeterGrain {
        type Ref = GreeterRef;

        async fn activate(_: Context<Self>) -> Result<Self> {
            Ok(Self)
        }
    }

    impl Greeter for GreeterGrain {
        async fn greet(&self, name: String) -> String {
            format!("old {name}")
        }
    }
}

mod new {
    use super::*;

    #[orleans::interface(name = "greeter", key = u64, version = 2)]
    pub trait Greeter {
        async fn greet(&self, name: String, title: Option<String>) -> String;
        async fn wave(&self);
    }

    pub struct GreeterGrain;

    impl Grain for GreeterGrain {
        type Ref = GreeterRef;

        async fn activate(_: Context<Self>) -> Result<Self> {
            Ok(Self)
        }
    }

    impl Greeter for GreeterGrain {
        async fn greet(&self, name: String, title: Option<String>) -> String {
            format!("new {}{name}", title.unwrap_or_default())
        }

        async fn wave(&self) {}
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn grains_move_to_the_highest_version_and_back_on_a_rollback() {
    let rig = Rig::new(LONG_LEASE);
    let old_silo = rig.builder("old").grain::<old::GreeterGrain>();
    let old_silo = old_silo.start().await.unwrap();
    let greeter = client_of(&old_silo).await.grain::<new::GreeterRef>(1_u64);
    let from_old_silo = old_silo.client().grain::<old::GreeterRef>(1_u64);
    let greet = || greeter.greet("Ada".into(), Some("Dr ".into()));
    let is_old = async || {
        assert_eq!(greet().await.unwrap(), "old Ada");
        let error = greeter.wave().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnknownMethod);
        assert!(error.to_string().contains("version 1"), "{error}");
    };
    is_old().await;

    let new_silo = rig.builder("new").grain::<new::GreeterGrain>();
    let new_silo = new_silo.start().await.unwrap();
    until("it has all", async || owned(&new_silo, "greeter") == SHARDS).await;
    greeter.wave().await.unwrap();
    assert_eq!(greet().await.unwrap(), "new Dr Ada");
    assert_eq!(from_old_silo.greet("Ada".into()).await.unwrap(), "new Ada");

    new_silo.shutdown().await.unwrap();
    is_old().await;
}

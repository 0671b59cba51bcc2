//! A stream is a reply too, and needs the lease.

use futures::StreamExt;
use orleans::Standing;
use orleans::prelude::*;

use crate::rig::*;

#[orleans::interface(name = "numbers", key = ())]
trait Numbers {
    async fn all(&self) -> Updates<u64>;
}

struct NumbersGrain;

impl Grain for NumbersGrain {
    type Ref = NumbersRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl Numbers for NumbersGrain {
    async fn all(&self) -> Updates<u64> {
        Updates::new(futures::stream::iter(0..))
    }
}

#[tokio::test(start_paused = true)]
async fn a_silo_without_its_lease_gives_no_more_items() {
    let rig = Rig::new(LONG_LEASE);
    let (builder, cable) = rig.builder_on_cable("a");
    let silo = builder.grain::<NumbersGrain>().start().await.unwrap();
    let mut numbers = silo.client().grain::<NumbersRef>(()).all().await.unwrap();
    assert_eq!(numbers.next().await.unwrap().unwrap(), 0);

    cable.set_cut(true);
    until("it pauses", async || standing(&silo) == Standing::Paused).await;
    let error = numbers.next().await.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("lease"), "{error}");
    assert!(numbers.next().await.is_none());
}

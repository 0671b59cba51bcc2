//! Who a filter is told that the caller is, under TLS.

use futures::{TryStreamExt, stream};
use orleans::prelude::*;
use orleans::{Filter, FilteredCall, SiloBuilder, Tls, call};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::rig::*;

const BILLING: &str = "billing.test, a client";

#[orleans::interface(name = "door", key = u64)]
trait Door {
    async fn caller(&self) -> String;
    async fn streamed_caller(&self) -> Updates<String>;
    async fn open_store(&self) -> Result<()>;
}

struct DoorGrain(Context<Self>);

impl Grain for DoorGrain {
    type Ref = DoorRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Door for DoorGrain {
    async fn caller(&self) -> String {
        call::header("caller").unwrap()
    }

    async fn streamed_caller(&self) -> Updates<String> {
        Updates::new(stream::iter(vec![self.caller().await; 600]))
    }

    async fn open_store(&self) -> Result<()> {
        self.0.load::<()>("anything").await.map(drop)
    }
}

struct NameCaller;

#[orleans::async_trait]
impl Filter for NameCaller {
    async fn incoming(&self, mut call: FilteredCall<'_>) -> Result<()> {
        let caller = call.peer().map_or("local".to_owned(), |peer| {
            let role = if peer.is_silo() { "silo" } else { "client" };
            format!("{}, a {role}", peer.names().collect::<String>())
        });
        call.set_header("caller", caller)?;
        call.proceed().await
    }
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn tls(&self, name: &str) -> Tls {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.extended_key_usages = vec![ServerAuth, ClientAuth];
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap();
        Tls::from_pem(self.0.pem(), certificate.pem(), key.serialize_pem()).unwrap()
    }

    fn silo(&self) -> SiloBuilder {
        let doors = Silo::builder().grain::<DoorGrain>().filter(NameCaller);
        doors
            .config(small_cluster())
            .listen("127.0.0.1:0")
            .tls(self.tls(Tls::SILO_NAME))
    }

    async fn client(&self, silo: &Silo) -> Client {
        let client = Client::builder().address(silo.local_addr().unwrap());
        client
            .tls(self.tls("billing.test"))
            .connect()
            .await
            .unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_keeps_its_callers_identity_whichever_way_it_goes() {
    let (authority, folder) = (Authority::new(), tempfile::tempdir().unwrap());
    let member = || {
        authority
            .silo()
            .store_when_needed(folder.path().join("doors.db"))
    };
    let first = member().start().await.unwrap();
    // It connects before there is a cluster, so its silo must pass its calls on.
    let early = authority.client(&first).await;
    early.grain::<DoorRef>(0_u64).open_store().await.unwrap();
    let silos = [first, member().start().await.unwrap()];
    settled(&silos, "door").await;
    let late = authority.client(&silos[0]).await;

    let mut seen_from_silo = Vec::new();
    for key in 0..32_u64 {
        for client in [&early, &late] {
            let door: DoorRef = client.grain(key);
            assert_eq!(
                door.caller().header("caller", "forged").await.unwrap(),
                BILLING
            );
            let streamed = door
                .streamed_caller()
                .await
                .unwrap()
                .try_collect::<Vec<_>>();
            assert_eq!(soon(streamed).await.unwrap(), [BILLING; 600]);
        }
        seen_from_silo.push(
            silos[0]
                .client()
                .grain::<DoorRef>(key)
                .caller()
                .await
                .unwrap(),
        );
    }
    seen_from_silo.sort();
    seen_from_silo.dedup();
    assert_eq!(seen_from_silo, ["local", "silo.orleans, a silo"]);
}

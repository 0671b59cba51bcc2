//! A cluster under mutual TLS.

use orleans::Tls;
use orleans::prelude::*;
use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::deadlocks::one_deadlock;
use crate::grains::{CellGrain, CellRef};
use crate::rig::*;
use crate::script::Step::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_deadlocks_and_handoffs_work_under_tls() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let tls = |name: &str, usages: &[ExtendedKeyUsagePurpose]| {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.extended_key_usages = usages.into();
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &authority).unwrap();
        Tls::from_pem(authority.pem(), certificate.pem(), key.serialize_pem()).unwrap()
    };
    let rig = Rig::new(LONG_LEASE);
    let silo = async |name| {
        let builder = rig.builder(name).grain::<CellGrain>();
        let tls = tls(Tls::SILO_NAME, &[ServerAuth, ClientAuth]);
        builder.tls(tls).start().await.unwrap()
    };
    let (on_a, on_b) = (silo("a").await, silo("b").await);
    settle(&[&on_a, &on_b]).await;
    assert!(Client::connect(on_a.local_addr().unwrap()).await.is_err());
    let client = Client::builder().address(on_a.local_addr().unwrap());
    let client = client.tls(tls("billing.test", &[ClientAuth]));
    let client = client.connect().await.unwrap();

    let (a, b) = (
        *cell_on(&client, "a").await.key(),
        *cell_on(&client, "b").await.key(),
    );
    let cell = client.grain::<CellRef>(a);
    let script = vec![Write(b, vec![Note(1), Write(a, vec![])])];
    cell.write(script).await.unwrap();
    one_deadlock(&rig);
    assert_eq!(rig.journal.read().notes, [("b", 1)]);

    on_a.shutdown().await.unwrap();
    assert_eq!(cell.silo().await.unwrap(), "b");
}

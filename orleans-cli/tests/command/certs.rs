//! `orleans certs`, and the TLS options.

use std::path::Path;

use orleans::{ErrorKind, Tls};
use tempfile::TempDir;

use crate::{against, complaint, orleans, output, shop};

pub fn certs(folder: &Path, more: &[&str]) -> tokio::process::Command {
    orleans(&[&["certs", "--out", folder.to_str().unwrap()], more].concat())
}

pub fn files(folder: &Path, name: &str) -> [String; 3] {
    let names = [
        "ca.pem".to_owned(),
        format!("{name}.pem"),
        format!("{name}.key"),
    ];
    names.map(|name| folder.join(name).display().to_string())
}

pub fn tls(folder: &Path, name: &str) -> Tls {
    let [ca, certificate, key] = files(folder, name);
    Tls::from_pem_files(ca, certificate, key).unwrap()
}

#[tokio::test]
async fn its_certificates_run_a_silo_and_admit_only_its_clients() {
    let (ours, theirs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (ours, theirs) = (ours.path(), theirs.path());
    output(certs(ours, &[])).await;
    output(certs(theirs, &[])).await;
    let silo = shop::accounts()
        .tls(tls(ours, "silo"))
        .start()
        .await
        .unwrap();
    output(certs(ours, &["--client", "billing.app"])).await;

    let status = |folder, name| {
        let ([ca, ..], [_, cert, key]) = (files(ours, name), files(folder, name));
        against(
            &silo,
            &[
                "status",
                "--tls-ca",
                &ca,
                "--tls-cert",
                &cert,
                "--tls-key",
                &key,
            ],
        )
    };
    for name in ["client", "billing.app"] {
        assert!(output(status(ours, name)).await.contains("ready"));
    }
    assert!(
        complaint(status(theirs, "client"), 1)
            .await
            .contains("Denied")
    );
    assert!(
        complaint(against(&silo, &["status"]), 1)
            .await
            .contains("TLS")
    );
    let half = against(&silo, &["status", "--tls-ca", "ca.pem"]);
    assert!(complaint(half, 2).await.contains("--tls-key"));

    let impostor = shop::accounts().tls(tls(ours, "client")).start().await;
    assert_eq!(impostor.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn keys_are_private_and_never_replaced() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    let keys = ["ca.key", "silo.key", "client.key"].map(|name| folder.join(name));
    let read = || keys.each_ref().map(|key| std::fs::read(key).unwrap());
    output(certs(folder, &[])).await;
    let before = read();
    output(certs(folder, &[])).await;
    std::fs::remove_file(folder.join("client.pem")).unwrap();
    assert!(
        complaint(certs(folder, &[]), 2)
            .await
            .contains("client.pem is not")
    );
    for name in ["silo.orleans", "SILO", "../x"] {
        complaint(certs(folder, &["--client", name]), 2).await;
    }
    assert_eq!(read(), before);
    #[cfg(unix)]
    for key in &keys {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(key.metadata().unwrap().mode() & 0o077, 0);
    }

    std::fs::copy(&keys[1], &keys[0]).unwrap();
    assert!(
        complaint(certs(folder, &["--client", "new"]), 2)
            .await
            .contains("not a pair")
    );
}

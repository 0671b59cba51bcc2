//! Who may read and destroy data, and the renewal of certificates.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use orleans::{Silo, SiloConfig};
use orleans_tests::customers::{self, CustomerRef};
use orleans_tests::until;
use tokio::process::Command;

use crate::certs::{certs, files, tls};
use crate::{against, complaint, orleans, output};

const FOR_OPERATORS: [&[&str]; 5] = [
    &["grains", "customer"],
    &["state", "customer", "ada"],
    &["turns"],
    &["evict", "customer", "ada"],
    &["purge", "customer", "ada", "--yes"],
];

fn with_tls(silo: &Silo, arguments: &[&str], folder: &Path, name: &str) -> Command {
    let ([ca, certificate, key], mut command) = (files(folder, name), against(silo, arguments));
    command.args([
        "--tls-ca",
        &ca,
        "--tls-cert",
        &certificate,
        "--tls-key",
        &key,
    ]);
    command
}

#[tokio::test]
async fn under_tls_they_need_an_operators_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    output(certs(
        folder,
        &["--client", "billing", "--operator", "grace"],
    ))
    .await;
    assert!(
        complaint(certs(folder, &["--operator", "billing"]), 2)
            .await
            .contains("not an operator's")
    );
    complaint(certs(folder, &["--client", "operator.orleans"]), 2).await;

    let silo = customers::silo(&Arc::default())
        .store("memory:")
        .listen("127.0.0.1:0");
    let silo = silo.tls(tls(folder, "silo")).start().await.unwrap();
    let ada = silo.client().grain::<CustomerRef>("ada");
    ada.rename("Ada".into(), 0).await.unwrap();
    for arguments in FOR_OPERATORS {
        let refusal = complaint(with_tls(&silo, arguments, folder, "billing"), 1).await;
        assert!(
            refusal.contains("--operator") && refusal.contains("Denied"),
            "{refusal}"
        );
    }
    assert_eq!(ada.name().await.unwrap(), "Ada");
    for arguments in FOR_OPERATORS {
        output(with_tls(&silo, arguments, folder, "grace")).await;
    }
    assert_eq!(ada.name().await.unwrap(), "");
}

#[tokio::test]
async fn an_insecure_silo_allows_none() {
    let silo = customers::silo(&Arc::default())
        .store("memory:")
        .listen("0.0.0.0:0")
        .insecure(true);
    let silo = silo
        .config(SiloConfig::new().advertise("127.0.0.1:0"))
        .start()
        .await
        .unwrap();
    for arguments in FOR_OPERATORS {
        let mut command = orleans(arguments);
        command.arg(format!(
            "--connect=127.0.0.1:{}",
            silo.local_addr().unwrap().port()
        ));
        assert!(complaint(command, 1).await.contains("Denied"));
    }
}

#[tokio::test]
async fn a_running_silo_takes_renewed_certificates() {
    let [used, renewed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (used, renewed) = (used.path(), renewed.path());
    for folder in [used, renewed] {
        output(certs(folder, &[])).await;
    }
    let silo = crate::shop::accounts()
        .tls(tls(used, "silo"))
        .start()
        .await
        .unwrap();
    let admits = async |folder| {
        let mut status = with_tls(&silo, &["status"], folder, "client");
        status
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .await
            .unwrap()
            .success()
    };
    assert!(admits(used).await && !admits(renewed).await);
    for (from, to) in files(renewed, "silo").into_iter().zip(files(used, "silo")) {
        fs::copy(from, to).unwrap();
    }
    until(async || admits(renewed).await).await;
}

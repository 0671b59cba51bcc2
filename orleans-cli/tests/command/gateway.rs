//! `orleans gateway`, and a Python client that is generated from its document.

use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::{env, fs};

use orleans::Silo;
use orleans_tests::http::Http;
use orleans_tests::warehouse;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{against, complaint, output, patiently};

const TOKEN: &str = "0123456789abcdef";

async fn silo() -> Silo {
    warehouse::silo()
        .store("memory:")
        .listen("127.0.0.1:0")
        .start()
        .await
        .unwrap()
}

/// Gives the URL that it prints.
pub async fn serving(mut command: Command) -> (Child, String) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let line = patiently(lines.next_line()).await.unwrap().unwrap();
    (
        child,
        line.strip_prefix("listening on ").unwrap().to_owned(),
    )
}

#[tokio::test]
async fn it_serves_https_with_a_token_and_stops_on_a_signal() {
    let (silo, folder) = (silo().await, tempfile::tempdir().unwrap());
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    // As an editor on Windows would save them.
    for (name, text) in [
        ("cert", certificate.clone()),
        ("key", key),
        ("token", format!("\u{feff}{TOKEN}\n")),
    ] {
        fs::write(folder.path().join(name), text.replace('\n', "\r\n")).unwrap();
    }
    let flags = "gateway --listen=127.0.0.1:0 --https-cert=cert --https-key=key --token-file=token --interface=shelf";
    let mut command = against(&silo, &Vec::from_iter(flags.split(' ')));
    command.current_dir(&folder);
    let (mut child, url) = serving(command).await;
    let (http, bearer) = (
        Http::trusting(&certificate, &url),
        format!("Bearer {TOKEN}"),
    );
    let call = |path, body| http.post(path, body).header("authorization", &bearer);
    assert_eq!(
        http.post("/grains/shelf/a/name", "{}")
            .answer()
            .await
            .status,
        401
    );
    assert_eq!(
        call("/grains/shelf/a/name", "{}").answer().await.json(),
        "a"
    );
    assert_eq!(
        call("/grains/office/-/is_open", "{}").answer().await.status,
        404
    );

    let mut events = call("/grains/shelf/a/count", r#"{"last": 0, "then": "wait"}"#)
        .events()
        .await;
    let kill = Command::new("kill")
        .arg(child.id().unwrap().to_string())
        .status()
        .await;
    assert!(kill.unwrap().success());
    assert_eq!(events.next().await.unwrap().data["kind"], "ShuttingDown");
    assert_eq!(patiently(child.wait()).await.unwrap().code(), Some(0));
}

#[tokio::test]
async fn it_refuses_to_be_open_by_mistake() {
    let silo = silo().await;
    for (flags, token, cause) in [
        (&["--listen=0.0.0.0:0"][..], None, "beyond loopback"),
        (&["--listen=0.0.0.0:0"], Some(TOKEN), "beyond loopback"),
        (
            &["--listen=0.0.0.0:0", "--https-cert=a", "--https-key=b"],
            None,
            "beyond loopback",
        ),
        (
            &["--listen=127.0.0.1:0", "--https-cert=a", "--https-key=b"],
            None,
            "cannot read PEM from a",
        ),
        (&["--listen=127.0.0.1:0"], Some(""), "16 or more"),
    ] {
        let mut command = against(&silo, &["gateway"]);
        command
            .args(flags)
            .envs(token.map(|it| ("ORLEANS_GATEWAY_TOKEN", it)));
        let said = complaint(command, 2).await;
        assert!(said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn interfaces_shows_the_fields_of_types() {
    let shown = output(against(&silo().await, &["interfaces", "shelf"])).await;
    let expected = "  type Full = { room: u64 }
  type Parcel = { id: uuid, scannedBy: ip, serial: u64, offset: i64, size: Size, labels: Map<string>, inside?: [Parcel], status?: Option<Status> }
  type Size = Letter | Crate { litres: float }
  type Status = by `type`: Held { days: integer, .. } | Sent { .. }
";
    assert!(shown.ends_with(expected), "{shown}");
}

#[tokio::test]
async fn a_client_generated_from_the_valid_document_calls_it() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tools = package.join("../target/openapi-tools/bin");
    if !tools.join("openapi-python-client").exists() {
        assert!(
            env::var_os("ORLEANS_REQUIRE_PYTHON").is_none(),
            "ORLEANS_REQUIRE_PYTHON is set, but the tools are missing"
        );
        // Not `eprintln!`, which the test harness would hide.
        return writeln!(
            io::stderr(),
            "skipped: `scripts/openapi-tools` has not been run"
        )
        .unwrap();
    }
    let (silo, folder) = (silo().await, tempfile::tempdir().unwrap());
    let mut command = against(
        &silo,
        &[
            "gateway",
            "--listen=127.0.0.1:0",
            "--forward-header=x-tenant",
        ],
    );
    command.env("ORLEANS_GATEWAY_TOKEN", TOKEN);
    let (_child, url) = serving(command).await;
    let request = Http::to(url.trim_start_matches("http://")).get("/openapi.json");
    let document = request
        .header("authorization", &format!("Bearer {TOKEN}"))
        .answer()
        .await;
    fs::write(folder.path().join("openapi.json"), document.text).unwrap();
    fs::write(folder.path().join("settings.yml"), "post_hooks: []").unwrap();

    let run = |tool: &str, arguments: &[&str]| {
        let mut command = Command::new(tools.join(tool));
        command
            .env_clear()
            .env("PYTHONPATH", ".")
            .current_dir(&folder)
            .args(arguments);
        output(command)
    };
    assert_eq!(
        run("openapi-spec-validator", &["openapi.json"]).await,
        "openapi.json: OK\n"
    );
    let generate = "generate --path=openapi.json --config=settings.yml --meta=none --output-path=grains --fail-on-warning";
    run(
        "openapi-python-client",
        &Vec::from_iter(generate.split(' ')),
    )
    .await;
    let script = package.join("tests/command/gateway.py");
    assert_eq!(
        run("python", &[script.to_str().unwrap(), &url, TOKEN]).await,
        "called\n"
    );
}

//! Scenarios in an application's own repository, with the real git and cargo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use concurrent_ping::PingGrain;
use orleans::{Silo, Tls};
use orleans_tests::promised::{assert_promised, command_line, fields};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

const SCENARIOS: &str = include_str!("scenarios.txt");
const ONE_CALLER: &str = "--base-args=--concurrency=1 --args=--concurrency=1";

/// A git repository whose cargo package is in a folder of it.
struct Application {
    repository: TempDir,
    target: PathBuf,
}

impl Application {
    fn new() -> Self {
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let application = Self {
            repository: tempfile::tempdir().unwrap(),
            target: Path::new(env!("CARGO_TARGET_TMPDIR")).join("application"),
        };
        fs::create_dir_all(application.path("benches")).unwrap();
        application.git("init --quiet");
        application.git("commit --quiet --allow-empty --message=empty");
        let manifest = format!(
            r#"
            package = {{ name = "application", edition = "2024" }}
            bench = [{{ name = "grains", harness = false }}]
            profile.bench.opt-level = 0
            [dependencies]
            orleans = {{ path = {:?}, default-features = false }}
            orleans-bench.path = {:?}
            "#,
            project.join("orleans"),
            project.join("orleans-bench"),
        );
        application.write("Cargo.toml", &manifest);
        application.write("benches/grains.rs", SCENARIOS);
        for file in ["Cargo.lock", "rust-toolchain.toml"] {
            fs::copy(project.join(file), application.path(file)).unwrap();
        }
        application
    }

    fn path(&self, file: &str) -> PathBuf {
        self.repository.path().join("the shop").join(file)
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).unwrap();
    }

    #[track_caller]
    fn run(&self, program: &str, line: &str, status: i32) -> Output {
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(self.path(""));
        let output = command
            .env("CARGO_TARGET_DIR", &self.target)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}: {errors}");
        output
    }

    fn git(&self, line: &str) {
        let settings = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
        self.run("git", &format!("-C .. {settings} {line}"), 0);
    }

    #[track_caller]
    fn report(&self, program: &str, line: &str, status: i32) -> Value {
        self.run(program, &format!("{line} --json report.json"), status);
        serde_json::from_slice(&fs::read(self.path("report.json")).unwrap()).unwrap()
    }

    #[track_caller]
    fn bench(&self, flags: &str) -> Value {
        let line = format!("bench --bench grains -- --seconds 0.1 --concurrency 2 {flags}");
        self.report(env!("CARGO"), line.trim_end(), 0)
    }

    #[track_caller]
    fn compare(&self, flags: &str, status: i32) -> Value {
        self.report(
            env!("CARGO_BIN_EXE_orleans-bench"),
            &format!("compare {flags}"),
            status,
        )
    }

    #[track_caller]
    fn assert_refused(&self, program: &str, line: &str, cause: &str) {
        let errors = String::from_utf8(self.run(program, line, 2).stderr).unwrap();
        assert!(errors.contains(cause), "{errors}");
    }

    fn certificates(&self) -> Tls {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let mut params = CertificateParams::new([Tls::SILO_NAME.to_owned()]).unwrap();
        params.extended_key_usages = vec![ServerAuth, ClientAuth];
        let key = KeyPair::generate().unwrap();
        self.write("ca.pem", &authority.pem());
        self.write(
            "silo.pem",
            &params.signed_by(&key, &authority).unwrap().pem(),
        );
        self.write("silo.key", &key.serialize_pem());
        Tls::from_pem_files(
            self.path("ca.pem"),
            self.path("silo.pem"),
            self.path("silo.key"),
        )
        .unwrap()
    }
}

/// The names of the rows, each of which has calls and no failure.
#[track_caller]
fn answered(report: &Value) -> Vec<&str> {
    let rows = report["results"].as_array().unwrap().iter();
    rows.map(|row| {
        assert!(
            row["calls"].as_u64() > Some(0) && row["failures"] == 0,
            "{row}"
        );
        row["name"].as_str().unwrap()
    })
    .collect()
}

/// One test, because its parts share a build.
#[test]
fn an_application_measures_its_scenarios_and_compares_its_revisions() {
    let application = Application::new();
    measure(&application);
    compare(&application);
}

fn measure(application: &Application) {
    let hosted = application.bench("--html page.html --markdown page.md");
    assert_eq!(answered(&hosted), ["ping", "save"]);
    let save = &hosted["results"][1];
    assert!(save["completed_work_items"].as_u64() >= save["calls"].as_u64());
    assert!(save["allocs_per_call"].as_f64() > Some(1.0));
    for (file, part) in [("page.html", "<svg"), ("page.md", "| save |")] {
        assert!(
            fs::read_to_string(application.path(file))
                .unwrap()
                .contains(part)
        );
    }
    assert_promised(
        "JSON of scenarios",
        fields("scenarios", &hosted, &["machine"]),
    );

    let open = application.bench("ping --rate 300");
    assert_eq!(answered(&open), ["ping"]);
    let count = |field| open["results"][0][field].as_u64().unwrap();
    assert_eq!(count("calls") + count("unsent"), 30);
    assert_eq!(
        answered(&application.bench("save --tcp --store sqlite://own.db")),
        ["save"]
    );
    assert!(application.path("own.db").exists());

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let silo = Silo::builder().grain::<PingGrain>().listen("127.0.0.1:0");
    let silo = runtime
        .block_on(silo.tls(application.certificates()).start())
        .unwrap();
    let connect = format!("--connect {}", silo.local_addr().unwrap());
    let tls = "--tls-ca ca.pem --tls-cert silo.pem --tls-key silo.key";
    assert_eq!(
        answered(&application.bench(&format!("ping --tcp {tls}"))),
        ["ping"]
    );
    let remote = application.bench(&format!("ping {connect} {tls}"));
    assert_eq!(answered(&remote), ["ping"]);
    assert!(Some(silo.stats().completed_work_items()) >= remote["results"][0]["calls"].as_u64());
    for (flags, cause) in [
        (format!("ping {connect}"), "TLS"),
        // That silo's grain lacks the method.
        (
            format!("save {connect} {tls} --seconds 0.01"),
            "save completed no call",
        ),
        (tls.to_owned(), "TLS needs --tcp or --connect"),
    ] {
        application.assert_refused(
            env!("CARGO"),
            &format!("bench --bench grains -- {flags}"),
            cause,
        );
    }
}

fn compare(application: &Application) {
    let first = application.compare("--base HEAD", 0);
    assert_eq!(
        [&first["results"], &first["skipped"]],
        [&json!([]), &json!(["ping", "save"])]
    );
    let built = application.target.join("compare/1-application.grains");
    assert_promised("flags of scenarios", command_line(built.to_str().unwrap()));

    application.git("add --all");
    application.git("commit --quiet --message=scenarios");
    // Spares the test a second build of the dependencies.
    let (built, aside) = (
        application.target.join("release"),
        application.target.join("compare/target"),
    );
    if !aside.exists() {
        fs::create_dir(&aside).unwrap();
        assert!(
            Command::new("cp")
                .arg("-a")
                .args([built, aside])
                .status()
                .unwrap()
                .success()
        );
    }
    let same = application.compare(
        &format!("--base HEAD --scenario ping --threshold 90 {ONE_CALLER}"),
        0,
    );
    assert_eq!(same["same_program"], true);

    let changed = SCENARIOS
        .replace("u64 = 0", "u64 = 20")
        .replace(r#"("save""#, r#"("store""#);
    application.write("benches/grains.rs", &changed);
    let slower = application.compare(&format!("--base HEAD {ONE_CALLER}"), 1);
    let ping = &slower["results"][0];
    assert_eq!(
        [&ping["name"], &ping["verdict"], &ping["methods"][0]["name"]],
        ["ping", "regression", "ping.ping"]
    );
    assert_eq!(
        [&slower["removed"], &slower["skipped"]],
        [&json!(["save"]), &json!(["store"])]
    );
    assert_eq!(slower["same_program"], false);
    assert_eq!(
        application.compare("--base HEAD --scenario save", 3)["results"],
        json!([])
    );

    for (flags, cause) in [
        ("--scenario pong", "neither side has a scenario \"pong\""),
        ("--bench other", "no bench target \"other\""),
    ] {
        let line = format!("compare --base HEAD {flags}");
        application.assert_refused(env!("CARGO_BIN_EXE_orleans-bench"), &line, cause);
    }
}

//! A PostgreSQL server for one test or benchmark.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use orleans_core::store::IncarnationId;

const NOBODY: u32 = 65534;

/// Cleans up when its input closes, which it does however this process ends.
const JANITOR: &str = r#"read -r _; "$0" stop -s -m immediate -D "$1/data"; rm -rf "$1""#;

/// A database to test against. A server that this started ends when this is dropped or the process
/// dies, even by `kill -9`. Methods block, and panic on failure.
#[derive(Debug)]
pub struct Throwaway {
    url: String,
    server: Option<Server>,
}

#[derive(Debug)]
struct Server {
    programs: PathBuf,
    directory: PathBuf,
    /// PostgreSQL refuses to run as root.
    unprivileged: bool,
    port: u16,
    janitor: Child,
}

impl Throwaway {
    /// The database at `ORLEANS_TEST_POSTGRES` if that is set, or else [`Self::private`]. It may be
    /// shared, so use a [`cluster_name`](Self::cluster_name).
    pub fn any() -> Option<Self> {
        match env::var("ORLEANS_TEST_POSTGRES") {
            Ok(url) if !url.is_empty() => Some(Self { url, server: None }),
            _ => Self::private(),
        }
    }

    /// A new server on loopback, from the installed binaries, which can be stopped and restarted.
    ///
    /// If there are none, this says so and returns `None`, or panics if `ORLEANS_REQUIRE_POSTGRES`
    /// is set.
    pub fn private() -> Option<Self> {
        let Some(programs) = installed() else {
            let required = env::var_os("ORLEANS_REQUIRE_POSTGRES").is_some();
            assert!(
                !required,
                "ORLEANS_REQUIRE_POSTGRES is set, and PostgreSQL is not installed"
            );
            // Not `eprintln!`, which the test harness hides.
            let _ = writeln!(
                io::stderr(),
                "skipped: this test needs PostgreSQL to be installed"
            );
            return None;
        };
        let password = IncarnationId::random().to_string();
        let server = Server::create(programs, &password)
            .unwrap_or_else(|cause| panic!("can't start PostgreSQL: {cause}"));
        let url = format!(
            "postgres://orleans:{password}@127.0.0.1:{}/postgres",
            server.port
        );
        Some(Self {
            url,
            server: Some(server),
        })
    }

    /// The database's URL, which a restart does not change.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A cluster name that nobody has used.
    pub fn cluster_name(&self) -> String {
        format!("test-{}", IncarnationId::random())
    }

    /// Stops a private server as a crash would, without a checkpoint.
    pub fn stop(&self) {
        self.server()
            .run("pg_ctl", ["stop", "-m", "immediate"])
            .expect("can't stop PostgreSQL");
    }

    /// Starts a stopped private server, and waits until it takes connections.
    pub fn start(&self) {
        self.server().start().expect("can't start PostgreSQL");
    }

    /// Writes a file in a private server's data directory, such as `postgresql.auto.conf`.
    pub fn write_file(&self, name: &str, contents: &str) {
        self.server()
            .write(&Path::new("data").join(name), contents)
            .expect("can't write the file");
    }

    fn server(&self) -> &Server {
        self.server
            .as_ref()
            .expect("only a server from `Throwaway::private` can be controlled")
    }
}

impl Server {
    fn create(programs: PathBuf, password: &str) -> io::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("orleans-postgres-")
            .tempdir()?;
        let unprivileged = directory.path().metadata()?.uid() == 0;
        let mut janitor = Command::new("sh");
        janitor
            .args(["-c", JANITOR])
            .arg(programs.join("pg_ctl"))
            .arg(directory.path());
        if unprivileged {
            chown(directory.path(), Some(NOBODY), Some(NOBODY))?;
            janitor.uid(NOBODY).gid(NOBODY);
        }
        // In its own group, so that it outlives a Ctrl-C.
        janitor.process_group(0).current_dir("/");
        let janitor = janitor
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut server = Self {
            programs,
            directory: directory.keep(),
            unprivileged,
            port: 0,
            janitor,
        };

        server.write(Path::new("password"), password)?;
        let options = "--no-sync --no-locale -E UTF8 -U orleans -A scram-sha-256 --pwfile password";
        server.run("initdb", options.split(' '))?;
        // Somebody may take the port between our look and the server's.
        let mut attempts = 0;
        loop {
            server.port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
            attempts += 1;
            match server.start() {
                Err(_) if attempts < 3 => {}
                started => return started.map(|()| server),
            }
        }
    }

    fn start(&self) -> io::Result<()> {
        let options = format!("-h 127.0.0.1 -p {} -k ''", self.port);
        self.run("pg_ctl", ["start", "-l", "log", "-o", &options])
            .map_err(|cause| {
                let log = fs::read_to_string(self.directory.join("log")).unwrap_or_default();
                io::Error::other(format!("{cause}\n{log}"))
            })
    }

    fn run(
        &self,
        program: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> io::Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(arguments)
            .env("PGDATA", self.directory.join("data"))
            .current_dir(&self.directory);
        if self.unprivileged {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.output()?;
        if output.status.success() {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr)
        )))
    }

    fn write(&self, name: &Path, contents: &str) -> io::Result<()> {
        let path = self.directory.join(name);
        fs::write(&path, contents)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        chown(path, self.unprivileged.then_some(NOBODY), None)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.janitor.wait();
    }
}

/// The directory of the server's programs: on the path, or else the newest of Debian's.
fn installed() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let mut debian: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    debian.sort_by(|a, b| b.cmp(a));
    let path = env::var_os("PATH").unwrap_or_default();
    let complete = |directory: &PathBuf| {
        ["initdb", "pg_ctl"]
            .iter()
            .all(|name| directory.join(name).is_file())
    };
    env::split_paths(&path).chain(debian).find(complete)
}

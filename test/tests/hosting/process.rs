//! Running the `hosted` program.

use std::path::PathBuf;
use std::process::Stdio;

use orleans::Client;
use orleans_tests::hosted::WorkerRef;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};

pub use orleans_tests::patiently;

/// The program, with a folder of its own and no variables.
pub struct Program {
    command: Command,
    folder: TempDir,
}

pub struct Running {
    child: Child,
    log: Option<Lines<BufReader<ChildStderr>>>,
    /// The lines of the log that have been read.
    pub seen: Vec<String>,
    pub address: String,
    pub folder: TempDir,
}

impl Program {
    /// `flags` has spaces between them.
    pub fn with(flags: &str) -> Self {
        Self::of(Command::new(env!("CARGO_BIN_EXE_hosted")), flags)
    }

    /// The program as `nohup` runs it.
    pub fn under_nohup() -> Self {
        let mut command = Command::new("nohup");
        command.arg(env!("CARGO_BIN_EXE_hosted"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        Self::of(command, "")
    }

    fn of(mut command: Command, flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        command.env_clear().current_dir(&folder).kill_on_drop(true);
        command
            .args(["--listen", "127.0.0.1:0"])
            .args(flags.split_whitespace());
        Self { command, folder }
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn file(self, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.folder.path().join("silo.toml"), contents).unwrap();
        self.variable("ORLEANS_CONFIG", "silo.toml")
    }

    /// Its status, its output and its log.
    pub async fn finish(mut self) -> (i32, String, String) {
        let output = patiently(self.command.output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (
            output.status.code().unwrap(),
            text(output.stdout),
            text(output.stderr),
        )
    }

    pub async fn printed_config(mut self) -> String {
        self.command.arg("--print-config");
        let (status, output, log) = self.finish().await;
        assert_eq!((status, &*log), (0, ""));
        output
    }

    /// What it says when it refuses its settings.
    pub async fn refusal(self) -> String {
        let (status, output, log) = self.finish().await;
        assert_eq!((status, &*output), (2, ""), "{log}");
        log
    }

    pub async fn start(self) -> Running {
        let mut running = self.spawn();
        running.address = address_in(&running.logged("listening").await);
        running
    }

    /// It does not wait for the silo to start, and so does not know its address.
    pub fn spawn(mut self) -> Running {
        let mut child = self.command.stderr(Stdio::piped()).spawn().unwrap();
        Running {
            log: Some(BufReader::new(child.stderr.take().unwrap()).lines()),
            child,
            seen: Vec::new(),
            address: String::new(),
            folder: self.folder,
        }
    }
}

pub fn address_in(line: &str) -> String {
    let address = line[line.find("127.0.0.1:").unwrap()..]
        .split(['"', ' '])
        .next();
    address.unwrap().to_owned()
}

impl Running {
    /// The first line of the log that holds `text`, once there is one.
    pub async fn logged(&mut self, text: &str) -> String {
        loop {
            if let Some(line) = self.seen.iter().find(|line| line.contains(text)) {
                return line.clone();
            }
            let log = self.log.as_mut().expect("the log is open");
            match patiently(log.next_line()).await.unwrap() {
                Some(line) => self.seen.push(line),
                None => panic!("no `{text}` in {:#?}", self.seen),
            }
        }
    }

    /// Makes every later write to the log fail.
    pub fn close_log(&mut self) {
        self.log = None;
    }

    pub async fn worker(&self, key: &str) -> WorkerRef {
        Client::connect(&self.address).await.unwrap().grain(key)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        let status = Command::new("sh").args(["-c", &kill]).status().await;
        assert!(status.unwrap().success());
    }

    pub async fn status(&mut self) -> Option<i32> {
        patiently(self.child.wait()).await.unwrap().code()
    }
}

//! Headless Chromium, driven through its DevTools pipe.

#![allow(missing_docs)]

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(90);
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
];

pub struct Chromium {
    process: Child,
    answers: Receiver<Value>,
    last_id: u64,
}

pub struct Tab(Value);

impl Chromium {
    /// If there is none, this says that a test is skipped, or fails it.
    pub fn find() -> Option<PathBuf> {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let path = env::var_os("PATH")?;
        let mut candidates = env::split_paths(&path).flat_map(|it| names.map(|name| it.join(name)));
        let found = candidates.find(|candidate| candidate.is_file());
        if found.is_none() {
            let is_required = env::var_os("ORLEANS_REQUIRE_BROWSER").is_some();
            assert!(
                !is_required,
                "ORLEANS_REQUIRE_BROWSER is set, but no Chromium is on PATH"
            );
            // Not `eprintln!`, which the test harness would hide.
            let _ = writeln!(io::stderr(), "skipped: no Chromium is on PATH");
        }
        found
    }

    pub fn start(program: &Path, profile: &Path) -> Self {
        fs::create_dir(profile).unwrap();
        let is_root = fs::metadata(profile).unwrap().uid() == 0;
        // The pipe is descriptors 3 and 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#])
            .arg(program)
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, answers) = channel();
        let output = BufReader::new(process.stdout.take().unwrap());
        thread::spawn(move || {
            let mut messages = output.split(0).map_while(Result::ok);
            messages.try_for_each(|it| sender.send(serde_json::from_slice(&it).unwrap()))
        });
        Self {
            process,
            answers,
            last_id: 0,
        }
    }

    fn ask(&mut self, tab: Option<&Tab>, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(Tab(session)) = tab {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let mut answer = self
                .answers
                .recv_timeout(PATIENCE)
                .expect("Chromium did not answer");
            if answer["id"] == self.last_id {
                return answer["result"].take();
            }
        }
    }

    pub fn open(&mut self, url: &str) -> Tab {
        let target = self.ask(None, "Target.createTarget", json!({ "url": url }));
        let params = json!({ "targetId": target["targetId"], "flatten": true });
        Tab(self.ask(None, "Target.attachToTarget", params)["sessionId"].take())
    }

    /// Presses and releases a key that has a name, such as `Tab`.
    pub fn press(&mut self, tab: &Tab, key: &str) {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            _ => (9, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.ask(Some(tab), "Input.dispatchKeyEvent", event);
        }
    }

    pub fn type_in(&mut self, tab: &Tab, text: &str) {
        self.ask(Some(tab), "Input.insertText", json!({ "text": text }));
    }

    /// `scheme` is `light` or `dark`.
    pub fn emulate(&mut self, tab: &Tab, (width, height): (u32, u32), scheme: &str) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.ask(Some(tab), "Emulation.setDeviceMetricsOverride", screen);
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.ask(Some(tab), "Emulation.setEmulatedMedia", media);
    }

    /// As a PNG.
    pub fn screenshot(&mut self, tab: &Tab) -> Vec<u8> {
        let answer = self.ask(Some(tab), "Page.captureScreenshot", json!({}));
        BASE64_STANDARD
            .decode(answer["data"].as_str().unwrap())
            .unwrap()
    }

    /// Gives null if the script throws, as it may while its page loads.
    pub fn evaluate(&mut self, tab: &Tab, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        self.ask(Some(tab), "Runtime.evaluate", params)["result"]["value"].clone()
    }

    #[track_caller]
    pub fn wait_for(&mut self, tab: &Tab, script: &str, expected: Value) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found = self.evaluate(tab, script);
            if found == expected || Instant::now() > deadline {
                return assert_eq!(found, expected, "{script}");
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Chromium {
    /// Chromium ends, with all its processes, when its pipe is closed.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        while self.answers.recv_timeout(Duration::from_secs(10)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

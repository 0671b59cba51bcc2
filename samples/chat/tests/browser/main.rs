//! Uses the page in a real browser, with the silo and the web server in processes of their own.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{io, thread};

use orleans_tests::chromium::{Chromium, Tab};
use serde_json::json;

const STATUS: &str = "document.getElementById('status').textContent";
const PROBLEM: &str = "document.getElementById('problem').textContent";
const MESSAGES: &str =
    "[...document.querySelectorAll('li')].map(li => [...li.childNodes].map(it => it.textContent))";

/// It is killed when it is dropped.
struct Server {
    process: Child,
    address: String,
}

impl Server {
    /// Waits for the line that has `cue` and then the address.
    fn start(program: &str, arguments: &[&str], folder: &Path, cue: &str) -> Self {
        let (output, input) = io::pipe().unwrap();
        let process = Command::new(program)
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(input.try_clone().unwrap())
            .stderr(input)
            .spawn()
            .unwrap();
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut lines = lines.inspect(|line| println!("{line}"));
        let address = lines.find_map(|line| {
            let (_, rest) = line.split_once(cue)?.1.split_once("127.0.0.1:")?;
            let port: String = rest.chars().take_while(char::is_ascii_digit).collect();
            Some(format!("127.0.0.1:{port}"))
        });
        thread::spawn(|| lines.count());
        let address = address.expect("it ended before it listened");
        Self { process, address }
    }

    fn silo(address: &str, folder: &Path) -> Self {
        let arguments = ["--listen", address, "--store", "sqlite://chat.db"];
        Self::start(
            env!("CARGO_BIN_EXE_chat-silo"),
            &arguments,
            folder,
            "listening",
        )
    }

    fn web(address: &str, arguments: &[&str], folder: &Path) -> Self {
        let arguments = [&["--web", address], arguments].concat();
        Self::start(env!("CARGO_BIN_EXE_chat"), &arguments, folder, "Open")
    }

    /// Gives the whole response. The text is its own id.
    fn post(&self, room: &str, text: &str) -> String {
        let body =
            json!({ "author": "a", "text": text, "id": text[..text.len().min(9)] }).to_string();
        let head =
            format!("POST /rooms/{room}/messages HTTP/1.0\r\ncontent-type: application/json");
        let request = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let (mut socket, mut response) =
            (TcpStream::connect(&self.address).unwrap(), String::new());
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn say(browser: &mut Chromium, tab: &Tab, author: &str, text: &str) {
    browser.wait_for(tab, STATUS, json!("Live"));
    browser.wait_for(
        tab,
        "document.getElementById('send').disabled",
        json!(false),
    );
    let (author, text) = (json!(author), json!(text));
    let script = format!(
        "document.getElementById('author').value = {author};
         document.getElementById('text').value = {text};
         document.getElementById('send').click();
         true"
    );
    assert_eq!(browser.evaluate(tab, &script), true);
}

#[test]
fn pages_stay_live_and_whole_across_crashes() {
    let Some(program) = Chromium::find() else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let silo = Server::silo("127.0.0.1:0", folder.path());
    let web = Server::web("127.0.0.1:0", &["--connect", &silo.address], folder.path());
    let browser = &mut Chromium::start(&program, &folder.path().join("profile"));
    let web_address = web.address.clone();
    let page = |room| format!("http://{web_address}/?room={room}");
    let [one, two, elsewhere] = ["a%2Fb", "a%2Fb", "a"].map(|room| browser.open(&page(room)));

    let markup = [
        "<b>one</b>",
        "<img src=x onerror=alert(1)> &amp;\u{202e} 🦀",
    ];
    browser.wait_for(&two, STATUS, json!("Live"));
    say(browser, &one, markup[0], markup[1]);
    browser.wait_for(&two, MESSAGES, json!([markup]));
    assert_eq!(
        browser.evaluate(&two, "document.querySelectorAll('img, b').length"),
        0
    );
    say(browser, &two, "two", "  ");
    browser.wait_for(&two, PROBLEM, json!("A message has 1 to 2000 characters."));

    let address = silo.address.clone();
    drop(silo);
    let _silo = Server::silo(&address, folder.path());
    // It is answered once the crashed silo's lease has ended, and posted once however often it is sent.
    let post = || web.post("a%2Fb", "Still here?");
    assert!((0..100).any(|_| post().contains("200 OK")) && post().ends_with("\r\n2"));
    browser.wait_for(&one, MESSAGES, json!([markup, ["a", "Still here?"]]));

    drop(web);
    for tab in [&one, &two] {
        browser.wait_for(tab, STATUS, json!("Reconnecting…"));
    }
    let _web = Server::web(&web_address, &["--connect", &address], folder.path());
    say(browser, &two, "two", "Yes");
    let late = browser.open(&page("a%2Fb"));
    for tab in [&one, &two, &late] {
        let all = json!([markup, ["a", "Still here?"], ["two", "Yes"]]);
        browser.wait_for(tab, MESSAGES, all);
    }
    say(browser, &elsewhere, "three", "Alone");
    browser.wait_for(&elsewhere, MESSAGES, json!([["three", "Alone"]]));
}

#[test]
fn one_process_serves_it_all_and_keeps_the_history() {
    let folder = tempfile::tempdir().unwrap();
    for number in 1..=2 {
        let chat = Server::web("127.0.0.1:0", &[], folder.path());
        assert!(
            chat.post("lobby", &"x".repeat(2001))
                .contains("400 Bad Request")
        );
        let response = chat.post("lobby", &format!("Hello {number}"));
        assert!(
            response.ends_with(&format!("\r\n\r\n{number}")),
            "{response}"
        );
    }
}

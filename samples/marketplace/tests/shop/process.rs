//! The program, on SQLite.

use std::path::Path;
use std::process::Stdio;

use orleans_tests::http::{Events, Http, Request};
use orleans_tests::patiently;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStderr, Command};

pub struct Shop {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
    address: String,
    pub silo_address: String,
}

pub fn program(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_marketplace"));
    command
        .env_clear()
        .current_dir(folder)
        .kill_on_drop(true)
        .stdout(Stdio::null());
    command.args(["--listen", "127.0.0.1:0"]);
    command
}

impl Shop {
    pub async fn open(mut program: Command) -> Self {
        let mut child = program
            .args(["--http", "127.0.0.1:0"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut shop = Self {
            child,
            log,
            address: String::new(),
            silo_address: String::new(),
        };
        shop.silo_address = shop.logged("listening address=").await;
        shop.address = shop.logged("the shop is open address=").await;
        shop
    }

    /// What follows `text` in the next line of the log that has it.
    pub async fn logged(&mut self, text: &str) -> String {
        let mut seen = String::new();
        while let Some(line) = patiently(self.log.next_line()).await.unwrap() {
            match line.split_once(text) {
                Some((_, rest)) => return rest.to_owned(),
                None => seen += &line,
            }
        }
        panic!("no `{text}` in {seen}");
    }

    pub fn by(&self, user: &str, method: &str, path: &str) -> Request {
        Http::to(&self.address)
            .request(method, path)
            .header("authorization", &format!("Bearer {user}"))
    }

    /// Leaves Ada a cart with two teas, and the money for them.
    pub async fn prepare(&self) {
        let offer = json!({ "offer": { "cents": 450, "left": 3 } });
        for (user, method, path, body) in [
            (
                "admin@north",
                "POST",
                "/api/grains/stock-admin/north%2Ftea/set",
                offer,
            ),
            (
                "admin@north",
                "POST",
                "/api/grains/wallet-admin/north%2Fada/credit",
                json!({ "cents": 1000 }),
            ),
            ("ada@north", "PUT", "/cart/tea", json!(2)),
        ] {
            let answer = self.by(user, method, path).json(body).answer().await;
            assert_eq!(answer.status, 200, "{answer:?}");
        }
    }

    pub async fn terminate(&self) {
        let id = self.child.id().unwrap().to_string();
        assert!(
            Command::new("kill")
                .args(["-TERM", &id])
                .status()
                .await
                .unwrap()
                .success()
        );
    }

    pub async fn status(&mut self) -> Option<i32> {
        patiently(self.child.wait()).await.unwrap().code()
    }
}

#[tokio::test]
async fn an_order_is_mailed_streamed_and_kept_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut shop = Shop::open(program(folder.path())).await;
    shop.prepare().await;
    let mut sales: Events = shop
        .by("admin@north", "GET", "/api/topics/sales/north")
        .events()
        .await;
    let order = shop
        .by("ada@north", "POST", "/checkout")
        .answer()
        .await
        .json();
    assert_eq!(
        order,
        json!({ "number": 1, "customer": "ada", "items": { "tea": 2 }, "cents": 900 })
    );
    assert_eq!(sales.next().await.unwrap().data, order);
    assert!(shop.logged("mail").await.contains("Order 1"));
    let again = shop.by("ada@north", "POST", "/checkout").answer().await;
    assert_eq!(
        (again.status, &again.json()["error"]),
        (422, &json!("Empty"))
    );

    // The open stream does not hold it up.
    shop.terminate().await;
    assert_eq!(shop.status().await, Some(0));
    let shop = Shop::open(program(folder.path())).await;
    let orders = |user| {
        shop.by(user, "POST", "/api/grains/cart/north%2Fada/orders")
            .json(json!({}))
    };
    assert_eq!(orders("ada@north").answer().await.json(), json!([order]));
    assert_eq!(
        orders("ada@south")
            .header("x-tenant", "north")
            .answer()
            .await
            .status,
        403
    );
}

#[tokio::test]
async fn a_request_under_way_is_served_before_the_silo_drains() {
    let folder = tempfile::tempdir().unwrap();
    let mut shop = Shop::open(program(folder.path())).await;
    let mut socket = TcpStream::connect(&shop.address).await.unwrap();
    let head = "PUT /cart/tea HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ada@north\r\n\
                Content-Type: application/json\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n";
    socket.write_all(head.as_bytes()).await.unwrap();
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .await
        .unwrap();
    shop.terminate().await;
    shop.logged("draining").await;
    patiently(async { while TcpStream::connect(&shop.address).await.is_ok() {} }).await;

    socket.write_all(b"2").await.unwrap();
    let mut response = String::new();
    patiently(socket.read_to_string(&mut response))
        .await
        .unwrap();
    assert!(response.starts_with("HTTP/1.1 200 "), "{response}");
    assert_eq!(shop.status().await, Some(0));
}

#[tokio::test]
async fn its_own_flags_stand_beside_the_silos_settings() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("silo.toml"), "lease = \"7s\"").unwrap();
    let run = async |flags: &[&str]| {
        let output = program(folder.path())
            .args(flags)
            .stdout(Stdio::piped())
            .output()
            .await
            .unwrap();
        (
            output.status.code(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let (status, printed) = run(&[
        "--config=silo.toml",
        "--http=x",
        "--grain=cart.mailbox=9",
        "--print-config",
    ])
    .await;
    assert_eq!(status, Some(0));
    assert!(
        printed.contains("lease = \"7s\"") && printed.contains("mailbox = 9"),
        "{printed}"
    );
    let (_, help) = run(&["--help"]).await;
    assert!(
        help.contains("--http <ADDR>") && help.contains("--call-timeout <TIME>"),
        "{help}"
    );

    // The silo is drained if the web server fails.
    let (status, log) = run(&["--http=nowhere"]).await;
    assert_eq!(status, Some(1));
    assert!(
        log.contains("the application failed: cannot listen on nowhere"),
        "{log}"
    );
}

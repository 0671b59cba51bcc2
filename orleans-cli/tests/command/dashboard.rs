//! `orleans dashboard`, in Chromium. It leaves a screenshot of each view in `target/tmp/dashboard`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use orleans::Silo;
use orleans_tests::chromium::{Chromium, Tab};
use orleans_tests::customers::{self, CustomerRef, OFFERS, fill, jam};
use orleans_tests::http::Http;
use orleans_tests::settle;
use serde_json::{Value, json};
use tokio::process::Child;
use tokio::task::block_in_place;

use crate::data::{silo, store};
use crate::gateway::serving;
use crate::{against, complaint};

const MARKUP: &str = "<img src=x onerror=document.title='broken'>";
const DESKTOP: (u32, u32) = (1200, 800);

async fn dashboard(silo: &Silo) -> (Child, String) {
    serving(against(
        silo,
        &[
            "dashboard",
            "--listen",
            "127.0.0.1:0",
            "--interval",
            "200ms",
        ],
    ))
    .await
}

struct Page(Chromium, Tab);

impl Page {
    fn open(url: &str, folder: &Path) -> Option<Self> {
        let mut browser = Chromium::start(&Chromium::find()?, &folder.join("profile"));
        let tab = browser.open(url);
        browser.emulate(&tab, DESKTOP, "light");
        Some(Self(browser, tab))
    }

    fn run(&mut self, script: &str) -> Value {
        block_in_place(|| self.0.evaluate(&self.1, script))
    }

    #[track_caller]
    fn wait_for(&mut self, condition: &str) {
        let script = format!("Boolean({condition}) || document.body.innerText");
        block_in_place(|| self.0.wait_for(&self.1, &script, json!(true)));
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        self.wait_for(&format!(
            "document.body.innerText.includes({})",
            json!(text)
        ));
    }

    /// Uses the link or button that has `label`, by keyboard.
    #[track_caller]
    fn choose(&mut self, label: &str) {
        let all =
            "[...(document.querySelector('dialog') ?? document).querySelectorAll('a, button')]";
        self.wait_for(&format!(
            "(it => (it?.focus(), it))({all}.find(it => it.innerText.includes({})))",
            json!(label)
        ));
        self.0.press(&self.1, "Enter");
    }

    fn fill_in(&mut self, name: &str, text: &str) {
        self.wait_for(&format!(
            "(it => (it?.focus(), it))(document.getElementsByName('{name}')[0])"
        ));
        self.0.type_in(&self.1, text);
    }

    fn go(&mut self, address: &str) {
        self.run(&format!("location.hash = {}", json!(address)));
    }

    /// No view may hold markup that came from the cluster, or be wider than the screen.
    #[track_caller]
    fn photograph(&mut self, name: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard");
        fs::create_dir_all(&folder).unwrap();
        for (screen, scheme) in [((375, 800), "dark"), (DESKTOP, "light")] {
            self.0.emulate(&self.1, screen, scheme);
            let picture = block_in_place(|| self.0.screenshot(&self.1));
            fs::write(folder.join(format!("{name}-{scheme}.png")), picture).unwrap();
            assert_eq!(
                self.run(
                    "document.documentElement.scrollWidth <= innerWidth && !document.images.length"
                ),
                true,
                "{name}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn troubles_are_found_and_mended() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(folder.path(), "shop.db");
    let (first, second) = (silo(&store).await, silo(&store).await);
    let (client, (_server, url)) = (first.client(), dashboard(&first).await);
    let Some(page) = &mut Page::open(&url, folder.path()) else {
        return;
    };
    page.shows("2 silos are ready");
    settle(&[&first, &second], "customer").await;

    for key in ["ada", MARKUP] {
        fill(&client, key).await.unwrap();
    }
    client
        .grain::<CustomerRef>("ada")
        .order(MARKUP.into(), 0)
        .post()
        .await
        .unwrap();
    client
        .grain::<CustomerRef>("di")
        .remind("dun".into(), Duration::from_secs(1))
        .await
        .unwrap();
    client
        .topic(&OFFERS, "ed".to_owned())
        .publish(1)
        .await
        .unwrap();
    let stuck = jam(&client, &["bo", "cy", "flo"]).await;
    let _queued = tokio::spawn(client.grain::<CustomerRef>("flo").name().into_future());
    let own = client.clone();
    let load = tokio::spawn(async move {
        for number in 0_u64.. {
            own.grain::<CustomerRef>(format!("guest{}", number % 150))
                .name()
                .await
                .unwrap();
            tokio::time::sleep(Duration::from_millis(number / 100 % 4)).await;
        }
    });
    for trouble in [
        "3 turns are stuck",
        "3 dead letters",
        "1 reminder is failing",
    ] {
        page.shows(trouble);
    }
    page.photograph("overview");

    page.choose("Interfaces");
    page.shows("customer/flo");
    page.go("#/interfaces?sort=Running");
    page.wait_for(
        "document.querySelector('[data-key=Methods] tbody tr').dataset.key === 'customer.ask'",
    );
    page.photograph("interfaces");
    for (tab, text) in [("Silos", "Network budget"), ("Queues", "birthday")] {
        page.choose(tab);
        page.shows(text);
        page.photograph(&tab.to_lowercase());
    }

    page.choose("Overview");
    page.choose("turns are stuck");
    page.shows("the store, a timer or IO");
    page.photograph("turns");
    page.choose("customer/flo");
    page.shows("Nothing is stored");
    page.choose("Force out");
    page.choose("Force out");
    page.shows("Evicted customer/flo");
    stuck.await.unwrap().unwrap_err();
    page.choose("Close");

    page.choose("Dead letters");
    page.shows(&format!("{MARKUP} is not free"));
    page.photograph("letters");
    page.choose("Discard");
    page.choose("Discard");
    page.shows("is discarded");
    assert_eq!(
        client
            .dead_letters(&client.grain::<CustomerRef>(MARKUP))
            .await
            .unwrap(),
        []
    );
    page.wait_for("document.querySelectorAll('tbody tr').length === 2");
    page.choose("Retry");
    page.shows("is back in its inbox");
    page.choose("Close");

    page.go("#/grains?interface=customer");
    page.shows("Next page");
    page.photograph("grains");
    page.choose("Next page");
    page.shows("guest99");
    page.fill_in("prefix", "ad");
    page.0.press(&page.1, "Enter");
    page.choose("customer/ada");
    page.shows(&u64::MAX.to_string());
    page.photograph("grain");

    page.fill_in(".name", "Grace");
    page.choose("Call");
    page.shows("name is not JSON");
    page.run("document.getElementsByName('.name')[0].value = ''");
    page.fill_in(".name", &json!(MARKUP).to_string());
    page.fill_in(".points", "9007199254740993");
    page.choose("Call");
    page.wait_for("document.querySelector('#result').innerText.includes('9007199254740993')");
    page.wait_for("document.querySelector('[data-key=Values]').innerText.includes('onerror')");
    page.photograph("call");

    let ada = client.grain::<CustomerRef>("ada");
    page.choose("Purge");
    page.shows("can’t be undone");
    page.photograph("confirmation");
    page.0.press(&page.1, "Escape");
    page.wait_for("!document.querySelector('dialog')");
    assert_eq!(ada.name().await.unwrap(), MARKUP);
    page.choose("Purge");
    page.choose("Purge");
    page.shows("Nothing is stored");
    assert_eq!(ada.name().await.unwrap(), "");
    load.abort();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_empty_cluster_and_each_loss_have_a_view() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(folder.path(), "shop.db");
    let (first, second) = (silo(&store).await, silo(&store).await);
    let (address, (mut server, url)) = (first.local_addr().unwrap(), dashboard(&first).await);
    let Some(page) = &mut Page::open(&url, folder.path()) else {
        return;
    };
    page.shows("2 silos are ready, and no grain is active");
    page.photograph("empty");
    let lost = second.local_addr().unwrap();
    second.kill().await;
    page.shows(&format!("Silo {lost} stopped or was lost"));
    page.photograph("lost-silo");
    first.kill().await;
    page.shows("The connection to the cluster is lost");
    page.photograph("lost-connection");
    let _again = customers::silo(&Default::default())
        .store(&store)
        .listen(address)
        .start()
        .await
        .unwrap();
    page.wait_for("!document.querySelector('#connection').innerText");
    server.kill().await.unwrap();
    page.shows("The dashboard’s process does not answer");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn another_site_can_neither_read_it_nor_act_through_it() {
    let (silo, folder) = (silo("memory:").await, tempfile::tempdir().unwrap());
    fill(&silo.client(), "ada").await.unwrap();
    let beyond = complaint(against(&silo, &["dashboard", "--listen", "0.0.0.0:0"]), 2).await;
    assert!(beyond.contains("only on loopback"), "{beyond}");

    let (_server, url) = dashboard(&silo).await;
    let (http, ada) = (
        Http::to(url.trim_start_matches("http://")),
        json!({ "interface": "customer", "key": "ada" }),
    );
    assert_eq!(http.post("/api/state", &ada).answer().await.status, 200);
    for (name, value) in [
        ("host", "rebound.example"),
        ("origin", "http://other.example"),
    ] {
        assert_eq!(
            http.post("/api/purge", &ada)
                .header(name, value)
                .answer()
                .await
                .status,
            403
        );
    }
    let policy = http.get("/").answer().await.headers["content-security-policy"].clone();
    assert!(policy.to_str().unwrap().contains("frame-ancestors 'none'"));

    // The admin port stands for the other site.
    if let Some(page) = &mut Page::open(
        &format!("http://{}/healthz", silo.admin_addr().unwrap()),
        folder.path(),
    ) {
        page.wait_for("location.pathname === '/healthz' && document.readyState === 'complete'");
        let mut fetch = |path, options| {
            page.run(&format!("fetch('{url}/api/{path}', {{ method: 'POST', body: '{ada}', {options} }}).then(it => it.text(), () => 'blocked')"))
        };
        assert_eq!(
            fetch("state", "headers: { 'content-type': 'application/json' }"),
            "blocked"
        );
        assert_eq!(fetch("purge", "mode: 'no-cors'"), "blocked");
    }
    assert_eq!(
        silo.client()
            .grain::<CustomerRef>("ada")
            .spent()
            .await
            .unwrap(),
        250
    );
}

//! The grains, on three silos and paused time.

use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use marketplace::access::{ADMIN, TENANT, USER};
use marketplace::*;
use orleans::Call;
use orleans::prelude::*;
use orleans::testing::TestCluster;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

struct Shop {
    cluster: TestCluster,
    mail: UnboundedReceiver<String>,
}

fn by<T, E>(user: &str, call: Call<T, E>) -> Call<T, E> {
    call.header(TENANT, "north").header(USER, user)
}

impl Shop {
    /// It has three teas at 450 cents.
    async fn open() -> Self {
        let (sender, mail) = unbounded_channel();
        let silo = move || {
            let sender = sender.clone();
            marketplace::silo().service(MailService::new(move |(_, to), text| {
                sender
                    .send(format!("{to}: {text}"))
                    .map_err(std::io::Error::other)
            }))
        };
        let cluster = TestCluster::builder(silo).silos(3).start().await.unwrap();
        let shop = Self { cluster, mail };
        by(
            ADMIN,
            shop.tea().set(Offer {
                cents: 450,
                left: 3,
            }),
        )
        .await
        .unwrap();
        shop
    }

    fn tea(&self) -> StockAdminRef {
        self.cluster.client().grain(("north", "tea"))
    }

    fn wallet(&self, user: &str) -> WalletAdminRef {
        self.cluster.client().grain(("north", user))
    }

    async fn cart_of(&self, user: &str, cents: u64, teas: u32) -> CartRef {
        by(ADMIN, self.wallet(user).credit(cents)).await.unwrap();
        let cart = self.cluster.client().grain::<CartRef>(("north", user));
        by(user, cart.put("tea".into(), teas)).await.unwrap();
        cart
    }
}

#[tokio::test(start_paused = true)]
async fn a_checkout_moves_stock_and_money_once_and_is_mailed_and_published() {
    let mut shop = Shop::open().await;
    let cart = shop.cart_of("ada", 1000, 2).await;
    let order = by("ada", cart.checkout()).once("first").await.unwrap();
    assert_eq!((order.number, order.cents), (1, 900));
    assert_eq!(
        shop.mail.recv().await.unwrap(),
        "ada: Order 1 has cost 900 cents."
    );

    shop.cluster.kill(0).await.unwrap();
    assert_eq!(
        by("ada", cart.checkout()).once("first").await.unwrap(),
        order
    );
    assert_eq!(by("ada", shop.wallet("ada").balance()).await.unwrap(), 100);
    assert_eq!(by("ada", shop.tea().offer()).await.unwrap().left, 1);
    assert_eq!(
        by("ada", cart.orders(None)).await.unwrap(),
        std::slice::from_ref(&order)
    );

    let sales = shop
        .cluster
        .client()
        .topic(&SALES, "north".to_owned())
        .header(TENANT, "north");
    let sale = sales
        .clone()
        .header(USER, ADMIN)
        .read(0)
        .try_next()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(sale.decode::<Order>().unwrap(), order);
    let refused = sales.header(USER, "ada").read(0).next().await.unwrap();
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Denied);
}

#[tokio::test(start_paused = true)]
async fn a_checkout_that_fails_changes_nothing() {
    let mut shop = Shop::open().await;
    let cart = shop.cart_of("ada", 899, 2).await;
    let error = by("ada", cart.checkout()).await.unwrap_err();
    assert_eq!(error.display().to_string(), "the wallet is 1 cents short");
    assert_eq!(by("ada", shop.tea().offer()).await.unwrap().left, 3);
    assert_eq!(by("ada", cart.items()).await.unwrap()["tea"], 2);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert!(shop.mail.try_recv().is_err());
}

#[tokio::test(start_paused = true)]
async fn the_last_teas_are_sold_once() {
    let shop = Shop::open().await;
    let checkouts = ["a", "b", "c", "d", "e", "f"]
        .map(async |user| by(user, shop.cart_of(user, 450, 1).await.checkout()).await);
    let outcomes = join_all(checkouts).await;
    let is_sold_out = |it: &&_| {
        matches!(
            it,
            Err(CallError::App(CheckoutError::SoldOut(SoldOut {
                left: 0,
                ..
            })))
        )
    };
    assert_eq!(outcomes.iter().filter(|it| it.is_ok()).count(), 3);
    assert_eq!(outcomes.iter().filter(is_sold_out).count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_may_mail_although_it_has_no_headers() {
    let mut shop = Shop::open().await;
    shop.cart_of("ada", 0, 1).await;
    assert_eq!(
        shop.mail.recv().await.unwrap(),
        "ada: Your cart still has 1 products."
    );
}

#[tokio::test(start_paused = true)]
async fn nobody_reaches_what_is_not_theirs() {
    let shop = Shop::open().await;
    let (client, ada) = (shop.cluster.client(), shop.wallet("ada"));
    let elsewhere = client.grain::<WalletRef>(("south", "ada"));
    let refusals = [
        ada.balance().await.map(drop),
        by("bo", ada.balance()).await.map(drop),
        by("ada", ada.credit(5)).await,
        by("ada", elsewhere.balance()).await.map(drop),
        by(ADMIN, elsewhere.balance()).await.map(drop),
        by(
            "ada",
            client
                .grain::<MailerRef>(("north", "ada"))
                .write("hi".into()),
        )
        .await,
    ];
    assert_eq!(
        refusals.map(|it| it.unwrap_err().kind()),
        [ErrorKind::Denied; 6]
    );
    let activations = shop.cluster.silos().map(|silo| silo.stats().activations());
    assert_eq!(activations.sum::<u64>(), 1, "only the tea");
}

#[tokio::test]
async fn a_silo_without_mail_does_not_start() {
    let error = marketplace::silo()
        .store("memory:")
        .start()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(
        error
            .to_string()
            .contains("`mailer` needs the service `marketplace::mail::MailService`"),
        "{error}"
    );
}

//! A customer's cart, checkout and orders.

use std::collections::BTreeMap;
use std::time::Duration;

use orleans::prelude::*;
use orleans::{Durable, DurableMap, Reminder, Schedule, Topic};
use serde::{Deserialize, Serialize};

use crate::{Id, MailerRef, ShortOfFunds, SoldOut, StockAdminRef, WalletAdminRef};

/// Every order, with its tenant for the key.
pub const SALES: Topic<Order> = Topic::new("sales");

const MOST_PRODUCTS: usize = 100;
const ORDERS_IN_A_PAGE: usize = 50;
/// A cart that is left for this long gets a mail.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// How many of each product.
type Items = BTreeMap<String, u32>;

/// What was bought at one checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// From 1, for each customer.
    pub number: u64,
    /// Who bought it.
    pub customer: String,
    /// How many of each product.
    pub items: Items,
    /// What it cost.
    pub cents: u64,
}

/// Why nothing was bought.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum CheckoutError {
    /// There is nothing to buy.
    #[error("the cart is empty")]
    Empty,
    /// A product has run out.
    #[error(transparent)]
    SoldOut(#[from] SoldOut),
    /// The wallet has.
    #[error(transparent)]
    ShortOfFunds(#[from] ShortOfFunds),
}

/// A cart.
#[orleans::interface(name = "cart", key = Id)]
pub trait Cart {
    /// Sets how many of a product it has.
    #[orleans(transaction)]
    async fn put(&mut self, product: String, count: u32) -> Result<()>;

    /// What it has.
    async fn items(&self) -> Items;

    /// Takes the stock and the money, records the order and posts its mail, or does none of that.
    #[orleans(transaction)]
    async fn checkout(&mut self) -> Result<Order, CallError<CheckoutError>>;

    /// A page of the orders after the one with this number.
    async fn orders(&self, after: Option<u64>) -> Result<Vec<Order>>;
}

/// A cart.
pub struct CartGrain {
    cx: Context<Self>,
    items: Durable<Items>,
    order_count: Durable<u64>,
    orders: DurableMap<String, Order>,
}

/// A map's keys are in the order of their text.
fn key_of(number: u64) -> String {
    format!("{number:020}")
}

impl Grain for CartGrain {
    type Ref = CartRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let (items, order_count, orders) = tokio::try_join!(
            cx.durable("items"),
            cx.durable("order_count"),
            cx.map("orders")
        )?;
        Ok(Self {
            cx,
            items,
            order_count,
            orders,
        })
    }

    async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
        match self.items.get().len() {
            0 => Ok(()),
            count => {
                self.mail(format!("Your cart still has {count} products."))
                    .await
            }
        }
    }
}

impl CartGrain {
    async fn mail(&self, text: String) -> Result<()> {
        self.cx
            .grain::<MailerRef>(self.cx.key())
            .write(text)
            .post()
            .await
    }
}

impl Cart for CartGrain {
    async fn put(&mut self, product: String, count: u32) -> Result<()> {
        self.items.update(|items| match count {
            0 => items.remove(&product),
            _ => items.insert(product, count),
        })?;
        if self.items.get().len() > MOST_PRODUCTS {
            return Err(Error::failed(format!(
                "a cart holds up to {MOST_PRODUCTS} products"
            )));
        }
        self.cx
            .reminders()
            .set("abandoned", Schedule::after(ABANDONED_AFTER))
            .await
    }

    async fn items(&self) -> Items {
        Items::clone(&self.items.get())
    }

    async fn checkout(&mut self) -> Result<Order, CallError<CheckoutError>> {
        let (tenant, customer) = self.cx.key().clone();
        let items = self.items.update(std::mem::take)?;
        if items.is_empty() {
            return Err(CallError::App(CheckoutError::Empty));
        }
        let mut cents = 0_u64;
        for (product, &count) in &items {
            let stock = self.cx.grain::<StockAdminRef>((&*tenant, &**product));
            cents = cents.saturating_add(stock.take(count).await.map_err(CallError::convert)?);
        }
        let wallet = self.cx.grain::<WalletAdminRef>(self.cx.key());
        wallet.charge(cents).await.map_err(CallError::convert)?;

        let number = *self.order_count.get() + 1;
        self.order_count.update(|it| *it = number)?;
        let order = Order {
            number,
            customer,
            items,
            cents,
        };
        self.orders.insert(&key_of(number), &order)?;
        self.mail(format!("Order {number} has cost {cents} cents."))
            .await?;
        self.cx.topic(&SALES, tenant).publish(order.clone()).await?;
        Ok(order)
    }

    async fn orders(&self, after: Option<u64>) -> Result<Vec<Order>> {
        let page = self
            .orders
            .scan(after.map(key_of).as_ref(), ORDERS_IN_A_PAGE)
            .await?;
        Ok(page.into_iter().map(|(_, order)| order).collect())
    }
}

//! `cargo bench -p marketplace --bench scenarios`

#![allow(missing_docs)]

use marketplace::access::{ADMIN, TENANT, USER};
use marketplace::{CartRef, MailService, Offer, StockAdminRef, WalletAdminRef};
use orleans::{Call, Client};
use orleans_bench::{Result, Suite};

/// A customer with ample money, and a product of their own that never runs out.
struct Shopper {
    cart: CartRef,
    stock: StockAdminRef,
    product: String,
}

fn signed_in<T, E>(call: Call<T, E>) -> Call<T, E> {
    call.header(TENANT, "bench").header(USER, ADMIN)
}

async fn shopper(client: Client, caller: u64) -> Result<Shopper> {
    let (customer, product) = (format!("customer-{caller}"), format!("product-{caller}"));
    let stock = client.grain::<StockAdminRef>(("bench", &*product));
    signed_in(stock.set(Offer {
        cents: 1,
        left: u32::MAX,
    }))
    .await?;
    let wallet = client.grain::<WalletAdminRef>(("bench", &*customer));
    signed_in(wallet.credit(u32::MAX.into())).await?;
    let cart = client.grain(("bench", &*customer));
    Ok(Shopper {
        cart,
        stock,
        product,
    })
}

orleans_bench::main!(
    Suite::new(|| marketplace::silo().service(MailService::new(|_, _| Ok(()))))
        .scenario("browse", shopper, async |it| {
            signed_in(it.stock.offer()).await?;
            signed_in(it.cart.items()).await?;
            Ok(())
        })
        .scenario("checkout", shopper, async |it| {
            signed_in(it.cart.put(it.product.clone(), 1)).await?;
            signed_in(it.cart.checkout()).await?;
            Ok(())
        })
);

//! The interface attribute of Orleans for Rust. Use it as `#[orleans::interface]`.

mod expand;
mod parse;

use proc_macro::TokenStream;

/// Turns a trait into a grain interface, and writes the reference that calls it.
///
/// For `trait Account` the reference is `AccountRef`. It has one method for each of the trait's,
/// with the same arguments, which returns a `Call`.
///
/// ```
/// use orleans::prelude::*;
///
/// #[derive(Debug, serde::Serialize, serde::Deserialize)]
/// pub struct Overdrawn;
///
/// #[orleans::interface(name = "account", key = String)]
/// pub trait Account {
///     async fn deposit(&mut self, amount: u64, note: Option<String>) -> Result<u64>;
///     async fn withdraw(&mut self, amount: u64) -> Result<u64, CallError<Overdrawn>>;
///     #[orleans(name = "get")]
///     async fn balance(&self) -> u64;
/// }
///
/// async fn is_empty(account: &AccountRef) -> Result<bool> {
///     Ok(account.balance().await? == 0)
/// }
///
/// assert_eq!(AccountRef::INTERFACE, "account");
/// ```
///
/// # Settings
///
/// | Setting | Meaning |
/// |---|---|
/// | `name = "account"` | The name on the wire and in the store: up to 128 ASCII letters, digits, `_`, `-` and `.` |
/// | `key = String` | The type of the grains' keys |
/// | `extends = AccountRef` | In place of `key`. It makes an [extension](#extensions) |
/// | `version = 2` | Optional, and 1 by default. In a cluster, grains move toward the silos with the highest |
///
/// # Methods
///
/// - Each is an `async fn` with owned arguments and no generics.
/// - `&mut self` methods run alone. `&self` methods may overlap each other at their awaits.
/// - It returns `T`, `Result<T>` or `Result<T, CallError<E>>`, written just so or as an alias whose
///   name ends in `Result`. `T` may be `Updates<Item>`.
/// - `#[orleans(name = "old")]` on a method or an argument keeps its name on the wire across a
///   rename. `#[serde(...)]` on an argument works as on a field.
/// - A new argument that is an `Option` or has `#[serde(default)]` is compatible in both directions.
///
/// # Extensions
///
/// An extension adds methods to the grains of another interface, such as an administrator's to a
/// customer's. Its reference has the methods of both, and turns `into` the other. A grain names the
/// extension's reference as its `Ref`, and then answers both.
///
/// ```
/// # use orleans::prelude::*;
/// #[orleans::interface(name = "wallet", key = String)]
/// pub trait Wallet {
///     async fn balance(&self) -> u64;
/// }
///
/// #[orleans::interface(name = "wallet-admin", extends = WalletRef)]
/// pub trait WalletAdmin: Wallet {
///     async fn credit(&mut self, amount: u64);
/// }
///
/// async fn top_up(wallet: WalletAdminRef) -> Result<WalletRef> {
///     wallet.credit(100 - wallet.balance().await?).await?;
///     Ok(wallet.into())
/// }
///
/// assert_eq!(WalletAdminRef::INTERFACE, "wallet");
/// ```
///
/// The grains keep the name of the first interface, on the wire and in the store, and their version is
/// the sum of the two. The extension's own name is what a check sees as `declared_by`, and what the
/// HTTP gateway serves its methods under.
#[proc_macro_attribute]
pub fn interface(settings: TokenStream, item: TokenStream) -> TokenStream {
    parse::Interface::parse(settings.into(), item.into())
        .map_or_else(syn::Error::into_compile_error, |i| expand::interface(&i))
        .into()
}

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
/// | `version = 2` | Optional, and 1 by default. In a cluster, grains move toward the silos with the highest |
///
/// # Methods
///
/// - Each is an `async fn` with owned arguments and no generics.
/// - `&mut self` methods run alone. `&self` methods may overlap each other at their awaits.
/// - It returns `T`, `Result<T>` or `Result<T, CallError<E>>`, written just so. `T` may be
///   `Updates<Item>`.
/// - `#[orleans(name = "old")]` on a method or an argument keeps its name on the wire across a
///   rename. `#[serde(...)]` on an argument works as on a field.
/// - A new argument that is an `Option` or has `#[serde(default)]` is compatible in both directions.
#[proc_macro_attribute]
pub fn interface(settings: TokenStream, item: TokenStream) -> TokenStream {
    parse::Interface::parse(settings.into(), item.into())
        .map_or_else(syn::Error::into_compile_error, |i| expand::interface(&i))
        .into()
}

//! Who may call what.

use orleans::{Caller, CheckedCall, Error, Result};

use crate::Id;

/// The headers that say whom the web server has signed in.
pub const TENANT: &str = "x-tenant";
/// The user, within that tenant.
pub const USER: &str = "x-user";

/// The user who administers a tenant.
pub const ADMIN: &str = "admin";

/// Keeps each tenant to its own grains, and each customer to their own cart and wallet.
pub fn check(call: &CheckedCall<'_>) -> Result<()> {
    if call.interface() == "$silo" {
        return Ok(());
    }
    let tenant: String = call.key_start()?;
    let is_allowed = match call.caller() {
        Caller::Silo => true,
        // A reminder's turn has no headers, so a grain is judged by its own key.
        Caller::Grain(grain) => grain.key_start::<String>()? == tenant,
        Caller::Client => call.header(TENANT) == Some(&tenant) && may_use(call)?,
        _ => false,
    };
    is_allowed
        .then_some(())
        .ok_or_else(|| Error::denied("it is not yours"))
}

fn may_use(call: &CheckedCall<'_>) -> Result<bool> {
    Ok(match (call.header(USER), call.declared_by()) {
        (Some(ADMIN), _) | (Some(_), "stock") => true,
        (Some(user), "cart" | "wallet") => call.key_start::<Id>()?.1 == user,
        _ => false,
    })
}

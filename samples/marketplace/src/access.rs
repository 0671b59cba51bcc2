//! Who may call what.

use orleans::{Caller, CheckedCall, Error, Peer, Result};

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
        // The other questions show, or change, every tenant's data.
        let is_harmless = matches!(call.method(), "status" | "interfaces" | "post");
        return allow_if(is_harmless || call.peer().is_none_or(Peer::is_operator));
    }
    let tenant: String = call.key_start()?;
    allow_if(match call.caller() {
        Caller::Silo => true,
        // A reminder's turn has no headers, so a grain is judged by its own key.
        Caller::Grain(grain) => grain.key_start::<String>()? == tenant,
        Caller::Client => call.header(TENANT) == Some(&tenant) && may_use(call)?,
        _ => false,
    })
}

fn allow_if(is_allowed: bool) -> Result<()> {
    is_allowed
        .then_some(())
        .ok_or_else(|| Error::denied("it is not yours"))
}

fn may_use(call: &CheckedCall<'_>) -> Result<bool> {
    Ok(match (call.header(USER), call.declared_by()) {
        // A client that could subscribe a grain could have it sent anything.
        (Some(ADMIN), "$topic.sales") => matches!(call.method(), "read" | "wait"),
        (Some(ADMIN), _) | (Some(_), "stock") => true,
        (Some(user), "cart" | "wallet") => call.key_start::<Id>()?.1 == user,
        _ => false,
    })
}

//! Receipts, which give a call with a `once` key the reply that was committed for it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use orleans_core::key::stable_hash;
use orleans_core::store::StateValue;
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::cluster_of;
use super::items::Items;
use super::ledger::Ledger;
use crate::engine::Node;
use crate::message::Method;
use crate::reminders::wall_time;

/// The name of a grain's receipts among its items.
const NAME: &str = "$once";
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_PERIOD: Duration = Duration::from_secs(10 * 60);
/// How many receipts one statement deletes.
const SWEEP_ROWS: usize = 1024;

/// A receipt as it is stored, so the names are kept for good.
#[derive(Serialize, Deserialize)]
struct Stored {
    method: String,
    /// The [`Fingerprint`] of the arguments.
    arguments: u64,
    reply: Bytes,
    expires: SystemTime,
}

/// The place of one key's receipt.
pub(super) struct Receipt {
    items: Items,
    key: Arc<str>,
    method: &'static str,
    arguments: u64,
}

impl Receipt {
    pub(super) async fn of(
        ledger: &Arc<Ledger>,
        key: &str,
        method: &'static Method,
        arguments: &[u8],
    ) -> Result<Self> {
        crate::call::check_once_key(key)?;
        if ledger.entry.is_stateless_worker() {
            let message = "a stateless worker has nowhere to keep a `once` key; \
                           begin the transaction at a grain that has state";
            return Err(Error::not_run(ErrorKind::Config, message));
        }
        Ok(Self {
            items: Items::open(ledger, NAME).await?,
            key: key.into(),
            method: method.name,
            arguments: codec::decode::<Fingerprint>(arguments)?.0,
        })
    }

    /// The encoded reply of the call that has used the key, if one has.
    pub(super) async fn earlier_reply(&self) -> Result<Option<Bytes>> {
        let Some(value) = self.items.get(self.key.clone()).await? else {
            return Ok(None);
        };
        let stored: Stored = codec::decode(&value.bytes)?;
        let difference = match () {
            () if stored.expires <= wall_time() => return Ok(None),
            () if stored.method != self.method => "another method",
            () if stored.arguments != self.arguments => "other arguments",
            () => return Ok(Some(stored.reply)),
        };
        let key = self.key.escape_debug();
        let message = format_args!(
            "the `once` key `{key}` has been used with {difference}; give each request its own"
        );
        Err(Error::not_run(ErrorKind::Config, message))
    }

    /// Adds the receipt to the running transaction.
    pub(super) fn store(self, reply: Bytes) -> Result<()> {
        let (expires, mut bytes) = (wall_time() + LIFETIME, Vec::new());
        let stored = Stored {
            method: self.method.to_owned(),
            arguments: self.arguments,
            reply,
            expires,
        };
        codec::encode(&stored, &mut bytes)?;
        let receipt = self.items.put(self.key, StateValue::new(0, bytes));
        self.items.change(receipt.expiring(expires))
    }
}

/// Deletes the cluster's expired receipts, until it is dropped.
pub(super) async fn sweep(node: &Node) {
    let sweep_some = async || {
        let store = cluster_of(node).store().await?;
        store.sweep_items(wall_time(), SWEEP_ROWS).await
    };
    loop {
        sleep(SWEEP_PERIOD).await;
        loop {
            match sweep_some().await {
                Ok(SWEEP_ROWS..) => tokio::task::yield_now().await,
                Ok(_) => break,
                Err(error) => break tracing::debug!(%error, "receipts were not swept"),
            }
        }
    }
}

/// A hash of an encoded value that ignores the order of a map's entries, since two equal `HashMap`s
/// are seldom written alike. Receipts store it, so it never changes.
struct Fingerprint(u64);

impl Fingerprint {
    fn of(kind: u8, content: &[u8]) -> Self {
        Self::pair(kind.into(), stable_hash(content))
    }

    fn pair(first: u64, second: u64) -> Self {
        let both = [first.to_le_bytes(), second.to_le_bytes()];
        Self(stable_hash(both.as_flattened()))
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(0))
    }
}

macro_rules! visit_scalars {
    ($($visit:ident($value:ident: $type:ty) => $kind:literal, $content:expr;)*) => {$(
        fn $visit<E>(self, $value: $type) -> Result<Self, E> {
            Ok(Self::of($kind, $content))
        }
    )*};
}

impl<'de> Visitor<'de> for Fingerprint {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars! {
        visit_bool(value: bool) => 1, &[value.into()];
        visit_u64(value: u64) => 2, &u128::from(value).to_le_bytes();
        visit_u128(value: u128) => 2, &value.to_le_bytes();
        visit_i64(value: i64) => 3, &i128::from(value).to_le_bytes();
        visit_i128(value: i128) => 3, &value.to_le_bytes();
        visit_f64(value: f64) => 4, &value.to_le_bytes();
        visit_str(value: &str) => 5, value.as_bytes();
        visit_bytes(value: &[u8]) => 6, value;
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::of(0, &[]))
    }

    fn visit_none<E>(self) -> Result<Self, E> {
        Ok(Self::of(0, &[]))
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Self, D::Error> {
        Ok(Self::pair(7, Self::deserialize(inner)?.0))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Self, D::Error> {
        Self::deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self, A::Error> {
        let mut all = Self::of(8, &[]);
        while let Some(Self(element)) = elements.next_element()? {
            all = Self::pair(all.0, element);
        }
        Ok(all)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut sum = 0_u64;
        while let Some((Self(key), Self(value))) = entries.next_entry()? {
            sum = sum.wrapping_add(Self::pair(key, value).0);
        }
        Ok(Self::pair(9, sum))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::golden::{assert_kept_by, message};

    #[test]
    fn a_receipt_and_its_fingerprint_are_fixed() {
        assert_kept_by::<Stored>("receipt");
        let Fingerprint(fingerprint) = message("receipt-arguments");
        assert_eq!(fingerprint, message::<Stored>("receipt").arguments);
    }
}

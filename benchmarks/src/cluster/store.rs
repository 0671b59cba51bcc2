//! The benchmark's own ways into the store that the silos share.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use orleans::GrainRef;
use orleans::store::{RecordKey, Store};
use orleans_core::codec;

use super::grains::counters::{CounterRef, STATE};

/// A PostgreSQL URL in three parts, of which the second is `host:port`.
pub(super) fn split_at_server(url: &str) -> Result<(&str, String, &str)> {
    let start = url.find("://").map_or(0, |scheme| scheme + 3);
    let end = (url[start..].find(['/', '?'])).map_or(url.len(), |length| start + length);
    let start = url[..end].rfind('@').map_or(start, |at| at + 1);
    let server = &url[start..end];
    ensure!(
        !server.is_empty() && !server.contains([',', '%']),
        "this scenario needs a --store that names one TCP host"
    );
    let has_port = server.contains(':') && !server.ends_with(']');
    let port = if has_port { "" } else { ":5432" };
    Ok((&url[..start], format!("{server}{port}"), &url[end..]))
}

/// Reads counters past the silos, whose memory could hide a lost write.
pub(super) async fn counts(store: &dyn Store, keys: Vec<u64>) -> Result<BTreeMap<u64, u64>> {
    let record = |key: &u64| RecordKey::new(CounterRef::INTERFACE, key.to_string(), STATE);
    let records = Vec::from_iter(keys.iter().map(record));
    let mut counts = BTreeMap::new();
    for (key, record) in keys.into_iter().zip(store.load_states(&records).await) {
        let count = record?.value.map(|value| codec::decode(&value.bytes));
        counts.insert(key, count.transpose()?.unwrap_or(0));
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_is_found_in_a_url() {
        let split = |url| split_at_server(url).ok();
        let full = ("postgres://u:p@", "db:7".to_owned(), "/x?user=a@b");
        assert_eq!(split("postgres://u:p@db:7/x?user=a@b"), Some(full));
        let bare = ("postgres://", "[::1]:5432".to_owned(), "");
        assert_eq!(split("postgres://[::1]"), Some(bare));
        assert_eq!(split("postgres:///x?host=/run"), None);
    }
}

//! Keys hash, and fall into shards, as the samples say.

use std::sync::Arc;

use orleans::prelude::*;
use orleans::store::{MemoryStore, Store};
use orleans_core::key::{parse, stable_hash};

use crate::archive::{ArchiveGrain, ArchiveRef};

fn samples() -> impl Iterator<Item = (u64, u32, &'static str)> {
    include_str!("../../golden/keys.txt")
        .lines()
        .skip(1)
        .map(|line| {
            let (hash, rest) = line.split_once(' ').unwrap();
            let (shard, text) = rest.split_once(" [").unwrap();
            let hash = u64::from_str_radix(hash, 16).unwrap();
            (
                hash,
                shard.parse().unwrap(),
                text.strip_suffix(']').unwrap(),
            )
        })
}

#[test]
fn hashes_never_change() {
    for (hash, _, text) in samples() {
        assert_eq!(stable_hash(text.as_bytes()), hash, "{text}");
    }
}

#[tokio::test]
async fn a_silo_stores_each_key_in_its_shard() {
    let store = Arc::new(MemoryStore::new());
    let builder = Silo::builder().grain::<ArchiveGrain>();
    let silo = builder.custom_store(store.clone()).start().await.unwrap();
    // A key of several parts is no `String`.
    for (_, shard, text) in samples().filter(|(_, _, text)| !text.contains('/')) {
        let archive: ArchiveRef = silo.client().grain(parse::<String>(text).unwrap());
        archive.fill().await.unwrap();
        let reminders = store.list_reminders("archive", text).await.unwrap();
        assert_eq!(reminders[0].shard, shard, "{text}");
    }
}

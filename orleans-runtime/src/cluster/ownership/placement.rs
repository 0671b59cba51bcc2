//! Who should own each shard. Every release must agree on this, or mixed builds would trade shards.

use orleans_core::key::stable_hash;
use orleans_core::store::{IncarnationId, Member};

/// Rendezvous hashing over the best of the `candidates` that host `interface`: those that others
/// can reach, and among them those with the highest version.
pub(super) fn place<'a>(
    interface: &str,
    shards: u32,
    candidates: impl Iterator<Item = &'a Member> + Clone,
) -> impl Iterator<Item = Option<IncarnationId>> {
    let rank = |member: &Member| {
        let mut hosted = member.interfaces.iter();
        let hosted = hosted.find(|hosted| *hosted.interface == *interface)?;
        Some((member.address.is_some(), hosted.version))
    };
    let best = candidates.clone().filter_map(rank).max();
    let seeded = |member: &Member| {
        let named = [interface.as_bytes(), &member.id.as_u128().to_le_bytes()].concat();
        (stable_hash(&named), member.id)
    };
    let eligible = candidates.filter(|member| best.is_some() && rank(member) == best);
    let eligible: Vec<_> = eligible.map(seeded).collect();
    (0..shards).map(move |shard| {
        let scored = eligible.iter().map(|&(seed, id)| (score(seed, shard), id));
        scored.max().map(|(_, id)| id)
    })
}

/// Element `shard` of the SplitMix64 sequence that starts from `seed`.
fn score(seed: u64, shard: u32) -> u64 {
    let z = seed.wrapping_add((u64::from(shard) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn member(id: u128, version: u32) -> Member {
        let member = Member::new(IncarnationId::from_u128(id), Duration::from_secs(1));
        member.advertising("silo:1").hosting("a", version)
    }

    fn owners(members: &[Member], shards: u32) -> Vec<u128> {
        let placed = place("a", shards, members.iter());
        placed.map(|id| id.unwrap().as_u128()).collect()
    }

    #[test]
    fn placement_never_changes() {
        // The first output of SplitMix64 from the seed 0.
        assert_eq!(score(0, 0), 0xe220_a839_7b1d_cdaf);
        let members = [member(1, 1), member(2, 1), member(3, 1)];
        assert_eq!(owners(&members, 12), [1, 1, 2, 3, 3, 1, 3, 2, 1, 2, 1, 3]);
    }

    #[test]
    fn a_newcomer_takes_its_share_and_nothing_else_moves() {
        let members = [1, 2, 3, 4].map(|id| member(id, 1));
        let (before, after) = (owners(&members[..3], 1024), owners(&members, 1024));
        let moved: Vec<_> = before.iter().zip(&after).filter(|(a, b)| a != b).collect();
        assert!(moved.iter().all(|(_, to)| **to == 4));
        assert!((200..312).contains(&moved.len()), "{}", moved.len());
    }

    #[test]
    fn the_highest_version_that_can_be_reached_gets_everything() {
        let mut members = [member(1, 1), member(2, 2), member(3, 3)];
        members[2].address = None;
        assert_eq!(owners(&members, 64), [2; 64]);
        assert!(place("b", 4, members.iter()).all(|owner| owner.is_none()));
    }
}

//! Reads the addresses of `std::net` that the first release wrote compactly where serde's buffer
//! wants them as text.
//!
//! `[10, 0, 0, 1]` may be an `Ipv4Addr` or four numbers, and only the type knows which. So the value
//! is read again with a probe in that place, and the errors that the type makes give the answer.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use cbor4ii::core::major;
use twox_hash::XxHash3_64;

use super::de::{Options, Reading};
use super::erased::Latest;
use super::raw::Role;
use super::reader::{Item, Reader};
use super::substitutes::{Given, Substitute};
use super::tally::{self, Faults};
use super::{Depth, Fault, raw};

/// How many bytes one round of probes may read in stored state. It decides how many groups there
/// may be. A peer's message gets the fewest, or a short one could cost as much as a long one.
const BYTES_PER_ROUND: usize = 4 << 20;
const MIN_GROUPS: usize = 16;
const MAX_GROUPS: usize = 1024;
/// A probe is not reached while an address that the type reads earlier fails, so it is tried again.
const MAX_ROUNDS: usize = 8;

/// An item that has the compact form of an address.
#[derive(Clone, Copy)]
pub(super) struct Address {
    ip: IpAddr,
    port: Option<u16>,
    /// It is inside a `V4` or `V6` variant.
    in_variant: bool,
}

impl Address {
    /// Passes over the next value if it is one.
    #[cold]
    pub(super) fn take(reader: &mut Reader<'_>) -> Option<Self> {
        let mut ahead = *reader;
        Self::read(&mut ahead).inspect(|_| *reader = ahead)
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        const PAIR: u8 = major::ARRAY << 5 | 2;
        const FOUR: u8 = major::ARRAY << 5 | 4;
        const SIXTEEN: u8 = major::ARRAY << 5 | 16;

        let v4 = reader.skip(b"\xa1\x62V4");
        let v6 = !v4 && reader.skip(b"\xa1\x62V6");
        let has_port = reader.skip(&[PAIR]);
        let ip = if !v6 && reader.skip(&[FOUR]) {
            octets::<4>(reader)?.into()
        } else if !v4 && reader.skip(&[SIXTEEN]) {
            octets::<16>(reader)?.into()
        } else {
            return None;
        };
        let port = match has_port.then(|| reader.item()) {
            None => None,
            Some(Ok(Item::U64(port))) => Some(port.try_into().ok()?),
            Some(_) => return None,
        };
        Some(Self {
            ip,
            port,
            in_variant: v4 || v6,
        })
    }

    fn shape(self) -> [bool; 3] {
        [!self.in_variant, self.port.is_none(), self.ip.is_ipv6()]
    }
}

fn octets<const N: usize>(reader: &mut Reader<'_>) -> Option<[u8; N]> {
    let mut octets = [0; N];
    for octet in &mut octets {
        *octet = reader.byte()?;
    }
    Some(octets)
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => SocketAddr::new(self.ip, port).fmt(f),
            None => self.ip.fmt(f),
        }
    }
}

/// Gives `first`, or if it met a compact address in the buffer, a reading with those as text.
#[inline]
pub(super) fn repair(
    first: Reading<()>,
    bytes: &[u8],
    options: Options<'_>,
    latest: &dyn Latest,
) -> Reading<()> {
    if !tally::take_faults().compact_address {
        return first;
    }
    let faults_with = |substitutes: &[Substitute]| {
        let options = Options {
            substitutes,
            ..Options::COMPACT
        };
        latest.probe(bytes, &options);
        tally::take_faults()
    };
    let substitutes = &substitutes(bytes, options, &faults_with);
    if substitutes.len() == options.substitutes.len() {
        return first;
    }
    let options = Options {
        substitutes,
        ..options
    };
    latest.read(bytes, &options)
}

/// The substitutes in `options`, and one more for each address.
#[cold]
fn substitutes(
    bytes: &[u8],
    options: Options<'_>,
    faults_with: &dyn Fn(&[Substitute]) -> Faults,
) -> Vec<Substitute> {
    let (others, mut candidates) = (options.substitutes, Vec::new());
    let (depth, place) = Default::default();
    let searched = find(bytes, &mut Reader(bytes), depth, place, &mut candidates);
    if searched.is_err() || candidates.is_empty() {
        return others.to_vec();
    }
    let max_groups = match options.from_peer {
        true => MIN_GROUPS,
        false => (BYTES_PER_ROUND / bytes.len()).clamp(MIN_GROUPS, MAX_GROUPS),
    };
    let mut groups = group(&candidates, max_groups);
    let mut settled = others.to_vec();
    let mut faults = faults_with(&settled);
    for _ in 0..MAX_ROUNDS {
        let before = groups.len();
        groups.retain(|group| {
            let is_inside_settled = |it: &&Candidate| {
                let outer = it.place.inside;
                outer.is_some_and(|offset| Substitute::at(&settled, offset).is_some())
            };
            if !faults.compact_address || group.iter().all(is_inside_settled) {
                return true;
            }
            let with = |given| Substitute::add(&settled, group.iter().map(|it| it.offset), given);
            let probed = faults_with(&with(Given::Probe));
            // More faults mean that another variant of an untagged enum had taken the item.
            let is_address = probed.probed_address && probed.all == faults.all;
            if is_address {
                settled = with(Given::Text);
                faults = faults_with(&settled);
            }
            !is_address
        });
        if groups.len() == before {
            break;
        }
    }
    settled
}

struct Candidate {
    offset: usize,
    address: Address,
    place: Place,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// A hash of the keys that lead here.
    path: u64,
    /// A hash of the last of them.
    key: u64,
    depth: u64,
    /// The offset of the outermost candidate that this is part of.
    inside: Option<usize>,
}

fn find(
    bytes: &[u8],
    reader: &mut Reader<'_>,
    depth: Depth,
    mut place: Place,
    found: &mut Vec<Candidate>,
) -> Result<(), Fault> {
    if let Some(address) = Address::read(&mut Reader(reader.0)) {
        let offset = raw::offset(bytes, reader.0);
        found.push(Candidate {
            offset,
            address,
            place,
        });
        place.inside.get_or_insert(offset);
    }
    place.depth += 1;
    let mut under_key = place;
    let passed = raw::walk(reader, depth, |reader, depth, role| {
        let start = reader.0;
        let place = if role == Role::Value {
            under_key
        } else {
            place
        };
        find(bytes, reader, depth, place, found)?;
        if role == Role::Key {
            let key = reader.since(start);
            under_key.key = XxHash3_64::oneshot(key);
            under_key.path = XxHash3_64::oneshot_with_seed(place.path, key);
        }
        Ok(())
    });
    passed.map(drop)
}

/// Each probe reads the whole value. So where candidates are many, those of one shape in like
/// places are probed together, in the finest groups that are few enough.
fn group(candidates: &[Candidate], max_groups: usize) -> Vec<Vec<&Candidate>> {
    let likenesses: [fn(&Candidate) -> u64; 5] = [
        |it| it.offset as u64,
        |it| it.place.path,
        |it| it.place.key,
        |it| it.place.depth,
        |_| 0,
    ];
    let group_by = |likeness: fn(&Candidate) -> u64| {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for it in candidates {
            let key = (it.address.shape(), it.place.inside.is_some(), likeness(it));
            groups.entry(key).or_default().push(it);
            if groups.len() > max_groups {
                return None;
            }
        }
        Some(groups.into_values().collect::<Vec<_>>())
    };
    let mut groups = likenesses
        .into_iter()
        .find_map(group_by)
        .unwrap_or_default();
    groups.sort_by_key(|group| group[0].offset);
    groups
}

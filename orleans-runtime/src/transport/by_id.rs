//! A map for a connection's requests, whose ids rise and which mostly end in order.

use foldhash::HashMap;

const LEAST_CAPACITY: usize = 16;

/// An id's low bits are its place, so most operations hash nothing. A value that is still there when
/// its place is needed again moves to a hash map, which keeps any choice of ids cheap.
pub(super) struct ById<T> {
    /// Its length is a power of two, and at least twice `len`.
    recent: Box<[Option<(u64, T)>]>,
    displaced: HashMap<u64, T>,
    len: usize,
}

impl<T> ById<T> {
    pub(super) fn new() -> Self {
        Self::with_room_for(0)
    }

    fn capacity_for(len: usize) -> usize {
        (2 * len).next_power_of_two().max(LEAST_CAPACITY)
    }

    fn with_room_for(len: usize) -> Self {
        Self {
            recent: (0..Self::capacity_for(len)).map(|_| None).collect(),
            displaced: HashMap::default(),
            len: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn place(&self, id: u64) -> usize {
        id as usize & (self.recent.len() - 1)
    }

    /// `id` must not be in the map.
    #[inline]
    pub(super) fn insert(&mut self, id: u64, value: T) {
        if 2 * self.len == self.recent.len() {
            self.rebuild(self.len + 1);
        }
        self.len += 1;
        let place = self.place(id);
        if let Some((id, value)) = self.recent[place].replace((id, value)) {
            self.displace(id, value);
        }
    }

    #[cold]
    fn displace(&mut self, id: u64, value: T) {
        self.displaced.insert(id, value);
    }

    pub(super) fn get(&self, id: u64) -> Option<&T> {
        match &self.recent[self.place(id)] {
            Some((its_id, value)) if *its_id == id => Some(value),
            _ => self.displaced.get(&id),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: u64) -> Option<T> {
        let place = self.place(id);
        let value = match self.recent[place].take_if(|(its_id, _)| *its_id == id) {
            Some((_, value)) => value,
            None => self.remove_displaced(id)?,
        };
        self.len -= 1;
        Some(value)
    }

    #[cold]
    fn remove_displaced(&mut self, id: u64) -> Option<T> {
        self.displaced.remove(&id)
    }

    /// Removes the values that are `wanted`, and gives them in the order of their ids.
    pub(super) fn extract(&mut self, wanted: impl Fn(u64, &T) -> bool) -> Vec<(u64, T)> {
        let places = self.recent.iter_mut();
        let recent = places.filter_map(|place| place.take_if(|(id, value)| wanted(*id, value)));
        let displaced = self.displaced.extract_if(|id, value| wanted(*id, value));
        let mut extracted: Vec<_> = recent.chain(displaced).collect();
        extracted.sort_unstable_by_key(|(id, _)| *id);
        self.len -= extracted.len();
        extracted
    }

    /// Gives back what a burst took.
    pub(super) fn shrink(&mut self) {
        if Self::capacity_for(2 * self.len) < self.recent.len() {
            self.rebuild(2 * self.len);
        }
    }

    #[cold]
    fn rebuild(&mut self, room: usize) {
        let all = self.extract(|_, _| true);
        *self = Self::with_room_for(room);
        all.into_iter().for_each(|(id, it)| self.insert(id, it));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::ById;

    #[test]
    fn it_agrees_with_an_ordered_map_whatever_the_gaps_between_ids() {
        let mut random = fastrand::Rng::with_seed(7);
        for gaps in [&[1][..], &[1, 2, 64], &[1 << 20]] {
            let (mut map, mut model, mut id) = (ById::new(), BTreeMap::new(), 0);
            for step in 0..4000_u64 {
                let is_filling = step % 1000 < 500;
                if random.u8(..4) < if is_filling { 3 } else { 1 } {
                    id += random.choice(gaps).unwrap();
                    map.insert(id, step);
                    model.insert(id, step);
                } else {
                    let near = random.u64(..=id);
                    let victim = model.range(near..).next().map_or(near, |(id, _)| *id);
                    assert_eq!(map.get(near), model.get(&near));
                    assert_eq!(map.get(victim), model.get(&victim));
                    assert_eq!(map.remove(victim), model.remove(&victim));
                    assert_eq!(map.remove(victim), None);
                }
                if step % 333 == 0 {
                    let expected: Vec<_> = model.extract_if(.., |_, it| *it % 5 == 0).collect();
                    assert_eq!(map.extract(|_, it| it % 5 == 0), expected);
                    map.shrink();
                    assert!(map.recent.len() <= (8 * map.len()).max(16));
                }
                assert_eq!(map.len(), model.len());
            }
        }
    }
}

//! The items, and the count that shows that each arrived once.
//!
//! A producer owns a share of the tokens, and the consumer hands them back in batches. That bounds
//! every queue alike, and no item costs an allocation or a reference count.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::{Result, bail};
use orleans_bench::latency::Latencies;

pub(super) struct Token {
    id: u32,
    producer: u16,
    is_timed: bool,
    /// Nanoseconds from the epoch to its latest push, if it is timed.
    pushed_at: AtomicU64,
}

pub(super) type Batch = Vec<Arc<Token>>;

/// Each producer's share comes in this many, so that it can push one while the other comes back.
const BATCHES: usize = 2;

/// How often each token has passed one end of the queue.
pub(super) struct Tally {
    epoch: Instant,
    first_id: u32,
    passes: Vec<u32>,
}

impl Tally {
    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    #[inline]
    fn count(&mut self, token: &Token) {
        self.passes[(token.id - self.first_id) as usize] += 1;
    }

    /// Counts a token that is about to be pushed.
    #[inline]
    pub(super) fn depart(&mut self, token: &Token) {
        self.count(token);
        if token.is_timed {
            token.pushed_at.store(self.now(), Relaxed);
        }
    }
}

/// A producer's tokens.
pub(super) struct Share {
    pub(super) batches: mpsc::Receiver<Batch>,
    pub(super) tally: Tally,
}

/// The consumer's books.
pub(super) struct Arrivals {
    tally: Tally,
    pub(super) latencies: Latencies,
    batch_len: usize,
    returns: Vec<(Batch, mpsc::Sender<Batch>)>,
}

/// Deals out at most `tokens`, of which a random one in `time_one_in` is timed.
pub(super) fn deal(tokens: usize, producers: usize, time_one_in: u32) -> (Vec<Share>, Arrivals) {
    let epoch = Instant::now();
    let batch_len = tokens / producers / BATCHES;
    let tally = |first_id, len| Tally {
        epoch,
        first_id,
        passes: vec![0; len],
    };
    let mut ids = 0..;
    let share = |producer| {
        let tally = tally(ids.start, batch_len * BATCHES);
        let token = |id| Token {
            id,
            producer: producer as u16,
            is_timed: fastrand::u32(..time_one_in) == 0,
            pushed_at: AtomicU64::new(0),
        };
        let (give_back, batches) = mpsc::channel();
        for _ in 0..BATCHES {
            let batch = ids.by_ref().take(batch_len).map(token).map(Arc::new);
            let _ = give_back.send(batch.collect());
        }
        let returning = (Vec::with_capacity(batch_len), give_back);
        (Share { batches, tally }, returning)
    };
    let (shares, returns) = (0..producers).map(share).unzip();
    let arrivals = Arrivals {
        tally: tally(0, batch_len * BATCHES * producers),
        latencies: Latencies::default(),
        batch_len,
        returns,
    };
    (shares, arrivals)
}

impl Arrivals {
    #[inline]
    pub(super) fn accept(&mut self, token: Arc<Token>) {
        self.tally.count(&token);
        if token.is_timed {
            let pushed_at = token.pushed_at.load(Relaxed);
            let latency = self.tally.now().saturating_sub(pushed_at);
            self.latencies.record_ns(latency);
        }
        let (batch, producer) = &mut self.returns[usize::from(token.producer)];
        batch.push(token);
        if batch.len() == self.batch_len {
            let _ = producer.send(std::mem::replace(batch, Vec::with_capacity(self.batch_len)));
        }
    }

    /// How many items arrived. Fails unless each token arrived as often as it departed.
    pub(super) fn reconcile(&self, shares: &[Share]) -> Result<u64> {
        let departures = shares.iter().flat_map(|share| &share.tally.passes);
        let mut items = 0;
        for (id, (&departed, &arrived)) in departures.zip(&self.tally.passes).enumerate() {
            if departed != arrived {
                bail!("item {id} was pushed {departed} times but arrived {arrived} times");
            }
            items += u64::from(arrived);
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pushes one token of the second producer, and delivers it `deliveries` times.
    fn reconcile(deliveries: usize) -> Result<u64, String> {
        let (mut shares, mut arrivals) = deal(8, 2, 1);
        let token = shares[1].batches.recv().unwrap().remove(1);
        shares[1].tally.depart(&token);
        (0..deliveries).for_each(|_| arrivals.accept(token.clone()));
        arrivals.reconcile(&shares).map_err(|e| e.to_string())
    }

    #[test]
    fn a_lost_or_repeated_item_is_an_error() {
        assert_eq!(reconcile(1), Ok(1));
        for wrong in [0, 2] {
            let message = format!("item 5 was pushed 1 times but arrived {wrong} times");
            assert_eq!(reconcile(wrong), Err(message));
        }
    }
}

//! Holds the accounts against what the payers and the auditor saw.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::{Order, Seen, Transfers};
use crate::cluster::check::{Breach, Verdict};
use crate::cluster::grains::accounts::{Heard, SUBSCRIBERS};

impl Transfers {
    pub(in crate::cluster) fn check(&self, verdict: &mut Verdict) {
        let (mut orders, mut acknowledged) = (Vec::new(), HashSet::new());
        for seen in &self.seen {
            match *seen {
                Seen::Asked(order) => orders.push(order),
                Seen::Acknowledged(id) => _ = acknowledged.insert(id),
                Seen::Failed(_) | Seen::Total(0) => {}
                Seen::Total(total) => {
                    let detail = format!("an audit found a total of {total}, not 0");
                    verdict.add(Breach::WrongTotal, detail);
                }
            }
        }
        let mut balances = vec![0; self.accounts.len()];
        for Order { id, from, to, sum } in orders {
            let times = |account: u64| self.accounts[account as usize].applied.get(&id).copied();
            let [paid, received] = [from, to].map(|account| times(account).unwrap_or(0));
            balances[from as usize] -= sum * paid.cast_signed();
            balances[to as usize] += sum * received.cast_signed();
            let breach = match (paid, received) {
                (1, 1) => continue,
                (0, 0) if !acknowledged.contains(&id) => continue,
                (0, 0) => Breach::LostWrite,
                (2.., _) | (_, 2..) => Breach::AppliedTwice,
                _ => Breach::WrongTotal,
            };
            let detail = format!("transfer {id} was paid {paid} times and received {received}");
            verdict.add(breach, detail);
        }
        for (key, (account, expected)) in self.accounts.iter().zip(balances).enumerate() {
            let balance = account.balance;
            if balance != expected {
                let detail = format!("account {key} has {balance}, but its transfers {expected}");
                verdict.add(Breach::WrongTotal, detail);
            }
        }
        self.check_mail(verdict);
    }

    fn check_mail(&self, verdict: &mut Verdict) {
        let all = || (0..).zip(self.accounts.iter().map(|it| &it.mail));
        for ((from, sender), (to, receiver)) in all().flat_map(|one| all().map(move |it| (one, it)))
        {
            let is_subscriber = to < SUBSCRIBERS && receiver.published() > 0;
            let published = if is_subscriber { sender.published() } else { 0 };
            let posted = sender.posted.get(&to).copied().unwrap_or(0);
            for (what, sent, heard) in [
                ("posts", posted, &receiver.posts),
                ("events", published, &receiver.events),
            ] {
                let Heard {
                    count,
                    out_of_order,
                } = heard.get(&from).copied().unwrap_or_default();
                let breach = match count.cmp(&sent) {
                    Ordering::Less => Breach::LostWrite,
                    Ordering::Greater => Breach::AppliedTwice,
                    Ordering::Equal if out_of_order > 0 => Breach::OutOfOrder,
                    Ordering::Equal => continue,
                };
                let detail = format!(
                    "account {to} got {count} of {sent} {what} from {from}, {out_of_order} out of order"
                );
                verdict.add(breach, detail);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Stored;
    use super::*;

    /// A transfer of 5 that each account has applied so many times.
    fn breaches(times: [u64; 2], damage: fn(&mut Transfers)) -> Vec<Breach> {
        let (id, from, to, sum) = (7, 0, 1, 5);
        let stored = |sum: i64, times: u64| Stored {
            balance: sum * times.cast_signed(),
            applied: (times > 0).then_some((id, times)).into_iter().collect(),
            ..Stored::default()
        };
        let asked = Seen::Asked(Order { id, from, to, sum });
        let mut transfers = Transfers {
            seen: vec![Seen::Total(0), asked, Seen::Acknowledged(id)],
            accounts: vec![stored(-sum, times[0]), stored(sum, times[1])],
        };
        damage(&mut transfers);
        let mut verdict = Verdict::default();
        transfers.check(&mut verdict);
        verdict.violations.iter().map(|it| it.kind).collect()
    }

    #[test]
    fn each_kind_of_damage_is_found() {
        use Breach::*;
        assert_eq!(breaches([1, 1], |_| {}), []);
        assert_eq!(breaches([0, 0], |_| {}), [LostWrite]);
        assert_eq!(breaches([2, 2], |_| {}), [AppliedTwice]);
        let unanswered = |it: &mut Transfers| it.seen.truncate(2);
        assert_eq!(breaches([0, 0], unanswered), []);
        assert_eq!(breaches([1, 0], unanswered), [WrongTotal]);
        let bad_audit = |it: &mut Transfers| it.seen.push(Seen::Total(5));
        assert_eq!(breaches([1, 1], bad_audit), [WrongTotal]);
        let bad_balance = |it: &mut Transfers| it.accounts[0].balance = 0;
        assert_eq!(breaches([1, 1], bad_balance), [WrongTotal]);
    }

    #[test]
    fn posts_and_events_that_are_lost_repeated_or_out_of_order_are_found() {
        use Breach::*;
        fn hear(it: &mut Transfers, count: u64, out_of_order: u64) {
            let heard = Heard {
                count,
                out_of_order,
            };
            it.accounts[0].mail.posted.insert(1, 2);
            it.accounts[0].mail.events.insert(0, heard);
            it.accounts[1].mail.posts.insert(0, heard);
        }
        assert_eq!(breaches([1, 1], |it| hear(it, 2, 0)), []);
        assert_eq!(breaches([1, 1], |it| hear(it, 1, 0)), [LostWrite; 2]);
        assert_eq!(breaches([1, 1], |it| hear(it, 3, 1)), [AppliedTwice; 2]);
        assert_eq!(breaches([1, 1], |it| hear(it, 2, 2)), [OutOfOrder; 2]);
    }
}

//! The workloads of accounts: what callers ask for, and what each account must hold at the end.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use orleans_bench::load::Caller;

use super::silos::Silos;
use super::sql::Sql;
use super::{Args, Contest, Sides, accounts};
use crate::database::Database;

const SILOS: usize = 3;
/// What checking and savings each begin with. Even the hot payer never runs out.
pub(super) const OPENING: i64 = 1 << 40;

#[derive(Clone, Copy, Debug)]
pub(super) enum Mix {
    Transfers,
    HotPayer,
    SmallBank { is_skewed: bool },
}

/// One transaction on an account. Its answer is the sum that it moved, which is 0 if it was refused.
#[derive(Clone, Copy, Debug)]
pub(super) enum Request {
    /// Moves nothing, and answers with checking and savings together.
    Balance,
    DepositChecking(i64),
    /// Adds to savings, or takes from them if they suffice.
    TransactSavings(i64),
    /// Takes from checking, and 1 more if checking and savings together don't suffice.
    WriteCheck(i64),
    /// Moves checking and savings to the other's checking.
    Amalgamate {
        to: u64,
    },
    /// Moves from checking to the other's, if it suffices.
    SendPayment {
        to: u64,
        sum: i64,
    },
}

impl Mix {
    fn draw(self, accounts: u64) -> (u64, Request) {
        let pick = || match self {
            Self::SmallBank { is_skewed: true } if fastrand::u8(..10) < 9 => {
                fastrand::u64(..(accounts / 100).max(2))
            }
            _ => fastrand::u64(..accounts),
        };
        let account = match self {
            Self::HotPayer => 0,
            _ => pick(),
        };
        let (mut to, sum) = (pick(), fastrand::i64(1..=100));
        while to == account {
            to = pick();
        }
        let request = match (self, fastrand::u8(..100)) {
            (Self::Transfers | Self::HotPayer, _) | (_, 75..) => Request::SendPayment { to, sum },
            (_, 60..) => Request::Amalgamate { to },
            (_, 45..) => Request::WriteCheck(sum),
            (_, 30..) => Request::TransactSavings(if fastrand::bool() { sum } else { -sum }),
            (_, 15..) => Request::DepositChecking(sum),
            _ => Request::Balance,
        };
        (account, request)
    }
}

/// One caller's way to one side's accounts.
pub(super) trait Teller: Send + 'static {
    fn ask(&mut self, account: u64, request: Request) -> impl Future<Output = Result<i64>> + Send;
}

/// What each account holds, going by the answers.
struct Books(Vec<AtomicI64>);

impl Books {
    fn open(accounts: usize) -> Arc<Self> {
        Arc::new(Self((0..accounts).map(|_| (2 * OPENING).into()).collect()))
    }

    fn enter(&self, account: u64, request: Request, moved: i64) {
        let add = |account: u64, sum| _ = self.0[account as usize].fetch_add(sum, Relaxed);
        match request {
            Request::Balance => {}
            Request::DepositChecking(_) | Request::TransactSavings(_) => add(account, moved),
            Request::WriteCheck(_) => add(account, -moved),
            Request::Amalgamate { to } | Request::SendPayment { to, .. } => {
                add(account, -moved);
                add(to, moved);
            }
        }
    }

    fn check(&self, stored: &[i64]) -> Result<()> {
        ensure!(stored.len() == self.0.len(), "accounts are missing");
        for (account, (&stored, told)) in stored.iter().zip(&self.0).enumerate() {
            let told = told.load(Relaxed);
            ensure!(stored == told, "account {account} has {stored}, not {told}");
        }
        Ok(())
    }
}

struct Customer<T> {
    teller: T,
    mix: Mix,
    books: Arc<Books>,
}

impl<T: Teller> Caller for Customer<T> {
    async fn call(&mut self) -> Result<()> {
        let (account, request) = self.mix.draw(self.books.0.len() as u64);
        let moved = self.teller.ask(account, request).await?;
        self.books.enter(account, request, moved);
        Ok(())
    }
}

/// The same accounts as grains and as rows.
pub(super) struct Banks<'a> {
    mix: Mix,
    silos: Arc<Silos>,
    grain_books: Arc<Books>,
    sql: Sql<'a>,
    sql_books: Arc<Books>,
}

impl<'a> Banks<'a> {
    pub(super) fn new(mix: Mix, database: &'a Database, name: &str, args: &Args) -> Result<Self> {
        let silos = Silos::start(SILOS, accounts::host, database, name, &args.silo)?;
        accounts::open(&silos, args.accounts)?;
        Ok(Self {
            mix,
            silos,
            grain_books: Books::open(args.accounts),
            sql: Sql::create(database, args.accounts)?,
            sql_books: Books::open(args.accounts),
        })
    }

    fn customer<T>(&self, teller: T, books: &Arc<Books>) -> Customer<T> {
        Customer {
            teller,
            mix: self.mix,
            books: books.clone(),
        }
    }
}

impl Contest for Banks<'_> {
    fn sides(&self, args: &Args) -> Result<Sides> {
        let customer = |teller| self.customer(teller, &self.sql_books);
        let (baseline, tuning) = self.sql.best_pool(args, customer)?;
        let clients = self.silos.clients().into_iter().cycle();
        let customers = clients.map(|client| self.customer(client, &self.grain_books));
        Ok(Sides {
            ours: self.silos.load(customers.take(args.concurrency)),
            baseline,
            large: None,
            pool: Some(tuning),
        })
    }

    fn check(&self) -> Result<()> {
        let stored = accounts::totals(&self.silos, self.grain_books.0.len())?;
        self.grain_books.check(&stored).context("the grains")?;
        let stored = self.sql.totals()?;
        self.sql_books.check(&stored).context("the baseline")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_books_find_a_payment_that_is_lost_or_half_made() {
        let books = Books::open(2);
        books.enter(0, Request::SendPayment { to: 1, sum: 5 }, 5);
        let passes = |changes: [i64; 2]| books.check(&changes.map(|it| 2 * OPENING + it)).is_ok();
        assert_eq!([[-5, 5], [0, 0], [-5, 0]].map(passes), [true, false, false]);
    }
}

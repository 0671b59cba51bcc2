//! A transfer, which finishes by itself once it has begun.

use std::time::Duration;

use orleans::prelude::*;
use orleans::{Reminder, Schedule};
use serde::{Deserialize, Serialize};

use crate::{AccountRef, Overdrawn};

const RESUME: &str = "resume";

/// What to move, and where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// Who pays.
    pub from: AccountRef,
    /// Who is paid.
    pub to: AccountRef,
    /// How much.
    pub amount: u64,
}

/// How far a transfer is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// No order has been stored.
    #[default]
    NotBegun,
    /// The money may be in neither account just now.
    UnderWay,
    /// The money has arrived.
    Done,
    /// The payer did not have it.
    Refused,
}

/// Moves money once. The client chooses its key, and so can ask again after any error.
#[orleans::interface(name = "transfer", key = u64)]
pub trait Transfer {
    /// Carries out `order`, or finishes doing so.
    async fn make(&mut self, order: Order) -> Result<Status>;
    /// How far it is. Asking does not move it on.
    async fn status(&self) -> Status;
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    order: Option<Order>,
    status: Status,
}

/// The grain behind [`Transfer`].
pub struct TransferGrain {
    cx: Context<Self>,
    progress: Persistent<Progress>,
}

impl Grain for TransferGrain {
    type Ref = TransferRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let progress = cx.load("progress").await?;
        Ok(Self { cx, progress })
    }

    async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
        self.finish().await
    }
}

impl Transfer for TransferGrain {
    async fn make(&mut self, order: Order) -> Result<Status> {
        match &self.progress.order {
            Some(stored) if *stored != order => {
                return Err(Error::failed("this transfer has another order"));
            }
            Some(_) => {}
            None => {
                // The reminder comes first, so that no order is ever stored without one.
                let every_second = Schedule::every(Duration::from_secs(1));
                self.cx.reminders().set(RESUME, every_second).await?;
                self.progress.order = Some(order);
                self.progress.status = Status::UnderWay;
                self.progress.write().await?;
            }
        }
        self.finish().await?;
        Ok(self.progress.status)
    }

    async fn status(&self) -> Status {
        self.progress.status
    }
}

impl TransferGrain {
    /// Takes every step from the first, since those that were taken before change nothing.
    async fn finish(&mut self) -> Result<()> {
        if let (Some(order), Status::UnderWay) = (&self.progress.order, self.progress.status) {
            let id = *self.cx.key();
            let status = match order.from.withdraw(id, order.amount).await {
                Ok(()) => {
                    order.to.deposit(id, order.amount).await?;
                    Status::Done
                }
                Err(CallError::App(Overdrawn)) => Status::Refused,
                Err(CallError::Runtime(error)) => return Err(error),
            };
            self.progress.status = status;
            self.progress.write().await?;
        }
        self.cx.reminders().cancel(RESUME).await
    }
}

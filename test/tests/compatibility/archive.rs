//! What the sample databases hold, and the grain that wrote it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use orleans::prelude::*;
use orleans::store::{IncarnationId, Member};
use orleans::{Reminder, Schedule, Uuid};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

pub const KEY: &str = "a/b é";
/// That key as it is stored.
pub const KEY_TEXT: &str = "a%2Fb é";
pub const SHARDS: u32 = 8;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub fn new_year_2020() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_577_836_800)
}

pub fn far_ahead() -> SystemTime {
    new_year_2020() + 200_000 * DAY
}

/// The one member of the cluster `other`, which shares the database.
pub fn stranger() -> Member {
    let member = Member::new(IncarnationId::from_u128(7), Duration::from_secs(10));
    let mut member = member.advertising("192.0.2.5:11111").hosting("account", 2);
    (member.draining, member.renewals) = (true, 1);
    member
}

/// A value of every shape that serde has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assorted {
    integers: (u8, i32, u64, i64, u128, i128),
    floats: (f32, f64),
    text: (char, String),
    bytes: Bytes,
    options: [Option<Option<bool>>; 3],
    unit: (),
    shapes: Vec<Shape>,
    by_number: BTreeMap<u32, Duration>,
    id: Uuid,
    pub reference: Option<ArchiveRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Dot,
    Circle(u8),
    Line(u8, u8),
    Box { side: u8 },
}

impl Assorted {
    pub fn sample(reference: ArchiveRef) -> Self {
        Self {
            integers: (7, -500, u64::MAX, i64::MIN, u128::MAX, i128::MIN),
            floats: (1.5, -0.1),
            text: ('鍵', "a\0'\\b".to_owned()),
            bytes: Bytes::from_static(b"\0\xff"),
            options: [None, Some(None), Some(Some(true))],
            unit: (),
            shapes: vec![
                Shape::Dot,
                Shape::Circle(1),
                Shape::Line(2, 3),
                Shape::Box { side: 4 },
            ],
            by_number: [(1, Duration::from_millis(1500))].into(),
            id: Uuid::from_u128(0x0123_4567_89ab_cdef_0123_4567_89ab_cdef),
            reference: Some(reference),
        }
    }
}

#[orleans::interface(name = "archive", key = String)]
pub trait Archive {
    /// Stores all that the samples hold.
    async fn fill(&mut self) -> Result<()>;
    async fn assorted(&self) -> Result<Assorted>;
    /// The version that the state `versioned` was written under, and its value.
    async fn versioned(&self) -> Result<(u32, u64)>;
    async fn has_erased_state(&self) -> Result<bool>;
    async fn upcoming(&self) -> Result<BTreeMap<String, SystemTime>>;
}

/// A service that is told of each tick. Without one, ticks fail, and so stay due.
pub type Ticks = UnboundedSender<Reminder>;

pub struct ArchiveGrain(Context<Self>);

impl Grain for ArchiveGrain {
    type Ref = ArchiveRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }

    async fn on_reminder(&mut self, reminder: Reminder) -> Result<()> {
        self.0
            .service::<Ticks>()?
            .send(reminder)
            .map_err(Error::failed)
    }
}

impl Archive for ArchiveGrain {
    async fn fill(&mut self) -> Result<()> {
        let cx = &self.0;
        let mut assorted = cx.load("assorted").await?;
        *assorted = Assorted::sample(cx.this());
        assorted.write().await?;

        let mut versioned = cx
            .load_versioned("versioned", 2, |old| old.decode())
            .await?;
        *versioned = 42_u64;
        versioned.write().await?;

        let mut erased = cx.load::<u64>("erased").await?;
        erased.write().await?;
        erased.erase().await?;

        let (start, mornings) = (new_year_2020(), Schedule::cron("30 9 * * *", "Asia/Tokyo")?);
        for (name, schedule) in [
            ("once", Schedule::at(start)),
            ("daily", Schedule::every(DAY).starting_at(start + DAY)),
            ("mornings", mornings.starting_at(start)),
            ("far", Schedule::at(far_ahead())),
        ] {
            cx.reminders().set(name, schedule).await?;
        }
        Ok(())
    }

    async fn assorted(&self) -> Result<Assorted> {
        Ok(self.0.load::<Assorted>("assorted").await?.clone())
    }

    async fn versioned(&self) -> Result<(u32, u64)> {
        let migrate = |old: orleans::OldState| Ok((old.version(), old.decode()?));
        Ok(*self.0.load_versioned("versioned", 3, migrate).await?)
    }

    async fn has_erased_state(&self) -> Result<bool> {
        Ok(self.0.load::<u64>("erased").await?.exists())
    }

    async fn upcoming(&self) -> Result<BTreeMap<String, SystemTime>> {
        let reminders = self.0.reminders().list().await?;
        Ok(reminders
            .iter()
            .map(|it| (it.name().to_owned(), it.due()))
            .collect())
    }
}

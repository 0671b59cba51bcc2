//! A grain that keeps a journal of its reminders' ticks.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use orleans::prelude::*;
use orleans::{Reminder, Schedule};
use serde::{Deserialize, Serialize};

/// A schedule as an argument.
#[derive(Serialize, Deserialize)]
pub enum When {
    At(SystemTime),
    After(Duration),
    Every(Duration),
    Cron(String, String),
}

#[orleans::interface(name = "alarm", key = String)]
pub trait Alarm {
    /// The names `fail`, `panic` and `again` make the first three ticks do that.
    async fn set(&self, name: String, when: When) -> Result<()>;
    /// Holds the grain for `delay` first.
    async fn cancel(&mut self, name: String, delay: Duration) -> Result<()>;
    async fn list(&self) -> Result<Vec<(String, SystemTime)>>;
    async fn now(&self) -> SystemTime;
    /// Ends the instance, and then sets a reminder through its context.
    async fn set_posthumously(&self);
}

#[derive(Clone, Debug)]
pub struct Tick {
    pub key: String,
    pub reminder: Reminder,
    pub at: SystemTime,
}

impl Tick {
    pub fn lateness(&self) -> Duration {
        let late = self.at.duration_since(self.reminder.due());
        late.expect("no tick is early")
    }
}

#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Vec<Tick>>>);

impl Journal {
    pub fn ticks(&self, name: &str) -> Vec<Tick> {
        let all = self.0.lock().unwrap();
        let named = all.iter().filter(|tick| tick.reminder.name() == name);
        named.cloned().collect()
    }
}

pub struct AlarmGrain(Context<Self>);

impl Grain for AlarmGrain {
    type Ref = AlarmRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }

    async fn on_reminder(&mut self, reminder: Reminder) -> Result<()> {
        let (journal, name) = (self.0.service::<Journal>()?, reminder.name().to_owned());
        let (key, at) = (self.0.key().clone(), self.0.reminders().now());
        journal.0.lock().unwrap().push(Tick { key, reminder, at });
        match &*name {
            "fail" | "panic" | "again" if journal.ticks(&name).len() > 3 => Ok(()),
            "fail" => Err(Error::failed("not yet")),
            "panic" => panic!("not yet"),
            "again" => self.set(name, When::After(Duration::from_secs(1))).await,
            "slow" => {
                tokio::time::sleep(Duration::from_secs(10)).await;
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl Alarm for AlarmGrain {
    async fn set(&self, name: String, when: When) -> Result<()> {
        let schedule = match when {
            When::At(time) => Schedule::at(time),
            When::After(delay) => Schedule::after(delay),
            When::Every(period) => Schedule::every(period),
            When::Cron(pattern, zone) => Schedule::cron(&pattern, &zone)?,
        };
        self.0.reminders().set(&name, schedule).await
    }

    async fn cancel(&mut self, name: String, delay: Duration) -> Result<()> {
        tokio::time::sleep(delay).await;
        self.0.reminders().cancel(&name).await
    }

    async fn list(&self) -> Result<Vec<(String, SystemTime)>> {
        let all = self.0.reminders().list().await?;
        Ok(all.iter().map(|r| (r.name().to_owned(), r.due())).collect())
    }

    async fn now(&self) -> SystemTime {
        self.0.reminders().now()
    }

    async fn set_posthumously(&self) {
        self.0.deactivate();
        let (reminders, second) = (self.0.reminders(), Duration::from_secs(1));
        tokio::spawn(async move {
            tokio::time::sleep(second).await;
            reminders.set("posthumous", Schedule::after(second)).await
        });
    }
}

//! `orleans state`.

use std::time::SystemTime;

use clap::Args;
use orleans_runtime::Client;
use orleans_runtime::operator::{PostStatus, StoredCollection, StoredPost, StoredValue};
use serde::Serialize;

use crate::cluster::Connection;
use crate::failure::Result;
use crate::interfaces::Grain;
use crate::terminal::{self, to_json, to_pretty_json};
use crate::value::{HasUuids, Value};

#[derive(Args)]
pub(crate) struct Options {
    #[command(flatten)]
    grain: Grain,
    /// How many entries of each map and journal to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

/// What the store has of a grain, as JSON can hold it.
#[derive(Serialize)]
pub(crate) struct State {
    values: Vec<Shown>,
    collections: Vec<Collection>,
    reminders: Vec<Reminder>,
    posts: Vec<Post>,
    has_more: bool,
}

#[derive(Serialize)]
struct Shown {
    name: String,
    version: u32,
    bytes: usize,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Value(Value),
    /// Why it can't be shown.
    Error(String),
}

#[derive(Serialize)]
struct Collection {
    name: String,
    entries: Vec<Shown>,
    has_more: bool,
}

#[derive(Serialize)]
struct Reminder {
    name: String,
    due_unix_ms: u128,
}

#[derive(Serialize)]
struct Post {
    id: u64,
    status: PostStatus,
    method: String,
    arguments: Option<Content>,
    due_unix_ms: Option<u128>,
    tries: u32,
    error: Option<String>,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let (client, key) = options.grain.reach(connection).await?;
    let state = State::read(&client, &options.grain.interface, &key, options.limit).await?;
    Ok(terminal::print([if json {
        to_json(&state)
    } else {
        to_pretty_json(&state)
    }])?)
}

impl State {
    /// With up to `limit` entries of each collection.
    pub(crate) async fn read(
        client: &Client,
        interface: &str,
        key: &str,
        limit: usize,
    ) -> orleans_core::Result<Self> {
        let stored = client.state(interface, key).await?;
        let mut collections = Vec::new();
        for mut page in stored.collections {
            let mut all = Collection {
                name: page.name.clone(),
                entries: Vec::new(),
                has_more: false,
            };
            while all.extend(&page, limit) {
                page = client.entries(interface, key, &page).await?;
            }
            collections.push(all);
        }
        let reminders = stored.reminders.into_iter().map(|it| Reminder {
            name: it.name,
            due_unix_ms: unix_ms(it.due),
        });
        Ok(Self {
            values: stored.values.iter().map(Shown::of).collect(),
            collections,
            reminders: reminders.collect(),
            posts: stored.posts.into_iter().map(Post::of).collect(),
            has_more: stored.has_more,
        })
    }
}

impl Collection {
    /// Says whether the next page is wanted.
    fn extend(&mut self, page: &StoredCollection, limit: usize) -> bool {
        let room = limit - self.entries.len();
        self.entries
            .extend(page.entries.iter().take(room).map(Shown::of));
        self.has_more = page.has_more || page.entries.len() > room;
        self.has_more && self.entries.len() < limit
    }
}

impl Shown {
    fn of(stored: &StoredValue) -> Self {
        Self {
            name: stored.name.clone(),
            version: stored.version,
            bytes: stored.size,
            content: Content::of(stored),
        }
    }
}

impl Content {
    fn of(stored: &StoredValue) -> Self {
        match stored.decode::<Value>() {
            Ok(value) => Self::Value(value.for_json(HasUuids::in_type(""))),
            Err(error) => Self::Error(error.to_string()),
        }
    }
}

impl Post {
    fn of(
        StoredPost {
            id,
            status,
            method,
            arguments,
            due,
            tries,
            error,
            ..
        }: StoredPost,
    ) -> Self {
        let (arguments, due_unix_ms) = (arguments.as_ref().map(Content::of), due.map(unix_ms));
        Self {
            id,
            status,
            method,
            arguments,
            due_unix_ms,
            tries,
            error,
        }
    }
}

fn unix_ms(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis()
}

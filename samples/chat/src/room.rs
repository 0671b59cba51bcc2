//! A room keeps its latest messages, and tells its followers of each new one.

use std::collections::VecDeque;
use std::fmt;

use orleans::prelude::*;
use orleans::{Broadcast, Notice};
use serde::{Deserialize, Serialize};

/// How many messages a room keeps.
const HISTORY: usize = 200;
const MAX_AUTHOR: usize = 40;
const MAX_TEXT: usize = 2000;

/// A chat room, by its name.
#[orleans::interface(name = "room", key = String)]
pub trait Room {
    /// Saves a message, and gives its number.
    async fn post(&mut self, author: String, text: String) -> Result<u64, CallError<Unfit>>;

    /// The kept messages whose numbers are above `after`, and then each new one.
    async fn follow(&self, after: u64) -> Updates<Notice<Message>>;
}

/// Something that was said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    /// Its place in its room, from 1.
    pub number: u64,
    /// Who said it.
    pub author: String,
    /// Plain text.
    pub text: String,
}

/// Why a message was refused.
#[derive(Debug, Serialize, Deserialize)]
pub enum Unfit {
    /// The name is blank or too long.
    Author,
    /// The text is blank or too long.
    Text,
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Author => write!(f, "A name has 1 to {MAX_AUTHOR} characters."),
            Self::Text => write!(f, "A message has 1 to {MAX_TEXT} characters."),
        }
    }
}

/// Hosts [`Room`].
pub struct RoomGrain {
    history: Persistent<VecDeque<Message>>,
    followers: Broadcast<Message>,
}

impl Grain for RoomGrain {
    type Ref = RoomRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            history: cx.load("history").await?,
            followers: Broadcast::new(64),
        })
    }
}

impl Room for RoomGrain {
    async fn post(&mut self, author: String, text: String) -> Result<u64, CallError<Unfit>> {
        if !fits(&author, MAX_AUTHOR) {
            return Err(CallError::App(Unfit::Author));
        }
        if !fits(&text, MAX_TEXT) {
            return Err(CallError::App(Unfit::Text));
        }
        let number = self.history.back().map_or(1, |last| last.number + 1);
        let message = Message {
            number,
            author,
            text,
        };
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(message.clone());
        // Nobody sees a message that a crash could still lose.
        self.history.write().await?;
        self.followers.send(message);
        Ok(number)
    }

    async fn follow(&self, after: u64) -> Updates<Notice<Message>> {
        // No `post` can run between these two lines, so nothing is missed or repeated.
        let unseen = self.history.iter().filter(|message| message.number > after);
        self.followers.subscribe_after(unseen.cloned())
    }
}

fn fits(text: &str, characters: usize) -> bool {
    !text.trim().is_empty() && text.chars().count() <= characters
}

//! The methods of `$silo` by which a client, which has no store, makes posts and mends dead letters.
//! The names of the methods and of the fields are on the wire.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use orleans_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::client_as_sender;
use super::letters::{self, Change, DeadLetter, Inboxes, Letters};
use super::stored::StoredCall;
use super::writer::Writer;
use crate::engine::{GrainEntry, Node, check_commit_size};
use crate::message::{AnyValue, Cause, Headers, Interface, Method, Peer, Reply, Value};

/// A call to it goes to any silo, and to the same one for as long as the members stay.
static INTERFACE: Interface = Interface::new::<String>("$silo", 1, "String", &METHODS);
pub(super) static METHODS: [Method; 4] = [
    About::Post.method(0),
    About::DeadLetters.method(1),
    About::ChangeLetter.method(2),
    About::DeadInboxes.method(3),
];

/// The methods of `$silo` that are about posts, in the order of `METHODS`.
#[derive(Clone, Copy)]
pub(crate) enum About {
    Post,
    DeadLetters,
    ChangeLetter,
    DeadInboxes,
}

impl About {
    /// The method, at `index` in its interface.
    pub(crate) const fn method(self, index: usize) -> Method {
        match self {
            Self::Post => Method::new::<Requests, Verdicts, Error>(index, "post", false, &[], ""),
            Self::DeadLetters => Method::new::<Letters, Vec<DeadLetter>, Error>(
                index,
                "dead_letters",
                false,
                &[],
                "",
            ),
            Self::ChangeLetter => {
                Method::new::<Change, bool, Error>(index, "change_letter", false, &[], "")
            }
            Self::DeadInboxes => {
                Method::new::<Inboxes, Vec<String>, Error>(index, "dead_inboxes", false, &[], "")
            }
        }
    }
}

/// A post that has yet to be given its time.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::transaction) struct Request {
    pub(super) interface: String,
    pub(super) key: String,
    pub(super) sender: u64,
    pub(super) delay: Duration,
    pub(super) call: StoredCall,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Requests {
    pub(super) posts: Vec<Request>,
}

/// For each post, why it is not known to be stored.
pub(super) type Verdicts = Vec<Option<Cause>>;

/// The grain that stands for this silo, or else for one that the client knows.
pub(super) fn silo_entry(node: &Arc<Node>) -> Arc<GrainEntry> {
    match &node.silo {
        Some(silo) => node.entry(silo.system.interface(), b""),
        None => node.entry(&INTERFACE, format!("any {}", node.id).as_bytes()),
    }
}

/// An older silo has no such method.
pub(super) fn explained(error: Error) -> Error {
    match error.kind() {
        ErrorKind::UnknownMethod => {
            let message = "the silo that was asked runs a build without posts";
            Error::not_run(ErrorKind::Config, message)
        }
        _ => error,
    }
}

/// Answers a call to `post`. `filter` gives what the incoming filters say to one post's headers.
pub(crate) async fn store_posts<F: Future<Output = Result<()>>>(
    node: &Arc<Node>,
    arguments: AnyValue,
    peer: Option<&Arc<Peer>>,
    filter: impl Fn(Headers) -> F,
) -> Result<Reply> {
    let Requests { posts } = arguments.open()?;
    check_commit_size(posts.len(), 0)?;
    let filtered = posts.into_iter().map(async |mut post| {
        filter(Headers::from_pairs(&post.call.headers)?).await?;
        // So that the receiver's filters see who it is from.
        post.call.set_peer(peer.map(|peer| &**peer));
        post.sender = client_as_sender(post.sender);
        Ok(post)
    });
    let filtered: Vec<Result<Request>> = join_all(filtered).await;
    // If the silo is leaving, the client sends them all to another.
    let writer = Writer::admit(node)?;
    let stored = filtered
        .into_iter()
        .map(async |post| writer.write(post?).await);
    let verdicts = join_all(stored).await.into_iter();
    Ok(Verdicts::from_iter(verdicts.map(|it| it.err().map(Cause))).into_reply())
}

/// Answers a call to one of the other methods, which `asker` has made.
pub(crate) async fn answer(
    node: &Arc<Node>,
    method: &Method,
    arguments: AnyValue,
    asker: Option<&Peer>,
) -> Result<Reply> {
    Ok(match method.name {
        "dead_letters" => letters::read(node, arguments.open()?).await?.into_reply(),
        "change_letter" => letters::change(node, arguments.open()?, asker)
            .await?
            .into_reply(),
        _ => letters::list(node, arguments.open()?).await?.into_reply(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::golden::assert_kept_by;

    #[test]
    fn the_messages_are_fixed() {
        assert_kept_by::<Requests>("posts");
        assert_kept_by::<Verdicts>("post-verdicts");
        assert_kept_by::<Letters>("dead-letters-wanted");
        assert_kept_by::<Vec<DeadLetter>>("dead-letters");
        assert_kept_by::<Change>("letter-change");
        assert_kept_by::<Inboxes>("dead-inboxes-wanted");
    }
}

//! What a silo does for peers besides calls: it sends them the shard map, relays their connections,
//! and answers their questions about deadlocks.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use orleans_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Cluster;
use super::map::{MapChanges, ShardMap, View};
use crate::engine::deadlock::wait_graph::Question;
use crate::engine::{Detector, SiloState};
use crate::message::Peer;
use crate::transport::{Address, ClusterLink, Control};

/// What the connecting end says. Its names are on the wire.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ask {
    /// Asks for `News`, now and whenever there is any. Each new `question` has the store polled
    /// soon.
    Follow {
        question: u64,
        /// Whether the follower understands [`News::changes`]. Only its first word on this counts.
        #[serde(default)]
        changes: bool,
    },
    /// Asks that the connection's bytes go to and from this member from now on.
    Relay { silo: String },
    /// Asks who waits for whom. Only a silo may.
    Waits(Question),
}

/// What a follower is told.
#[derive(Serialize, Deserialize)]
pub(super) struct News {
    /// The sender's incarnation.
    pub(super) silo: String,
    /// Left out if it has not changed.
    pub(super) map: Option<ShardMap>,
    /// In place of `map`, how it differs from the one that the follower has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) changes: Option<MapChanges>,
    /// Why the map may be old.
    pub(super) trouble: Option<String>,
    /// The last question that had come before the map was read from the store.
    pub(super) answers: Option<u64>,
}

/// The answer to [`Ask::Relay`].
#[derive(Serialize, Deserialize)]
pub(super) struct Relaying {
    pub(super) refusal: Option<String>,
}

#[async_trait]
impl ClusterLink for Cluster {
    fn identity(&self) -> Option<Box<[u8]>> {
        self.joined.get()?;
        Some(self.view.borrow().silo.as_bytes().into())
    }

    async fn serve_control(
        &self,
        silo: &SiloState,
        peer: &Peer,
        mut control: Control,
        leave: CancellationToken,
    ) -> Result<()> {
        match control.receive().await? {
            Ask::Follow { question, changes } => {
                let told = leave.run_until_cancelled(tell(self, &mut control, question, changes));
                told.await.unwrap_or(Ok(()))
            }
            Ask::Relay { silo } => relay(self, control, &silo, peer).await,
            Ask::Waits(question) if peer.is_silo() => {
                let told = answer_waits(&silo.deadlocks, &mut control, question);
                leave.run_until_cancelled(told).await.unwrap_or(Ok(()))
            }
            Ask::Waits(_) => Err(Error::denied("only a silo may ask who waits for whom")),
        }
    }
}

async fn answer_waits(
    deadlocks: &Detector,
    control: &mut Control,
    mut question: Question,
) -> Result<()> {
    loop {
        control.send(&deadlocks.answer(&question).await).await?;
        let Ask::Waits(next) = control.receive().await? else {
            return Ok(());
        };
        question = next;
    }
}

async fn tell(
    cluster: &Cluster,
    control: &mut Control,
    question: u64,
    takes_changes: bool,
) -> Result<()> {
    let mut views = cluster.view.subscribe();
    let _ = views.wait_for(|view| view.has_joined).await;
    let mut open_question = Some((question, Instant::now()));
    let mut told = None::<View>;
    loop {
        let view = views.borrow_and_update().clone();
        let answered = open_question.take_if(|(_, asked)| view.as_of >= Some(*asked));
        let has_new_map = !(told.as_ref()).is_some_and(|told| Arc::ptr_eq(&told.map, &view.map));
        let has_other_news =
            |told: &View| (&told.trouble, &told.silo) != (&view.trouble, &view.silo);
        if has_new_map || answered.is_some() || told.as_ref().is_some_and(has_other_news) {
            let known = told.as_ref().filter(|_| has_new_map && takes_changes);
            let changes = known.and_then(|told| view.map.changes_since(&told.map));
            let news = News {
                silo: view.silo.clone(),
                map: (has_new_map && changes.is_none()).then(|| ShardMap::clone(&view.map)),
                changes,
                trouble: view.trouble.clone(),
                answers: answered.map(|(question, _)| question),
            };
            control.send(&news).await?;
        }
        told = Some(view);
        tokio::select! {
            biased;
            _ = views.changed() => {}
            ask = control.receive() => if let Ask::Follow { question, .. } = ask? {
                open_question = Some((question, Instant::now()));
                cluster.poll_soon();
            }
        }
    }
}

/// Only a member's port is ever dialled, and the two ends shake hands, TLS and all, with each other.
async fn relay(cluster: &Cluster, mut control: Control, silo: &str, asker: &Peer) -> Result<()> {
    let view = cluster.view.borrow().clone();
    let address = match view.map.silos.iter().find(|member| member.id == silo) {
        Some(_) if silo == view.silo => cluster.own_address.map(|own| own.to_string()),
        member => member.and_then(|member| member.address.clone()),
    };
    let patience: Duration = cluster.config.limits.connect_timeout;

    let is_stranger = asker.certificate.is_none() && !asker.is_operator();
    let far_end = match address {
        Some(address) => Address::from(address).dial(is_stranger, patience).await,
        None => Err(Error::not_run(
            ErrorKind::Unavailable,
            "no such member listens",
        )),
    };
    let refusal = far_end.as_ref().err().map(Error::to_string);
    control.send(&Relaying { refusal }).await?;
    if let Ok(far_end) = far_end {
        control.splice(far_end).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::deadlock::wait_graph::Answer;
    use crate::golden::assert_kept_by;

    #[test]
    fn the_messages_are_fixed() {
        for name in ["follow", "follow-changes", "relay", "waits"] {
            assert_kept_by::<Ask>(name);
        }
        assert_kept_by::<News>("news");
        assert_kept_by::<News>("news-of-no-change");
        assert_kept_by::<News>("news-of-changes");
        assert_kept_by::<Relaying>("relaying");
        assert_kept_by::<Answer>("testimony");
    }
}

//! Questions to one silo or to each, from a client or from another silo.

use std::sync::Arc;

use futures::future::join_all;
use orleans_core::key::stable_hash;
use orleans_core::{Error, Result};

use super::backlog::BacklogQuery;
use super::turns::RunningTurn;
use super::{Activity, Backlog, InterfaceInfo, METHODS, Member, NoArguments, Question, Status};
use crate::call::future::Call;
use crate::client::Client;
use crate::engine::GrainEntry;
use crate::message::{AnyValue, Interface, Reply, Value};

/// Not the silo's own description of `$silo`, so that calls to it are routed.
static ROUTED: Interface = Interface::new::<String>("$silo", 1, "String", &METHODS);

/// One silo, to ask.
#[derive(Clone)]
pub struct SiloRef(Arc<GrainEntry>);

impl SiloRef {
    /// The client's own silo, or else any.
    pub fn any(client: &Client) -> Self {
        Self(match &client.node.silo {
            Some(silo) => client.node.entry(silo.system.interface(), b""),
            None => client
                .node
                .entry(&ROUTED, format!("any {}", client.node.id).as_bytes()),
        })
    }

    /// Every live silo, as any of them knows them.
    pub async fn all(client: &Client) -> Result<Vec<(Member, Self)>> {
        let any = Self::any(client);
        let Status {
            id,
            mut members,
            shards,
            ..
        } = any.status().await?;
        let own = id.unwrap_or_default();
        if members.iter().all(|member| member.id != own) {
            members.push(Member {
                id: own.clone(),
                address: None,
                shards,
            });
        }
        let is_alone = members.len() == 1;
        let silos = members.into_iter().map(|member| {
            let tag = stable_hash(member.id.as_bytes()).to_string();
            let silo = match is_alone || (member.id == own && client.node.silo.is_some()) {
                true => any.clone(),
                false => Self(client.node.entry(&ROUTED, tag.as_bytes())),
            };
            (member, silo)
        });
        Ok(silos.collect())
    }

    pub(crate) fn ask<A: Send + 'static, T: Value>(
        &self,
        question: Question,
        arguments: A,
    ) -> Call<T> {
        let (target, arguments) = (Ok(self.0.clone()), AnyValue::new(arguments));
        Call::new(
            target,
            &METHODS[question as usize],
            arguments,
            Reply::into_result::<T, Error>,
        )
    }

    /// How it stands in its cluster.
    pub fn status(&self) -> Call<Status> {
        self.ask(Question::Status, NoArguments {})
    }

    /// What it hosts.
    pub fn interfaces(&self) -> Call<Vec<InterfaceInfo>> {
        self.ask(Question::Interfaces, NoArguments {})
    }

    /// What it has done. See [`activity`](super::activity).
    pub fn activity(&self) -> Call<Activity> {
        self.ask(Question::Activity, NoArguments {})
    }

    /// Its running turns, oldest first.
    pub fn turns(&self) -> Call<Vec<RunningTurn>> {
        self.ask(Question::Turns, NoArguments {})
    }

    /// The work that waits in the store.
    pub fn backlog(&self, with_next_reminders: bool) -> Call<Backlog> {
        self.ask(
            Question::Backlog,
            BacklogQuery {
                with_next_reminders,
            },
        )
    }
}

/// The newest version of each interface of the cluster, and the error of any silo that didn't say.
pub async fn cluster_interfaces(
    client: &Client,
    patience: std::time::Duration,
) -> Result<(Vec<InterfaceInfo>, Option<Error>)> {
    let silos = SiloRef::all(client).await?;
    let (mut all, mut failure) = (Vec::new(), None);
    for answer in join_all(
        silos
            .iter()
            .map(|(_, silo)| silo.interfaces().timeout(patience)),
    )
    .await
    {
        match answer {
            Ok(hosted) => all.extend(hosted),
            Err(error) => failure = Some(error),
        }
    }
    InterfaceInfo::keep_newest(&mut all);
    Ok((all, failure))
}

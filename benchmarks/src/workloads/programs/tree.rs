//! A call spreads through a tree, in which every node awaits all its children at once.

use std::collections::HashMap;
use std::ops::Range;

use futures::future::join_all;
use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Address, Library};
use crate::workloads::latch::Latch;

const WIDTH: u64 = 10;
const NODES: u64 = 11_111;

#[derive(Clone, Copy)]
pub struct Tree;

impl Program for Tree {
    fn messages(self) -> u64 {
        NODES
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<BranchGrain>()
    }

    async fn grains(self, client: Client, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok(vec![client.grain::<BranchRef>(0_u64)])
    }

    async fn actors<L: Library>(self, library: L, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        // Children have higher numbers, so they are started first.
        let mut started = HashMap::new();
        for node in (0..NODES).rev() {
            let children = children_of(node).filter_map(|child| started.remove(&child));
            let actor = BranchActor::<L> {
                children: children.collect(),
            };
            started.insert(
                node,
                Address::spawn(&library, subtree_of(node), actor).await?,
            );
        }
        Ok(started.into_values().collect())
    }
}

/// Nodes are numbered level by level, from the root.
fn children_of(node: u64) -> Range<u64> {
    let first = node * WIDTH + 1;
    first..NODES.min(first + WIDTH)
}

/// The child of the root that `node` is under.
fn subtree_of(mut node: u64) -> usize {
    while node > WIDTH {
        node = (node - 1) / WIDTH;
    }
    node as usize
}

fn check(visited: u64) -> anyhow::Result<()> {
    anyhow::ensure!(visited == NODES, "{visited} of {NODES} nodes were visited");
    Ok(())
}

#[orleans::interface(name = "branch", key = u64)]
trait Branch {
    /// Visits the whole subtree, and counts its nodes.
    async fn visit(&mut self) -> Result<u64>;
}

struct BranchGrain {
    children: Vec<BranchRef>,
}

impl Grain for BranchGrain {
    type Ref = BranchRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let children = children_of(*cx.key()).map(|child| cx.grain(child));
        Ok(Self {
            children: children.collect(),
        })
    }
}

impl Branch for BranchGrain {
    async fn visit(&mut self) -> Result<u64> {
        if self.children.is_empty() {
            return Ok(1);
        }
        let counts = join_all(self.children.iter().map(BranchRef::visit)).await;
        Ok(1 + counts.into_iter().sum::<Result<u64>>()?)
    }
}

impl Caller for BranchRef {
    async fn call(&mut self) -> anyhow::Result<()> {
        check(self.visit().await?)
    }
}

struct BranchActor<L: Library> {
    children: Vec<Address<L, Self>>,
}

impl<L: Library> Actor for BranchActor<L> {
    type Message = ();
    type Reply = anyhow::Result<u64>;

    fn waits(&self) -> bool {
        !self.children.is_empty()
    }

    async fn handle(&mut self, (): ()) -> anyhow::Result<u64> {
        if self.children.is_empty() {
            return Ok(1);
        }
        let counts = join_all(self.children.iter().map(|child| child.ask(()))).await;
        Ok(1 + counts
            .into_iter()
            .map(Result::flatten)
            .sum::<anyhow::Result<u64>>()?)
    }
}

impl<L: Library> Caller for Address<L, BranchActor<L>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        check(self.ask(()).await??)
    }
}

//! The list of workloads, and how each is started on a silo or on an actor library.

use std::fmt;

use anyhow::{Context, Result};
use clap::ValueEnum;
use orleans::Silo;
use orleans_bench::flag;
use orleans_bench::load::{self, Caller, Host, Load, Pace};
use orleans_bench::silo::{Setup, SiloFlags};
use serde::{Deserialize, Serialize};

use super::actor::Library;
use super::programs::{
    Program, big, bursts, chain, chameneos, counting, creation, fresh_reference, philosophers,
    ping_pong, repeated_calls, ring, throughput, tree,
};
use super::tokio_tasks::TokioTasks;

/// A set of workloads that has its own geometric mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// The patterns of calls that applications are made of
    Shapes,
    /// The message-passing programs of the Savina suite
    Savina,
}

/// A program that is written both with grains and with plain actors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// 100 callers, a grain each
    Own,
    /// One caller
    OneCaller,
    /// 100 callers, one grain
    Hot,
    /// 100 chains of four grains
    Chain,
    /// 100 callers, a grain each, whose turn yields once
    Yield,
    /// One token round a ring of 100, one-way
    Ring,
    /// A 10-way tree of 11,111 calls
    Tree,
    /// 8 senders, bursts of 1,000 one-way messages
    Bursts,
    /// 100 callers, a new reference to one of 100,000 grains for each call
    FreshReference,
    /// Savina: two actors return one message to each other
    PingPong,
    /// Savina: one actor floods a counter
    Counting,
    /// Savina: messages are dealt to 60 workers
    ForkJoinThroughput,
    /// Savina: actors are created for one message each
    ForkJoinCreation,
    /// Savina: one token round a ring of 1,000
    ThreadRing,
    /// Savina: 100 creatures meet in pairs at one mall
    Chameneos,
    /// Savina: 120 actors ping each other at random
    Big,
    /// Savina: 20 philosophers ask one arbitrator for their forks
    Philosophers,
}

/// Evaluates `$body` with `$program` bound to the workload's program, whose types all differ.
macro_rules! with_program {
    ($workload:expr, $program:ident => $body:expr) => {
        with_program!($workload, $program => $body;
            Own: repeated_calls::OWN,
            OneCaller: repeated_calls::ONE_CALLER,
            Hot: repeated_calls::HOT,
            Chain: chain::Chains,
            Yield: repeated_calls::YIELD,
            Ring: ring::Ring { size: 100 },
            Tree: tree::Tree,
            Bursts: bursts::Bursts,
            FreshReference: fresh_reference::FreshReference,
            PingPong: ping_pong::PingPong,
            Counting: counting::Counting,
            ForkJoinThroughput: throughput::Throughput,
            ForkJoinCreation: creation::Creation,
            ThreadRing: ring::Ring { size: 1000 },
            Chameneos: chameneos::Chameneos,
            Big: big::Big,
            Philosophers: philosophers::Philosophers,
        )
    };
    ($workload:expr, $program:ident => $body:expr; $($variant:ident: $value:expr,)*) => {
        match $workload {
            $(Workload::$variant => {
                let $program = $value;
                $body
            })*
        }
    };
}

impl Workload {
    /// The suite that it belongs to.
    pub fn suite(self) -> Suite {
        match self {
            Self::Own
            | Self::OneCaller
            | Self::Hot
            | Self::Chain
            | Self::Yield
            | Self::Ring
            | Self::Tree
            | Self::Bursts
            | Self::FreshReference => Suite::Shapes,
            Self::PingPong
            | Self::Counting
            | Self::ForkJoinThroughput
            | Self::ForkJoinCreation
            | Self::ThreadRing
            | Self::Chameneos
            | Self::Big
            | Self::Philosophers => Suite::Savina,
        }
    }

    /// The messages of one iteration by one caller. A call and its reply count as one.
    pub fn messages(self) -> u64 {
        with_program!(self, program => program.messages())
    }

    /// Starts the workload's grains in a new silo.
    pub fn on_silo(self, flags: &SiloFlags, setup: Setup) -> Result<Load> {
        with_program!(self, program => start_grains(program, flags, setup))
    }

    /// Starts it as hand-written tokio actors.
    pub fn on_tokio(self, workers: usize) -> Result<Load> {
        self.on_library(TokioTasks, load::runtime(workers)?)
    }

    /// Starts it as actors of `library`, which runs them on `host`.
    pub fn on_library(self, library: impl Library, host: impl Host + 'static) -> Result<Load> {
        with_program!(self, program => start_callers(host, program.actors(library, program.latch())))
    }
}

fn start_grains<P: Program>(program: P, flags: &SiloFlags, setup: Setup) -> Result<Load> {
    let latch = program.latch();
    let host = flags.start_as(setup, P::register(Silo::builder().service(latch.clone())))?;
    let client = host.silo.client();
    start_callers(host, program.grains(client, latch))
}

/// Runs a program's set-up on `host`, where its callers will run too.
fn start_callers<C: Caller>(
    host: impl Host + 'static,
    set_up: impl Future<Output = Result<Vec<C>>> + Send + 'static,
) -> Result<Load> {
    let (done, callers) = std::sync::mpsc::channel();
    host.spawn(0, Box::pin(async move { drop(done.send(set_up.await)) }));
    let callers = callers.recv().context("the set-up panicked")??;
    Ok(Load::new(host, callers, Pace::Closed).without_failures())
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&flag::name(self))
    }
}

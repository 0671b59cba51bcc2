//! Describing and starting a silo.

mod many_interfaces;
mod preset;
mod test_hooks;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::queue::Contentions;
use orleans_core::store::Store;
use orleans_core::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

pub use self::many_interfaces::{host_as, is_placed};
pub use self::preset::Preset;
use super::Silo;
use super::shutdown::{self, StopOnDrop};
use crate::admin::AdminPort;
use crate::call::reference::GrainRef;
use crate::cluster::{Cluster, Source};
use crate::config::{GrainOptions, SiloConfig};
use crate::engine::filter::Check;
use crate::engine::trace::Tracer;
use crate::engine::{
    CheckedCall, Filter, Filters, GrainType, InstalledFilter, Node, SiloState, collect_idle,
    detect_deadlocks, report_blocked_turns, shed_under_pressure, watch_slow_turns,
};
use crate::grain::{Grain, Services, grain_type};
use crate::inspect::Inspection;
use crate::message::Interface;
use crate::reminders::ReminderService;
use crate::state::States;
use crate::support::{Clock, TypeMap, check_range, woken_between_turns};
use crate::transaction::topics::{Hosted, Settings, Topic, TopicGrain};
use crate::transaction::{self, Transactions, posts};
use crate::transport::{Address, ClusterLink, Endpoint, Listener, Role, Serving, Tls};

/// What a silo will host, and how.
#[derive(Default)]
#[must_use]
pub struct SiloBuilder {
    grains: Vec<fn(u16, &Contentions) -> GrainType>,
    /// By place in `grains`, for those that are hosted under another name.
    aliases: HashMap<usize, &'static Interface>,
    /// By interface, in place of the grain's own.
    options: HashMap<&'static str, GrainOptions>,
    services: TypeMap,
    /// By interface.
    needs: Vec<(&'static str, Services)>,
    topics: Hosted,
    filters: Vec<InstalledFilter>,
    checks: Vec<Check>,
    config: SiloConfig,
    listen: Option<Address>,
    admin: Option<Address>,
    tls: Option<Tls>,
    insecure: bool,
    store: Option<Source>,
}

impl SiloBuilder {
    /// Hosts grains of the type `G`. Each interface may have one such type.
    pub fn grain<G: Grain>(mut self) -> Self {
        self.grains.push(grain_type::<G>);
        self.needs.push((G::Ref::INTERFACE, G::services()));
        self
    }

    /// Hosts `topic`, with its settings. Every silo that hosts one should give it the same.
    pub fn topic<T: Serialize + DeserializeOwned>(mut self, topic: Topic<T>) -> Self {
        let interface = topic.settings.interface();
        if self
            .topics
            .0
            .insert(interface.name, topic.hosted())
            .is_some()
        {
            return self;
        }
        self.aliases.insert(self.grains.len(), interface);
        self.grain::<TopicGrain>()
    }

    /// Shares `service` with every grain, through [`Context::service`](crate::Context::service).
    /// It replaces any earlier one of its type.
    pub fn service<T: Send + Sync + 'static>(mut self, service: T) -> Self {
        self.services.insert(Arc::new(service));
        self
    }

    /// Keeps state and reminders in the store at `url`: `memory:`, `sqlite://PATH` or
    /// `postgres://...`. Silos that share a store form a cluster.
    pub fn store(mut self, url: impl Into<String>) -> Self {
        self.store = Some(Source::Url(url.into()));
        self
    }

    /// As [`store`](Self::store), with a store that is open already, such as one of your own.
    ///
    /// It was opened for some cluster, so [`SiloConfig::cluster`] has no effect on it.
    pub fn custom_store(mut self, store: Arc<dyn Store>) -> Self {
        self.store = Some(Source::given(store));
        self
    }

    /// As [`store`](Self::store), with a SQLite file that is not created until a grain first uses
    /// state or reminders. Until then the silo serves alone.
    pub fn store_when_needed(mut self, path: impl Into<PathBuf>) -> Self {
        self.store = Some(Source::WhenNeeded(path.into()));
        self
    }

    /// Runs `filter` around the calls that this silo serves and makes, inside any earlier filters.
    pub fn filter(mut self, filter: impl Filter) -> Self {
        self.filters.push(InstalledFilter::new(filter));
        self
    }

    /// Has `check` admit or refuse each call to an interface that this silo hosts, before the grain is
    /// activated and before any incoming filter. Checks run in the order in which they were added.
    ///
    /// ```
    #[doc = include_str!("../example_counter.txt")]
    /// # use orleans::Caller;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let silo = Silo::builder().grain::<CounterGrain>().check(|call| match call.caller() {
    ///     Caller::Grain(_) => Ok(()),
    ///     _ if call.header("user") == Some(call.key()) => Ok(()),
    ///     _ => Err(Error::denied("a counter is for its own user")),
    /// });
    /// let silo = silo.start().await?;
    /// let counter = silo.client().grain::<CounterRef>("ada");
    /// assert_eq!(counter.add(1).await.unwrap_err().kind(), ErrorKind::Denied);
    /// assert_eq!(silo.stats().activations(), 0);
    /// assert_eq!(counter.add(1).header("user", "ada").await?, 1);
    /// # silo.shutdown().await }
    /// ```
    ///
    /// The caller gets its error, or its panic, as `NotRun`, and so does the sender of a one-way call. It
    /// runs on the caller's thread or in a connection's task, so it must not block. It may see one call
    /// several times, as that finds its silo, and it sees a post as that is delivered. Like an incoming
    /// filter, it also sees topics and the questions to `$silo`.
    pub fn check(
        mut self,
        check: impl Fn(&CheckedCall<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.checks.push(Box::new(check));
        self
    }

    /// Accepts clients on `address`. With the port 0, [`Silo::local_addr`] tells which was chosen.
    ///
    /// An address beyond loopback needs [`tls`](Self::tls) or [`insecure`](Self::insecure).
    pub fn listen(mut self, address: impl Into<Address>) -> Self {
        self.listen = Some(address.into());
        self
    }

    /// Serves `/healthz`, `/readyz` and Prometheus's `/metrics` on `address`, from before the silo
    /// joins its cluster until it has drained. It turns on [`SiloConfig::method_stats`].
    ///
    /// The port speaks plain HTTP to anyone. It changes nothing, and shows no key and no state.
    pub fn admin(mut self, address: impl Into<Address>) -> Self {
        self.admin = Some(address.into());
        self
    }

    /// Requires mutual TLS on every connection.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Allows listening beyond loopback without TLS. Anyone who can reach the port can then call
    /// any grain.
    pub fn insecure(mut self, insecure: bool) -> Self {
        self.insecure = insecure;
        self
    }

    /// Replaces the default settings.
    pub fn config(mut self, config: SiloConfig) -> Self {
        self.config = config;
        self
    }

    /// For `orleans-bench`: puts the silo in `cluster`, and on `store` unless it has one.
    #[doc(hidden)]
    pub fn __isolate(mut self, cluster: String, store: String) -> Self {
        self.config = self.config.cluster(cluster);
        self.store.get_or_insert(Source::Url(store));
        self
    }

    /// Starts the silo on the current tokio runtime, which must have its timers enabled.
    ///
    /// It fails as `Config`, naming the setting, if one is wrong.
    pub async fn start(self) -> Result<Silo> {
        self.assemble_boxed().await
    }

    /// An `async fn` is compiled wherever it is awaited, with all that it awaits and spawns. Without
    /// this box, every crate that starts a silo would compile most of one.
    #[inline(never)]
    fn assemble_boxed(self) -> BoxFuture<'static, Result<Silo>> {
        self.assemble().boxed()
    }

    async fn assemble(mut self) -> Result<Silo> {
        self.config.check()?;
        self.topics.0.values().try_for_each(Settings::check)?;
        self.services.insert(Arc::new(self.topics.clone()));
        for (interface, needs) in &self.needs {
            needs.check(interface, &self.services)?;
        }
        self.config.method_stats |= self.admin.is_some();
        let contentions = Contentions::default();
        let types = self.grain_types(&contentions)?;
        let admin = self.open_admin_port().await?;
        let endpoint = Endpoint {
            role: Role::Silo,
            identity: Box::default(),
            features: 0,
            tls: self.tls,
            limits: self.config.limits,
            is_local: false,
        };
        let listener = match &self.listen {
            Some(address) => Some(Listener::bind(address, endpoint.clone(), self.insecure).await?),
            None => None,
        };
        let tracer = Tracer::new(self.config.trace_ratio);
        let (call_timeout, clock) = (self.config.call_timeout, Clock::start());
        let local_addr = listener.as_ref().map(Listener::local_addr);
        let cluster = |source| {
            Cluster::new(
                source,
                &self.config,
                &types,
                local_addr,
                clock,
                &contentions,
            )
        };
        let cluster = self.store.map(cluster).transpose()?;
        let inspection = Arc::new(Inspection::new(&contentions));
        let mut silo = SiloState::new(
            self.config,
            types,
            self.services,
            inspection.clone(),
            clock,
            &contentions,
        )?;
        silo.extensions.insert(inspection);
        silo.extensions.insert(States::new(&contentions));
        silo.extensions
            .insert(ReminderService::new(&silo.types, &contentions));
        silo.extensions.insert(Transactions::new(&contentions));
        if let Some(cluster) = &cluster {
            silo.shards = Some(cluster.access.clone());
            silo.extensions.insert(cluster.clone());
        }
        let filters = Filters::new(self.filters, self.checks);
        let node = Node::new(Some(silo), filters, tracer, call_timeout, contentions);
        report_blocked_turns(&node);
        let stop_serving = CancellationToken::new();
        let guard = StopOnDrop(node.clone());
        if let Some(cluster) = &cluster {
            cluster.start(&node, endpoint).await?;
        }
        transaction::prepare(&node).await?;
        let close_port = CancellationToken::new();
        let cluster = cluster.map(|cluster| cluster as Arc<dyn ClusterLink>);
        let port =
            listener.map(|listener| listener.start(node.clone(), cluster, close_port.clone()));
        // Only now, since a cluster that has yet to open its store says that it is ready.
        if let Some(admin) = &admin {
            admin.watch(&node);
        }
        Ok(Silo {
            node,
            local_addr,
            admin_addr: admin.as_ref().map(AdminPort::local_addr),
            task: tokio::spawn(
                serve(guard, port, stop_serving.clone(), close_port).map(|()| drop(admin)),
            ),
            keep_serving: stop_serving.drop_guard(),
        })
    }

    async fn open_admin_port(&mut self) -> Result<Option<AdminPort>> {
        let Some(address) = &self.admin else {
            return Ok(None);
        };
        let admin = AdminPort::open(address).await?;
        let times = admin.store_times();
        let timed =
            |source| Source::Wrapped(Box::new(source), Box::new(move |store| times.around(store)));
        self.store = self.store.take().map(timed);
        Ok(Some(admin))
    }

    fn grain_types(&self, contentions: &Contentions) -> Result<Box<[GrainType]>> {
        check_range("the number of grain types", self.grains.len(), 0..=65_535)?;
        let mut names = HashSet::default();
        let types = self.grains.iter().zip(0..).map(|(make, index)| {
            let mut grain_type = make(index, contentions);
            if let Some(alias) = self.aliases.get(&usize::from(index)) {
                grain_type.interface = alias;
            }
            if self.config.method_stats {
                grain_type.counters.set_enabled(true);
            }
            let name = grain_type.interface.name;
            if let Some(options) = self.options.get(name) {
                grain_type.options = options.clone();
            }
            if !names.insert(name) {
                let message = format_args!("two types of grain host the interface `{name}`");
                return Err(Error::not_run(ErrorKind::Config, message));
            }
            let checked = grain_type.options.check();
            checked.map_err(|error| error.context(format_args!("the options of `{name}`")))?;
            Ok(grain_type)
        });
        types.collect()
    }
}

/// The silo's own task: its housekeeping, and then its shutdown.
async fn serve(
    guard: StopOnDrop,
    port: Option<Serving>,
    stop_serving: CancellationToken,
    close_port: CancellationToken,
) {
    let Some(silo) = &guard.0.silo else { return };
    // Tasks of their own, which end with this one, so that they don't hold up the housekeeping.
    let mut durable = tokio::task::JoinSet::new();
    if silo.shards.is_some() {
        durable.spawn(woken_between_turns(crate::state::serve_loads(
            guard.0.clone(),
        )));
        durable.spawn(woken_between_turns(crate::state::serve_writes(
            guard.0.clone(),
        )));
        durable.spawn(woken_between_turns(crate::reminders::serve(
            guard.0.clone(),
        )));
        durable.spawn(woken_between_turns(transaction::serve(guard.0.clone())));
        durable.spawn(woken_between_turns(transaction::serve_commits(
            guard.0.clone(),
        )));
        durable.spawn(woken_between_turns(posts::serve(guard.0.clone())));
        durable.spawn(woken_between_turns(crate::state::sweep_erased(
            guard.0.clone(),
        )));
    }
    let _shedder = shed_under_pressure(&guard.0);
    let collectors = futures::future::join_all(silo.types.iter().map(|of| collect_idle(silo, of)));
    let housekeeping = futures::future::join3(
        collectors,
        detect_deadlocks(&silo.deadlocks),
        watch_slow_turns(silo),
    );
    let life = async {
        stop_serving.cancelled().await;
        shutdown::in_good_order(silo, close_port).await;
        posts::finish(&guard.0).await;
    };
    tokio::select! {
        biased;
        _ = housekeeping => {}
        () = life => {}
    }
    // This answers every call that is left, so the connections have only to send the replies.
    drop(guard);
    if let Some(port) = port {
        port.finish().await;
    }
}

impl fmt::Debug for SiloBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SiloBuilder")
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}

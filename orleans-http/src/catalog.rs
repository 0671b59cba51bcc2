//! What the cluster hosts and the gateway exposes, as the silos last described it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use foldhash::HashMap;
use orleans_core::{Error, ErrorKind, Result};
use orleans_runtime::__private::inspect::json::JsonMethod;
use orleans_runtime::__private::inspect::shape::Shape;
use orleans_runtime::__private::inspect::{InterfaceInfo, KeyForm, MethodInfo, cluster_interfaces};
use orleans_runtime::Client;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// What the names of topics' interfaces begin with.
const TOPIC: &str = "$topic.";

/// A request for something unknown has the silos asked again, but not more often than this.
const LEAST_AGE: Duration = Duration::from_secs(1);
/// Past this they are asked again anyway, in the background.
const MOST_AGE: Duration = Duration::from_secs(30);
/// How long each silo has to answer.
const PATIENCE: Duration = Duration::from_secs(3);

/// The names that are served. With none of either kind, all are.
#[derive(Default)]
pub(crate) struct Exposed {
    pub(crate) interfaces: BTreeSet<String>,
    pub(crate) topics: BTreeSet<String>,
}

impl Exposed {
    fn is_all(&self) -> bool {
        self.interfaces.is_empty() && self.topics.is_empty()
    }

    /// The name under which `method` is served, if it is.
    pub(crate) fn name_for<'a>(
        &self,
        of: &'a InterfaceInfo,
        method: &'a MethodInfo,
    ) -> Option<&'a str> {
        let name = method.extension.as_deref().unwrap_or(&of.name);
        (!of.name.starts_with('$') && (self.is_all() || self.interfaces.contains(name)))
            .then_some(name)
    }

    /// The name of the topic that `of` is for, if that is served.
    pub(crate) fn topic_for<'a>(&self, of: &'a InterfaceInfo) -> Option<&'a str> {
        (of.name.strip_prefix(TOPIC)).filter(|name| self.is_all() || self.topics.contains(*name))
    }
}

/// One method that is served.
pub(crate) struct Operation {
    /// An error if it can't be called in JSON.
    pub(crate) method: Result<JsonMethod>,
    pub(crate) key_form: KeyForm,
    /// The names that its arguments may have, unless it takes any.
    pub(crate) arguments: Option<Vec<String>>,
}

pub(crate) struct Listing {
    asked: Instant,
    pub(crate) interfaces: Vec<InterfaceInfo>,
    operations: HashMap<String, BTreeMap<String, Operation>>,
    /// Why some silo's interfaces may be missing.
    doubt: Option<Error>,
    pub(crate) document: OnceLock<Bytes>,
}

impl Listing {
    pub(crate) fn operation(&self, interface: &str, method: &str) -> Result<&Operation> {
        let Some(methods) = self.operations.get(interface) else {
            let known = BTreeSet::from_iter(self.operations.keys().map(String::as_str));
            return Err(self.unknown(ErrorKind::UnknownInterface, "interface", interface, known));
        };
        let known = || methods.keys().map(String::as_str);
        (methods.get(method))
            .ok_or_else(|| self.unknown(ErrorKind::UnknownMethod, "method", method, known()))
    }

    pub(crate) fn check_topic(&self, exposed: &Exposed, name: &str) -> Result<()> {
        let known = self
            .interfaces
            .iter()
            .filter_map(|it| exposed.topic_for(it));
        match known.clone().any(|it| it == name) {
            true => Ok(()),
            false => Err(self.unknown(ErrorKind::UnknownInterface, "topic", name, known)),
        }
    }

    fn unknown<'a>(
        &self,
        kind: ErrorKind,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        let known = Vec::from_iter(known).join(", ");
        match &self.doubt {
            None => Error::not_run(
                kind,
                format_args!("there is no {what} `{name}`; there are: {known}"),
            ),
            Some(cause) => {
                let why =
                    format_args!("no {what} `{name}` is known, but a silo did not answer: {cause}");
                Error::not_run(ErrorKind::Unavailable, why)
            }
        }
    }
}

pub(crate) struct Catalog {
    pub(crate) client: Client,
    pub(crate) exposed: Exposed,
    listing: ArcSwapOption<Listing>,
    /// Held while the silos are asked. It has the time and the error of a try that failed.
    asking: Arc<Mutex<Option<(Instant, Error)>>>,
}

impl Catalog {
    pub(crate) fn new(client: Client, exposed: Exposed) -> Arc<Self> {
        Arc::new(Self {
            client,
            exposed,
            listing: ArcSwapOption::empty(),
            asking: Arc::default(),
        })
    }

    /// A listing in which `find` finds what it seeks. It may be a new one.
    pub(crate) async fn find<T>(
        self: &Arc<Self>,
        find: impl Fn(&Listing) -> Result<T>,
    ) -> Result<T> {
        if let Some(listing) = &*self.listing.load()
            && let Ok(found) = find(listing)
        {
            if listing.asked.elapsed() > MOST_AGE
                && let Ok(mut failure) = self.asking.clone().try_lock_owned()
            {
                let this = self.clone();
                tokio::spawn(async move { this.renew(&mut failure).await });
            }
            return Ok(found);
        }
        match (self.fresh().await, self.listing.load_full()) {
            (Ok(listing), _) => find(&listing),
            // An argument that was unknown a moment ago is more likely misspelt than new.
            (Err(failure), Some(old)) => find(&old).map_err(|it| {
                if it.kind() == ErrorKind::Codec {
                    it
                } else {
                    failure
                }
            }),
            (Err(failure), None) => Err(failure),
        }
    }

    pub(crate) async fn fresh(&self) -> Result<Arc<Listing>> {
        self.renew(&mut *self.asking.lock().await).await
    }

    async fn renew(&self, failure: &mut Option<(Instant, Error)>) -> Result<Arc<Listing>> {
        let earlier = self.listing.load_full();
        if let Some(listing) = earlier.as_ref().filter(|it| it.asked.elapsed() < LEAST_AGE) {
            return Ok(listing.clone());
        }
        if let Some((_, error)) = failure.as_ref().filter(|(at, _)| at.elapsed() < LEAST_AGE) {
            return Err(error.clone());
        }
        let (mut interfaces, doubt) =
            cluster_interfaces(&self.client, PATIENCE)
                .await
                .map_err(|cause| {
                    let why = format_args!("cannot ask the cluster what it hosts: {cause}");
                    failure
                        .insert((Instant::now(), Error::not_run(ErrorKind::Unavailable, why)))
                        .1
                        .clone()
                })?;
        if let (Some(earlier), Some(_)) = (earlier, &doubt) {
            interfaces.extend(earlier.interfaces.iter().cloned());
            InterfaceInfo::keep_newest(&mut interfaces);
        }
        let listing = Arc::new(Listing {
            asked: Instant::now(),
            operations: self.operations(&interfaces),
            interfaces,
            doubt,
            document: OnceLock::new(),
        });
        self.listing.store(Some(listing.clone()));
        Ok(listing)
    }

    fn operations(
        &self,
        interfaces: &[InterfaceInfo],
    ) -> HashMap<String, BTreeMap<String, Operation>> {
        let mut all = HashMap::<_, BTreeMap<_, _>>::default();
        for interface in interfaces {
            for method in &interface.methods {
                if let Some(name) = self.exposed.name_for(interface, method) {
                    let operation = Operation {
                        method: JsonMethod::new(&self.client, interface, method),
                        key_form: interface.key_form,
                        arguments: argument_names(method),
                    };
                    all.entry(name.to_owned())
                        .or_default()
                        .insert(method.name.clone(), operation);
                }
            }
        }
        all
    }
}

fn argument_names(method: &MethodInfo) -> Option<Vec<String>> {
    match &method.shapes.as_ref()?.arguments {
        Shape::Struct(fields) if !fields.is_open => {
            let names = fields
                .known
                .iter()
                .flat_map(|it| [&it.name].into_iter().chain(&it.aliases));
            Some(names.cloned().collect())
        }
        _ => None,
    }
}

//! A grain whose methods run a test's closures.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans::DeactivationReason;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Log, Noted};

/// Each method but `instance` runs its act, and all give the number of the instance, from 1.
#[orleans::interface(name = "probe", key = String)]
pub trait Probe {
    async fn write(&mut self, act: Act) -> Result<u64>;
    async fn read(&self, act: Act) -> Result<u64>;
    async fn instance(&mut self) -> u64;
}

type Closure = Box<dyn FnOnce(Me) -> BoxFuture<'static, Result<()>> + Send>;
type Hook = Arc<dyn Fn(Me) -> BoxFuture<'static, Result<()>> + Send + Sync>;

static ACTS: Mutex<BTreeMap<u64, Closure>> = Mutex::new(BTreeMap::new());

/// The number of a closure, which lets it cross a connection within this process.
#[derive(Serialize, Deserialize)]
pub struct Act(u64);

pub fn act<F>(body: impl FnOnce(Me) -> F + Send + 'static) -> Act
where
    F: Future<Output = ()> + Send + 'static,
{
    try_act(|me| body(me).map(Ok))
}

pub fn try_act<T, F>(body: impl FnOnce(Me) -> F + Send + 'static) -> Act
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let number = NEXT.fetch_add(1, Relaxed);
    let body: Closure = Box::new(|me| body(me).map(|result| result.map(drop)).boxed());
    ACTS.lock().unwrap().insert(number, body);
    Act(number)
}

pub fn nothing() -> Act {
    act(|_| async {})
}

pub fn panicking(text: &'static str) -> Act {
    act(move |_| async move { panic!("{text}") })
}

/// The instance that a closure runs on.
#[derive(Clone)]
pub struct Me {
    pub cx: Context<ProbeGrain>,
    pub instance: u64,
}

impl Me {
    pub fn probe(&self, key: &str) -> ProbeRef {
        self.cx.grain(key)
    }

    pub fn is(&self, key: &str) -> bool {
        self.cx.key() == key
    }
}

#[derive(Default)]
pub struct Hooks {
    pub activate: Option<Hook>,
    pub deactivate: Option<Hook>,
    pub lives: Log,
    instances: Mutex<HashMap<String, u64>>,
}

tokio::task_local! {
    /// The options for the silo that is starting.
    pub static OPTIONS: GrainOptions;
}

pub struct ProbeGrain {
    pub me: Me,
    name: String,
    hooks: Arc<Hooks>,
    _dropped: Noted,
}

impl Grain for ProbeGrain {
    type Ref = ProbeRef;

    fn options() -> GrainOptions {
        OPTIONS.get()
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let hooks = cx.service::<Hooks>()?;
        let instance = {
            let mut instances = hooks.instances.lock().unwrap();
            let count = instances.entry(cx.key().clone()).or_default();
            *count += 1;
            *count
        };
        let name = format!("{}#{instance}", cx.key());
        let me = Me { cx, instance };
        if let Some(hook) = &hooks.activate {
            hook(me.clone()).await?;
        }
        hooks.lives.push(format!("{name} activated"));
        Ok(Self {
            _dropped: hooks.lives.on_drop(format!("{name} dropped")),
            me,
            name,
            hooks,
        })
    }

    async fn on_deactivate(&mut self, reason: DeactivationReason) -> Result<()> {
        let event = format!("{} deactivated: {reason:?}", self.name);
        self.hooks.lives.push(event);
        match &self.hooks.deactivate {
            Some(hook) => hook(self.me.clone()).await,
            None => Ok(()),
        }
    }
}

impl Probe for ProbeGrain {
    async fn write(&mut self, act: Act) -> Result<u64> {
        self.read(act).await
    }

    async fn read(&self, act: Act) -> Result<u64> {
        let body = ACTS.lock().unwrap().remove(&act.0);
        body.expect("a call runs at most once")(self.me.clone()).await?;
        Ok(self.me.instance)
    }

    async fn instance(&mut self) -> u64 {
        self.me.instance
    }
}

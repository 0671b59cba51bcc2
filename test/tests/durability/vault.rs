//! A grain that uses state in every way, sensible or not.

use std::time::Duration;

use orleans::DeactivationReason;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

pub const IDLE: Duration = Duration::from_secs(60);

#[orleans::interface(name = "vault", key = String)]
pub trait Vault {
    async fn add(&mut self, amount: u64) -> Result<u64>;
    async fn add_unsaved(&mut self, amount: u64);
    /// Gives whether the write succeeded within a second.
    async fn add_impatiently(&mut self, amount: u64) -> bool;
    /// Gives the errors of two writes in a row.
    async fn add_stubbornly(&mut self, amount: u64) -> [Option<String>; 2];
    async fn add_overlapping(&self, amount: u64) -> Result<u64>;
    /// Hands the state to a task that writes it after `delay`, and ends the instance.
    async fn add_posthumously(&mut self, amount: u64, delay: Duration);
    async fn get(&self) -> u64;
    async fn exists(&self) -> bool;
    async fn erase(&mut self) -> Result<()>;
    async fn restart(&mut self);
    /// How many instances of this grain have run `on_deactivate` since `count_farewells`.
    async fn farewells(&self) -> Result<u64>;
    async fn count_farewells(&mut self);

    async fn put(&self, name: String, value: Value) -> Result<()>;
    async fn put_nested(&self, name: String, depth: usize) -> Result<()>;
    async fn put_long(&self, name: String, bytes: usize) -> Result<()>;
    async fn fetch(&self, name: String) -> Result<Value>;
    /// Loads a text at `version`, migrating a number, and maybe writes it back.
    async fn upgrade(&self, name: String, version: u32, write: bool) -> Result<String>;

    async fn befriend(&mut self, friend: VaultRef) -> Result<()>;
    async fn ask_friend(&self) -> Result<u64>;
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    count: u64,
    friend: Option<VaultRef>,
}

pub struct VaultGrain {
    cx: Context<Self>,
    contents: std::sync::Arc<Mutex<Persistent<Contents>>>,
    counts_farewells: bool,
}

impl Grain for VaultGrain {
    type Ref = VaultRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let mut contents = cx.load::<Contents>("contents").await?;
        if cx.key() == "careless" {
            let _ = contents.write().await;
        }
        Ok(Self {
            cx,
            contents: Mutex::new(contents).into(),
            counts_farewells: false,
        })
    }

    fn options() -> GrainOptions {
        GrainOptions::new().idle_after(IDLE)
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        if !self.counts_farewells {
            return Ok(());
        }
        let mut farewells = self.cx.load::<u64>("farewells").await?;
        *farewells += 1;
        farewells.write().await
    }
}

impl Vault for VaultGrain {
    async fn add(&mut self, amount: u64) -> Result<u64> {
        self.add_overlapping(amount).await
    }

    async fn add_unsaved(&mut self, amount: u64) {
        self.contents.lock().await.count += amount;
    }

    async fn add_impatiently(&mut self, amount: u64) -> bool {
        let added = timeout(Duration::from_secs(1), self.add(amount)).await;
        matches!(added, Ok(Ok(_)))
    }

    async fn add_stubbornly(&mut self, amount: u64) -> [Option<String>; 2] {
        let results = [self.add(amount).await, self.add(0).await];
        results.map(|result| result.err().map(|error| error.to_string()))
    }

    async fn add_overlapping(&self, amount: u64) -> Result<u64> {
        let mut contents = self.contents.lock().await;
        contents.count += amount;
        contents.write().await?;
        Ok(contents.count)
    }

    async fn add_posthumously(&mut self, amount: u64, delay: Duration) {
        let mut contents = self.contents.clone().lock_owned().await;
        tokio::spawn(async move {
            sleep(delay).await;
            contents.count += amount;
            contents.write().await
        });
        sleep(Duration::from_millis(10)).await;
        self.cx.deactivate();
    }

    async fn get(&self) -> u64 {
        self.contents.lock().await.count
    }

    async fn exists(&self) -> bool {
        self.contents.lock().await.exists()
    }

    async fn erase(&mut self) -> Result<()> {
        self.contents.lock().await.erase().await
    }

    async fn restart(&mut self) {
        self.cx.deactivate();
    }

    async fn farewells(&self) -> Result<u64> {
        Ok(*self.cx.load("farewells").await?)
    }

    async fn count_farewells(&mut self) {
        self.counts_farewells = true;
    }

    async fn put(&self, name: String, value: Value) -> Result<()> {
        let mut state = self.cx.load(&name).await?;
        *state = value;
        state.write().await
    }

    async fn put_nested(&self, name: String, depth: usize) -> Result<()> {
        let nested = (0..depth).fold(json!(0), |inner, _| Value::Array(vec![inner]));
        self.put(name, nested).await
    }

    async fn put_long(&self, name: String, bytes: usize) -> Result<()> {
        self.put(name, "x".repeat(bytes).into()).await
    }

    async fn fetch(&self, name: String) -> Result<Value> {
        Ok(self.cx.load::<Value>(&name).await?.take())
    }

    async fn upgrade(&self, name: String, version: u32, write: bool) -> Result<String> {
        let state = self.cx.load_versioned(&name, version, |old| {
            Ok(format!("{} of v{}", old.decode::<u64>()?, old.version()))
        });
        let mut state = state.await?;
        if write {
            state.write().await?;
        }
        Ok(state.clone())
    }

    async fn befriend(&mut self, friend: VaultRef) -> Result<()> {
        let mut contents = self.contents.lock().await;
        contents.friend = Some(friend);
        contents.write().await
    }

    async fn ask_friend(&self) -> Result<u64> {
        let friend = self.contents.lock().await.friend.clone();
        friend.ok_or(Error::failed("friendless"))?.get().await
    }
}

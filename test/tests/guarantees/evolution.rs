//! Calls through an older or a newer definition of an interface.

use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::rig::*;

everywhere!(
    an_old_caller_reaches_a_new_grain,
    a_new_caller_reaches_an_old_grain
);

#[derive(Debug, Serialize, Deserialize)]
struct OldReceipt {
    text: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct NewReceipt {
    text: String,
    #[serde(default)]
    stamps: u32,
}

#[orleans::interface(name = "post", key = String)]
trait Old {
    async fn mail(&mut self, to: String, grams: u32) -> OldReceipt;
    async fn weigh(&self, grams: u32) -> u32;
    async fn price(&self) -> u32;
}

#[orleans::interface(name = "post", key = String)]
trait New {
    async fn track(&self);
    #[orleans(name = "mail")]
    async fn ship(
        &mut self,
        grams: u32,
        express: Option<bool>,
        #[orleans(name = "to")] address: String,
    ) -> NewReceipt;
    async fn weigh(&self, grams: String) -> u32;
    async fn price(&self) -> String;
}

struct OldGrain;
struct NewGrain;

impl Grain for OldGrain {
    type Ref = OldRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl Old for OldGrain {
    async fn mail(&mut self, to: String, grams: u32) -> OldReceipt {
        OldReceipt {
            text: format!("{to} {grams}"),
        }
    }

    async fn weigh(&self, grams: u32) -> u32 {
        grams
    }

    async fn price(&self) -> u32 {
        1
    }
}

impl Grain for NewGrain {
    type Ref = NewRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl New for NewGrain {
    async fn track(&self) {}

    async fn ship(&mut self, grams: u32, express: Option<bool>, address: String) -> NewReceipt {
        NewReceipt {
            text: format!("{address} {grams} {express:?}"),
            stamps: 2,
        }
    }

    async fn weigh(&self, _: String) -> u32 {
        0
    }

    async fn price(&self) -> String {
        "one".into()
    }
}

async fn an_old_caller_reaches_a_new_grain(plan: Plan) {
    let rig = plan.silo(|s| s.grain::<NewGrain>()).start().await;
    let post: OldRef = rig.client.grain("a");
    assert_eq!(
        post.mail("Oslo".into(), 20).await.unwrap().text,
        "Oslo 20 None"
    );
    post.mail("Oslo".into(), 20).send().await.unwrap();
    assert_fails(post.weigh(20).await, Codec, NotRun);
    assert_fails(post.price().await, Codec, Ran);
}

async fn a_new_caller_reaches_an_old_grain(plan: Plan) {
    let rig = plan.silo(|s| s.grain::<OldGrain>()).start().await;
    let post: NewRef = rig.client.grain("a");
    let receipt = post.ship(20, Some(true), "Oslo".into()).await.unwrap();
    assert_eq!((&*receipt.text, receipt.stamps), ("Oslo 20", 0));
    let message = assert_fails(post.track().await, UnknownMethod, NotRun);
    assert_mentions(&message, &["`track`"]);
}

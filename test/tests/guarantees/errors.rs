//! What a failed call says of itself.

use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::rig::*;

everywhere!(
    a_grains_failure_names_grain_method_and_cause,
    an_inner_call_that_did_not_run_is_an_outer_one_that_did,
    errors_of_ones_own_can_be_matched,
    an_unknown_interface_fails_at_once,
);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SoldOut(u32);

#[orleans::interface(name = "shop", key = ())]
trait Shop {
    async fn buy(&mut self, count: u32) -> Result<u32, CallError<SoldOut>>;
}

struct ShopGrain(Context<Self>);

impl Grain for ShopGrain {
    type Ref = ShopRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Shop for ShopGrain {
    async fn buy(&mut self, count: u32) -> Result<u32, CallError<SoldOut>> {
        match count {
            0 => Ok(self.0.service::<u32>().map(|count| *count)?),
            1 => Ok(1),
            _ => Err(CallError::App(SoldOut(count))),
        }
    }
}

#[test]
fn errors_are_small_and_standard() {
    fn boxed(error: impl std::error::Error + Send + Sync + 'static) -> String {
        Error::failed(error).to_string()
    }
    assert_eq!(size_of::<Error>(), size_of::<usize>());
    assert_eq!(boxed(Error::failed("cause")), "cause");
    assert_eq!(boxed(CallError::App(SoldOut(2))), "SoldOut(2)");
}

async fn a_grains_failure_names_grain_method_and_cause(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a\n").await;
    let fails = try_act(|_| async { "ten".parse::<u32>().map_err(Error::failed) });
    let message = assert_fails(a.write(fails).await, Failed, Ran);
    assert_eq!(message, r"probe/a\n.write: invalid digit found in string");
    assert_eq!(a.instance().await.unwrap(), 1);
}

async fn an_inner_call_that_did_not_run_is_an_outer_one_that_did(plan: Plan) {
    let rig = plan.start().await;
    let outer = try_act(|me| me.probe("b").instance().timeout(ms(0)));
    assert_fails(rig.active("a").await.write(outer).await, Timeout, Ran);
}

async fn errors_of_ones_own_can_be_matched(plan: Plan) {
    let rig = plan.silo(|s| s.grain::<ShopGrain>()).start().await;
    let shop: ShopRef = rig.client.grain(());
    assert_eq!(shop.buy(1).await.unwrap(), 1);
    assert!(matches!(shop.buy(2).await, Err(CallError::App(SoldOut(2)))));
    let Err(CallError::Runtime(error)) = shop.buy(0).await else {
        panic!("a missing service is not the shop's own error");
    };
    assert_fails::<()>(Err(error), Config, Ran);
    let passed_up = async { Ok(shop.buy(3).await?) };
    assert_mentions(&assert_fails(passed_up.await, Failed, Ran), &["SoldOut(3)"]);
}

async fn an_unknown_interface_fails_at_once(plan: Plan) {
    let rig = plan.start().await;
    let shop: ShopRef = rig.client.grain(());
    let result = shop.buy(1).await.map_err(Error::from);
    assert_mentions(&assert_fails(result, UnknownInterface, NotRun), &["`shop`"]);
    assert_fails(shop.buy(1).send().await, UnknownInterface, NotRun);
}

//! Keys, and references as values.

use std::collections::HashSet;

use orleans::prelude::*;
use orleans::{Key, KeyReader, KeyWriter, Uuid};

use crate::rig::*;

everywhere!(
    every_kind_of_key_reaches_its_grain,
    a_key_has_at_most_a_kibibyte,
    references_in_arguments_and_results_are_ready_to_call,
    a_reference_decoded_elsewhere_must_be_attached,
);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Seat(String, u64);

impl Key for Seat {
    fn write(&self, out: &mut KeyWriter) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
        Ok(Self(Key::read(parts)?, Key::read(parts)?))
    }
}

#[orleans::interface(name = "keyed", key = (Seat, i64, Uuid, ()))]
trait Keyed {
    async fn this(&self) -> KeyedRef;
    async fn relay(&self, to: Vec<ProbeRef>) -> Result<ProbeRef>;
}

struct KeyedGrain(Context<Self>);

impl Grain for KeyedGrain {
    type Ref = KeyedRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Keyed for KeyedGrain {
    async fn this(&self) -> KeyedRef {
        self.0.this()
    }

    async fn relay(&self, to: Vec<ProbeRef>) -> Result<ProbeRef> {
        for result in join_all(to.iter().map(ProbeRef::instance)).await {
            result?;
        }
        Ok(self.0.grain("made inside"))
    }
}

fn keyed(rig: &Rig, text: &str) -> KeyedRef {
    let seat = Seat(text.into(), u64::MAX);
    rig.client.grain((seat, -7, Uuid::nil(), ()))
}

async fn every_kind_of_key_reaches_its_grain(plan: Plan) {
    let rig = plan.silo(|s| s.grain::<KeyedGrain>()).start().await;
    let grains = ["", "/", "%2F", "\0", "é", "a", "A"].map(|text| keyed(&rig, text));
    for grain in &grains {
        assert_eq!(grain.this().await.unwrap().key(), grain.key());
    }
    assert_eq!(rig.silo.stats().activations(), 7);
    #[allow(clippy::mutable_key_type, reason = "a reference hashes only its key")]
    let distinct: HashSet<_> = grains.iter().chain(&grains).cloned().collect();
    assert_eq!(distinct.len(), 7);
    assert!(grains[6] < grains[5]);
    let text = r#""keyed/%2F/18446744073709551615/-7/00000000-0000-0000-0000-000000000000""#;
    assert_eq!(serde_json::to_string(&grains[1]).unwrap(), text);
}

async fn a_key_has_at_most_a_kibibyte(plan: Plan) {
    let rig = plan.start().await;
    rig.active(&"k".repeat(1024)).await;
    let too_long = rig.probe(&"k".repeat(1025));
    assert_fails(too_long.instance().await, TooLarge, NotRun);
    assert!(serde_json::to_string(&too_long).is_err());
}

async fn references_in_arguments_and_results_are_ready_to_call(plan: Plan) {
    let rig = plan.silo(|s| s.grain::<KeyedGrain>()).start().await;
    let call = keyed(&rig, "").relay(vec![rig.probe("a"), rig.probe("b")]);
    call.await.unwrap().instance().await.unwrap();
    for event in ["a#1 activated", "b#1 activated", "made inside#1 activated"] {
        assert!(rig.lives.has(event));
    }
}

async fn a_reference_decoded_elsewhere_must_be_attached(plan: Plan) {
    let rig = plan.start().await;
    let decoded: ProbeRef = serde_json::from_str(r#""probe/a""#).unwrap();
    assert_eq!((&decoded, ProbeRef::INTERFACE), (&rig.probe("a"), "probe"));
    assert_mentions(
        &assert_fails(decoded.instance().await, Config, NotRun),
        &["attach"],
    );
    let attached = rig.client.attach(&decoded);
    assert_eq!(attached.instance().await.unwrap(), 1);
    assert_eq!(decoded.instance().await.unwrap(), 1);
    for wrong in [r#""keyed/a""#, r#""probe""#, r#""probe/a/b""#, "7"] {
        assert!(serde_json::from_str::<ProbeRef>(wrong).is_err(), "{wrong}");
    }
}

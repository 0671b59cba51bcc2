//! Input that must compile without a warning, and work.

use orleans::{CallError, Context, Grain, GrainRef, Silo};
use serde::{Deserialize, Serialize};

/// The user's own, which generated code must not pick up.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Private(u8);

#[orleans::interface(name = "awkward", key = u64)]
trait Awkward {
    async fn key(&self) -> Private;
    async fn send(&mut self, call: u8, grain: u8, result: u8) -> orleans::Result<u8>;
    async fn clone(&self) -> AwkwardRef;
    async fn call(&self) -> std::result::Result<(), CallError<Private>>;
    async fn r#type(&self, r#in: Private) -> Private;
    async fn provided(&self, text: String) -> orleans::Result<usize> {
        Ok(self.send_back(text).await?.len())
    }
    async fn send_back(&self, text: String) -> orleans::Result<String>;
}

/// Names that clippy has opinions on, when they are inherent methods.
#[orleans::interface(name = "public", key = (), version = 2)]
#[allow(
    clippy::len_without_is_empty,
    reason = "only what the macro writes is under test"
)]
pub trait Public {
    /// Not `Iterator::next`.
    async fn next(&mut self) -> Option<u8>;
    /// With no `is_empty`.
    async fn len(&self) -> usize;
    /// By reference.
    async fn to_owned(&self, #[serde(default)] count: u8);
    /// On its way out.
    #[deprecated = "use `next`"]
    async fn old(&self);
    /// As another language spells it.
    #[allow(non_snake_case)]
    async fn GetValue(&self);
}

/// A grain that only runs timers needs no methods.
#[orleans::interface(name = "empty", key = ())]
pub trait Empty {}

macro_rules! declare {
    ($name:ident, $key:ty, $argument:ident, $returns:ty) => {
        /// Written by a macro.
        #[orleans::interface(name = "declared", key = $key)]
        pub trait $name {
            /// Its tokens come from two places.
            async fn get(&self, $argument: u8) -> $returns;
        }
    };
}

declare!(Declared, String, index, orleans::Result<u8>);

struct AwkwardGrain(Context<Self>);

impl Grain for AwkwardGrain {
    type Ref = AwkwardRef;

    async fn activate(cx: Context<Self>) -> orleans::Result<Self> {
        Ok(Self(cx))
    }
}

impl Awkward for AwkwardGrain {
    async fn key(&self) -> Private {
        Private(1)
    }

    async fn send(&mut self, call: u8, grain: u8, result: u8) -> orleans::Result<u8> {
        Ok(call * 100 + grain * 10 + result)
    }

    async fn clone(&self) -> AwkwardRef {
        self.0.this()
    }

    async fn call(&self) -> std::result::Result<(), CallError<Private>> {
        Err(CallError::App(Private(2)))
    }

    async fn r#type(&self, r#in: Private) -> Private {
        r#in
    }

    async fn send_back(&self, text: String) -> orleans::Result<String> {
        Ok(text)
    }
}

#[tokio::test]
async fn methods_may_have_any_name() -> Result<()> {
    let silo = Silo::builder().grain::<AwkwardGrain>().start().await?;
    let awkward: AwkwardRef = silo.client().grain(7);
    assert_eq!(awkward.key().await?, Private(1));
    assert_eq!(GrainRef::key(&awkward), &7);
    assert_eq!(awkward.send(1, 2, 3).await?, 123);
    awkward.send(1, 2, 3).send().await?;
    assert_eq!(awkward.clone().await?, Clone::clone(&awkward));
    assert!(matches!(
        awkward.call().await,
        Err(CallError::App(Private(2)))
    ));
    assert_eq!(awkward.r#type(Private(3)).await?, Private(3));
    assert_eq!(awkward.provided("four".into()).await?, 4);
    Ok(silo.shutdown().await?)
}

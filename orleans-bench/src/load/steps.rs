//! Callers that are written as an async closure over their own state.

use anyhow::Result;

use super::Caller;

/// An async function or closure that takes `&mut S`, and whose future can move between threads.
///
/// It is implemented for all of them, and exists only because stable Rust has no other way to ask
/// for such a future. A closure must capture nothing: what it needs goes into `S`.
pub trait Step<'a, S: 'a>: Fn(&'a mut S) -> Self::Future {
    /// One run of the step.
    type Future: Future<Output = Result<()>> + Send;
}

impl<'a, S: 'a, F, Run> Step<'a, S> for F
where
    F: Fn(&'a mut S) -> Run,
    Run: Future<Output = Result<()>> + Send,
{
    type Future = Run;
}

/// A caller for each of `states`, whose every call is one `step`.
pub fn steps<S, F>(states: impl IntoIterator<Item = S>, step: F) -> Vec<Steps<S, F>>
where
    F: AsyncFn(&mut S) -> Result<()> + Clone,
{
    let caller = |state| Steps {
        state,
        step: step.clone(),
    };
    states.into_iter().map(caller).collect()
}

/// A caller that [`steps`] has made.
pub struct Steps<S, F> {
    state: S,
    step: F,
}

impl<S: Send + 'static, F: for<'a> Step<'a, S> + Send + 'static> Caller for Steps<S, F> {
    fn call(&mut self) -> impl Future<Output = Result<()>> + Send {
        (self.step)(&mut self.state)
    }
}

//! The step from an erased call to a typed method of a grain.

use futures::FutureExt;
use orleans_core::{Error, ErrorKind, Result};

use super::{Failure, Parcel, Reply, Value};
use crate::GrainRef;
use crate::activation::{Access, TurnFuture};

/// Implemented by a reference for every grain that implements its interface.
#[diagnostic::on_unimplemented(
    message = "`{G}` does not implement the interface of `{Self}`",
    note = "`type Ref` names the reference of an `#[orleans::interface]` trait that the grain implements"
)]
pub trait Dispatch<G>: GrainRef {
    /// Starts the method that `invocation` names.
    fn dispatch(invocation: Invocation<'_, G>) -> TurnFuture<'_>;
}

/// Tells our `Result` from another of that name, which syntax can't.
#[diagnostic::on_unimplemented(
    message = "a grain method can't return `{Self}`",
    label = "this is not `orleans::Result`",
    note = "write `orleans::Result<T>`, or `Result<T, CallError<E>>` for an error type of your own: \
            any call can also fail on its way"
)]
pub trait Fallible<T, E> {
    /// Gives itself.
    fn into_result(self) -> Result<T, E>;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible<T, E> for Result<T, E> {
    #[inline(always)]
    fn into_result(self) -> Self {
        self
    }
}

/// A call that is about to start on a `G`.
pub struct Invocation<'a, G> {
    grain: Access<'a>,
    method: usize,
    arguments: Parcel,
    grain_type: std::marker::PhantomData<&'a mut G>,
}

impl<'a, G: 'static> Invocation<'a, G> {
    #[inline]
    pub(crate) fn new(grain: Access<'a>, method: usize, arguments: Parcel) -> Self {
        Self {
            grain,
            method,
            arguments,
            grain_type: std::marker::PhantomData,
        }
    }

    /// The method's place in its interface.
    #[inline]
    pub fn method(&self) -> usize {
        self.method
    }

    /// Runs a `&mut self` method.
    #[inline]
    pub fn exclusive<A: 'static, T: Value, E: Failure, F>(
        self,
        method: impl FnOnce(&'a mut G, A) -> F,
    ) -> TurnFuture<'a>
    where
        F: Future<Output = Result<T, E>> + Send + 'a,
    {
        begin(self.grain.exclusive(), self.arguments, method)
    }

    /// Runs a `&self` method.
    #[inline]
    pub fn shared<A: 'static, T: Value, E: Failure, F>(
        self,
        method: impl FnOnce(&'a G, A) -> F,
    ) -> TurnFuture<'a>
    where
        F: Future<Output = Result<T, E>> + Send + 'a,
    {
        begin(self.grain.shared(), self.arguments, method)
    }

    /// Fails the call, whose method is not in the interface.
    pub fn unknown(self) -> TurnFuture<'a> {
        TurnFuture::failed(Error::not_run(ErrorKind::UnknownMethod, "no such method"))
    }
}

#[inline]
fn begin<'a, Grain, A: 'static, T: Value, E: Failure, F>(
    grain: Grain,
    arguments: Parcel,
    method: impl FnOnce(Grain, A) -> F,
) -> TurnFuture<'a>
where
    F: Future<Output = Result<T, E>> + Send + 'a,
{
    match arguments.open() {
        Ok(arguments) => TurnFuture::new(method(grain, arguments).map(Reply::of)),
        Err(error) => TurnFuture::failed(error),
    }
}

//! Tells an alias of our `Result` from a plain value, which `#[interface]` can't do from syntax.

use std::marker::PhantomData;

use orleans_core::{CallError, Error, Result};

/// `Probe::<T>::IS_RESULT` finds an inherent constant for our results, and otherwise that of
/// [`Plain`].
pub struct Probe<T>(PhantomData<T>);

impl<T> Probe<Result<T, Error>> {
    /// It is ours.
    pub const IS_RESULT: bool = true;
}

impl<T, E> Probe<Result<T, CallError<E>>> {
    /// It is ours.
    pub const IS_RESULT: bool = true;
}

/// The answer of a [`Probe`] for every other type.
pub trait Plain {
    /// It is not ours.
    const IS_RESULT: bool = false;
}

impl<T> Plain for Probe<T> {}

/// A method's return type, split in two.
pub trait Returned<const IS_RESULT: bool> {
    /// What the call gives when it succeeds.
    type Value;
    /// What it gives when it fails.
    type Error;

    /// Gives it as the call's result.
    fn into_result(self) -> Result<Self::Value, Self::Error>;
}

impl<T> Returned<false> for T {
    type Value = T;
    type Error = Error;

    #[inline(always)]
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T, E> Returned<true> for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline(always)]
    fn into_result(self) -> Self {
        self
    }
}

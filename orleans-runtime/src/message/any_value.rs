//! Arguments and results on their way through code that doesn't know their types.
#![allow(unsafe_code)]

use std::any::{TypeId, type_name};
use std::cell::UnsafeCell;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::Block;

/// A `Box<dyn Any + Send>` that seldom allocates.
///
/// It is kept to two words, since a call moves it many times.
pub struct AnyValue {
    /// The value itself if it fits, and otherwise the pointer from `Block::into_raw`.
    word: UnsafeCell<MaybeUninit<NonNull<u8>>>,
    contents: &'static Contents,
}

struct Contents {
    type_id: TypeId,
    needs_drop: bool,
    /// Takes the value out and drops it.
    discard: unsafe fn(&mut AnyValue),
}

// SAFETY: it owns a value that is `Send`.
unsafe impl Send for AnyValue {}

const fn fits_in_word<T>() -> bool {
    size_of::<T>() <= size_of::<NonNull<u8>>() && align_of::<T>() <= align_of::<NonNull<u8>>()
}

impl AnyValue {
    #[inline]
    pub(crate) fn new<T: Send + 'static>(value: T) -> Self {
        let mut word = MaybeUninit::<NonNull<u8>>::zeroed();
        if fits_in_word::<T>() {
            // SAFETY: the word is large and aligned enough.
            unsafe { word.as_mut_ptr().cast::<T>().write(value) };
        } else {
            word.write(Block::new(value).into_raw().cast());
        }
        let contents = const {
            &Contents {
                type_id: TypeId::of::<T>(),
                needs_drop: mem::needs_drop::<T>() || !fits_in_word::<T>(),
                // SAFETY: only `drop` calls this, on a value that holds a `T`.
                discard: |erased| drop(unsafe { erased.take::<T>() }),
            }
        };
        let word = UnsafeCell::new(word);
        Self { word, contents }
    }

    /// Whether dropping it does anything.
    #[inline(always)]
    pub(crate) fn needs_drop(&self) -> bool {
        self.contents.needs_drop
    }

    /// Takes the value, and leaves in its place one that needs no dropping.
    #[inline(always)]
    pub(crate) fn move_out(&mut self) -> Self {
        mem::replace(self, Self::new(()))
    }

    #[inline]
    pub(crate) fn open<T: 'static>(self) -> Result<T> {
        self.try_open().map_err(|_| not_a::<T>())
    }

    #[inline]
    pub(crate) fn try_open<T: 'static>(self) -> Result<T, Self> {
        if !self.holds::<T>() {
            return Err(self);
        }
        // SAFETY: it holds a `T`, and is never used again.
        Ok(unsafe { ManuallyDrop::new(self).take() })
    }

    pub(crate) fn peek<T: 'static>(&self) -> Result<&T> {
        if !self.holds::<T>() {
            return Err(not_a::<T>());
        }
        // SAFETY: it holds a `T`, and is borrowed for as long as the result.
        Ok(unsafe { &*self.place() })
    }

    #[inline]
    fn holds<T: 'static>(&self) -> bool {
        self.contents.type_id == TypeId::of::<T>()
    }

    /// # Safety
    ///
    /// It must hold a `T`.
    #[inline]
    unsafe fn place<T>(&self) -> *mut T {
        if fits_in_word::<T>() {
            return self.word.get().cast();
        }
        // SAFETY: for such a `T`, `new` wrote a pointer.
        unsafe { self.word.get().read().assume_init() }
            .as_ptr()
            .cast()
    }

    /// # Safety
    ///
    /// It must hold a `T`, and be neither used nor dropped afterwards.
    #[inline]
    unsafe fn take<T>(&mut self) -> T {
        // SAFETY: the value is there, and this is the last use of it and of its block.
        unsafe {
            let place = self.place::<T>();
            match fits_in_word::<T>() {
                true => place.read(),
                false => Block::from_raw(NonNull::new_unchecked(place)).into_inner(),
            }
        }
    }
}

impl Drop for AnyValue {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` chose the function for the type that this holds.
        unsafe { (self.contents.discard)(self) }
    }
}

#[cold]
fn not_a<T>() -> Error {
    let message = format_args!("expected a value of the type `{}`", type_name::<T>());
    Error::not_run(ErrorKind::Codec, message)
}

/// Room for most encoded values.
pub(crate) const USUAL_BYTES: usize = 64;

/// Turns values of one type into bytes and back.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    /// Appends to the buffer, and leaves it as it was on failure.
    pub(crate) encode: fn(&AnyValue, &mut Vec<u8>) -> Result<()>,
    /// Call it inside `decoding_for`, so that references work.
    pub(crate) decode: fn(&[u8]) -> Result<AnyValue>,
    /// Whether a value may take more memory than its type's size, as a `String` may.
    pub(crate) owns_memory: bool,
}

impl Codec {
    pub(crate) const fn of<T: Serialize + DeserializeOwned + Send + 'static>() -> Self {
        Self {
            encode: |erased, out| codec::encode_checked(erased.peek::<T>()?, out),
            decode: |bytes| codec::decode_checked::<T>(bytes).map(AnyValue::new),
            owns_memory: mem::needs_drop::<T>(),
        }
    }

    /// Encodes a value into a buffer of its own, which seldom has to grow.
    pub(crate) fn to_vec(self, value: &AnyValue) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(USUAL_BYTES);
        (self.encode)(value, &mut bytes).map(|()| bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::AnyValue;

    #[repr(align(64))]
    struct Aligned(Arc<()>);

    /// Checks that what `wrap` makes is dropped exactly once, however its value ends.
    fn check<T: Send + 'static>(wrap: fn(Arc<()>) -> T, unwrap: fn(&T) -> &Arc<()>) {
        let token = Arc::new(());
        let erased = || AnyValue::new(wrap(token.clone()));
        assert!(Arc::ptr_eq(unwrap(erased().peek().unwrap()), &token));
        assert!(Arc::ptr_eq(unwrap(&erased().open().unwrap()), &token));
        assert!(erased().open::<u8>().is_err());
        let many: Vec<_> = (0..1000).map(|_| erased()).collect();
        assert_eq!(Arc::strong_count(&token), 1001);
        std::thread::spawn(|| drop(many)).join().unwrap();
        assert_eq!(Arc::strong_count(&token), 1);
    }

    #[test]
    fn values_of_every_size_come_back_and_are_dropped_once() {
        check(|token| token, |token| token);
        check(|token| (token, [1_u64; 7]), |(token, _)| token);
        check(|token| (token, [1_u64; 127]), |(token, _)| token);
        check(|token| (token, [1_u64; 128]), |(token, _)| token);
        check(Aligned, |aligned| &aligned.0);
    }
}

//! Moves a large future to the heap.

use std::pin::Pin;

/// Unlike `Box::pin`, it allocates first, so the future is built in place and is neither copied nor part of the
/// caller's stack frame.
#[inline(never)]
pub fn create_boxed<F>(create_future: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), create_future()))
}

//! The future of one step of an [`super::AnyCursor`].
//!
//! A scan creates several for each row, and the embedded store's are always ready. So this one is two words, and
//! keeps errors and the cluster's futures, which are large, behind a pointer.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;

use super::{Result, StoreError};

pub(super) enum CursorFuture<T, F> {
    Ready(T),
    Failed(Option<Box<StoreError>>),
    Pending(Pin<Box<F>>),
}

impl<T, F> CursorFuture<T, F> {
    #[inline(always)]
    pub fn from_ready(future: impl Future<Output = Result<T>>) -> Self {
        match future.now_or_never().expect("a local cursor never waits") {
            Ok(value) => Self::Ready(value),
            Err(error) => Self::Failed(Some(Box::new(error))),
        }
    }
}

impl<T: Copy + Unpin, F: Future<Output = Result<T>>> Future for CursorFuture<T, F> {
    type Output = Result<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        match self.get_mut() {
            Self::Ready(value) => Poll::Ready(Ok(*value)),
            Self::Failed(error) => Poll::Ready(Err(*error.take().expect("it is not polled after its end"))),
            Self::Pending(future) => (future.as_mut() as Pin<&mut dyn Future<Output = Result<T>>>).poll(context),
        }
    }
}

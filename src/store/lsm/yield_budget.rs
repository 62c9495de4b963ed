//! Keeps a long read from stalling the other connections of its thread.
//!
//! Reads run on the connection's thread, because moving there and back costs more than most reads
//! do. One that outlasts its budget keeps the thread, and the runtime's other work moves away.

use std::sync::mpsc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::block_in_place;

/// About half a millisecond, in units of one entry read.
const BUDGET: usize = 40_000;
pub const SEEK_COST: usize = 10;
pub const BLOCK_COST: usize = 100;

pub struct YieldBudget {
    left: usize,
}

impl YieldBudget {
    pub fn budgeted() -> Self {
        Self { left: BUDGET }
    }

    pub fn unlimited() -> Self {
        Self { left: usize::MAX }
    }

    /// Returns the work spent since [`Self::unlimited`].
    #[cfg(test)]
    pub fn get_unlimited_work(&self) -> usize {
        usize::MAX - self.left
    }

    #[inline(always)]
    pub fn spend(&mut self, work: usize) {
        self.left = self.left.checked_sub(work).unwrap_or_else(|| {
            yield_to_other_tasks();
            8 * BUDGET
        });
    }
}

/// Returns once another thread has run a task of this runtime, or if none is free to.
#[cold]
fn yield_to_other_tasks() {
    let Ok(runtime) = Handle::try_current() else { return };
    block_in_place(|| {
        let (sender, receiver) = mpsc::channel::<()>();
        runtime.spawn(async move { drop(sender) });
        let _closed = receiver.recv_timeout(Duration::from_millis(5));
    });
}

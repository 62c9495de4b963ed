//! A file that occupies disk space, to be released on a full disk for the operations that free space.

use parking_lot::Mutex;

use super::fs::Directory;
use crate::store::Result;

const NAME: &str = "RESERVE";

/// The base size is this fraction of the memtable budget, within the two limits.
const MEMTABLE_BUDGET_DIVISOR: u64 = 16;
const MIN_BASE_BYTES: u64 = 64 << 10;
const MAX_BASE_BYTES: u64 = 2 << 20;
/// The reserve grows by this many times the manifest's size, since each drop writes two manifests.
const MANIFEST_COPIES: u64 = 8;

pub struct Reserve {
    directory: Directory,
    base_bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The size of the file while no operation uses the reserve.
    full_bytes: u64,
    is_released: bool,
}

impl Reserve {
    /// Does not create the file.
    pub fn new(directory: Directory, memtable_bytes: usize) -> Self {
        let base_bytes = (memtable_bytes as u64 / MEMTABLE_BUDGET_DIVISOR).clamp(MIN_BASE_BYTES, MAX_BASE_BYTES);
        Self { directory, base_bytes, state: State { full_bytes: base_bytes, is_released: false }.into() }
    }

    /// Grows the reserve if a manifest of `manifest_bytes` needs a larger one.
    pub fn grow_for_manifest(&self, manifest_bytes: u64) {
        let required_bytes = self.base_bytes + MANIFEST_COPIES * manifest_bytes / MIN_BASE_BYTES * MIN_BASE_BYTES;
        let mut state = self.state.lock();
        if required_bytes > state.full_bytes {
            state.full_bytes = required_bytes;
            if !state.is_released {
                _ = self.resize_file(required_bytes);
            }
        }
    }

    /// Frees `percent` of the reserve, calls `operation`, and takes back as much space as is free
    /// afterwards. The caller serializes calls.
    pub fn run_with_released<T>(&self, percent: u64, operation: impl FnOnce() -> T) -> T {
        self.set_released_percent(percent);
        let result = operation();
        self.set_released_percent(0);
        result
    }

    fn set_released_percent(&self, percent: u64) {
        let mut state = self.state.lock();
        state.is_released = percent > 0;
        _ = self.resize_file(state.full_bytes * (100 - percent) / 100);
    }

    /// Fills the reserve, and fails unless half of its base size is free beyond it. It allocates that
    /// space to find out, because `statvfs` does not account for quotas.
    pub fn check_headroom(&self) -> Result<()> {
        let state = self.state.lock();
        let probe = self.resize_file(state.full_bytes + self.base_bytes / 2);
        self.resize_file(state.full_bytes).and(probe)
    }

    /// Fails only for lack of space. Other errors are logged, as the store works without a reserve.
    fn resize_file(&self, size: u64) -> Result<()> {
        match self.directory.reserve_space(NAME, size) {
            Err(error) if !error.is_out_of_space() => {
                log::warn!("could not resize the reserve file to {size} bytes: {error}");
                Ok(())
            }
            result => result,
        }
    }
}

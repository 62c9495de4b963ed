//! Bounds the number of open SSTables.
//!
//! An SSTable's descriptor is closed when another SSTable needs its slot (clock eviction), and reopened
//! by name at the next read. An obsolete SSTable is therefore unlinked only when its last reference
//! is dropped.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard, RwLock, RwLockWriteGuard};

use crate::store::lsm::format::sstable_name;
use crate::store::lsm::fs::{Directory, Handle};
use crate::store::{Result, StoreError};

/// The wait before the next eviction attempt when every descriptor is in a read. Reads do not
/// signal their end, because that would slow down every read.
const EVICTION_RETRY_INTERVAL: Duration = Duration::from_micros(200);

pub struct FileCache {
    directory: Directory,
    /// The maximum number of descriptors, for reads and for SSTables being written together.
    capacity: usize,
    state: Mutex<State>,
    descriptor_closed: Condvar,
}

#[derive(Default)]
struct State {
    /// The slots that count against the capacity, by SSTable number.
    open_slots: BTreeMap<u64, Arc<Slot>>,
    /// The SSTable number at which the next eviction scan starts.
    clock_hand: u64,
    output_count: usize,
    /// Has an entry for each [`CachedFile`]: whether dropping it unlinks the file.
    is_obsolete: BTreeMap<u64, bool>,
}

#[derive(Default)]
struct Slot {
    /// Read-locked during a read, so eviction really closes the descriptor.
    handle: RwLock<Option<Handle>>,
    is_referenced: AtomicBool,
}

/// An SSTable that is opened on demand.
pub struct CachedFile {
    cache: Arc<FileCache>,
    number: u64,
    slot: Arc<Slot>,
}

/// Counts the descriptor of an SSTable being written against the capacity, until dropped.
pub struct OutputPermit<'a>(&'a FileCache);

impl FileCache {
    pub fn new(directory: Directory, capacity: usize) -> Arc<Self> {
        // One descriptor for an output and one for its inputs.
        let capacity = capacity.max(2);
        Arc::new(Self { directory, capacity, state: Mutex::default(), descriptor_closed: Condvar::new() })
    }

    pub fn register_file(self: &Arc<Self>, number: u64) -> CachedFile {
        self.state.lock().is_obsolete.insert(number, false);
        CachedFile { cache: self.clone(), number, slot: Arc::default() }
    }

    /// Blocks while outputs use half of the capacity, so that reads can always proceed.
    pub fn acquire_output_permit(&self) -> OutputPermit<'_> {
        let mut state = self.state.lock();
        while state.output_count >= self.capacity / 2 || !self.evict_if_full(&mut state) {
            self.wait_for_descriptor(&mut state);
        }
        state.output_count += 1;
        OutputPermit(self)
    }

    /// Unlinks SSTable `number` now, or when its [`CachedFile`] is dropped if it has one.
    pub fn remove_when_unused(&self, number: u64) {
        if !self.set_obsolete(number, true) {
            self.directory.discard(&sstable_name(number));
        }
    }

    /// Reverts [`Self::remove_when_unused`] for an SSTable that is still referenced.
    pub fn cancel_removal(&self, number: u64) {
        self.set_obsolete(number, false);
    }

    /// Returns false if SSTable `number` has no [`CachedFile`].
    fn set_obsolete(&self, number: u64, is_obsolete: bool) -> bool {
        self.state.lock().is_obsolete.get_mut(&number).map(|flag| *flag = is_obsolete).is_some()
    }

    fn admit_slot(&self, number: u64, slot: &Arc<Slot>) {
        let mut state = self.state.lock();
        // A failed open leaves its slot admitted.
        state.open_slots.remove(&number);
        while !self.evict_if_full(&mut state) {
            self.wait_for_descriptor(&mut state);
        }
        state.open_slots.insert(number, slot.clone());
    }

    fn wait_for_descriptor(&self, state: &mut MutexGuard<'_, State>) {
        self.descriptor_closed.wait_for(state, EVICTION_RETRY_INTERVAL);
    }

    /// Returns whether one more descriptor fits the capacity afterwards.
    fn evict_if_full(&self, State { open_slots, clock_hand, output_count, .. }: &mut State) -> bool {
        if open_slots.len() + *output_count < self.capacity {
            return true;
        }
        let pass = open_slots.range(*clock_hand..).chain(open_slots.range(..*clock_hand));
        // The first pass clears the reference bits, so the second finds any slot that is not in a read.
        let evicted = pass.clone().chain(pass).find(|(_, slot)| {
            !slot.is_referenced.swap(false, Relaxed) && slot.handle.try_write().map(|mut open| *open = None).is_some()
        });
        let Some((&number, _)) = evicted else { return false };
        open_slots.remove(&number);
        *clock_hand = number;
        true
    }
}

impl CachedFile {
    /// Calls `read` with the open file. `read` must not use another [`CachedFile`].
    #[inline]
    pub fn with_handle<T>(&self, read: impl FnOnce(&Handle) -> Result<T>) -> Result<T> {
        if let Some(handle) = &*self.slot.handle.read() {
            if !self.slot.is_referenced.load(Relaxed) {
                self.slot.is_referenced.store(true, Relaxed);
            }
            return read(handle);
        }
        tokio::task::block_in_place(|| self.open_and_read(read))
    }

    #[cold]
    fn open_and_read<T>(&self, read: impl FnOnce(&Handle) -> Result<T>) -> Result<T> {
        let mut handle = self.slot.handle.write();
        if handle.is_none() {
            self.cache.admit_slot(self.number, &self.slot);
            *handle = Some(self.cache.directory.open(&sstable_name(self.number))?);
        }
        read(RwLockWriteGuard::downgrade(handle).as_ref().expect("the handle was opened under this lock"))
    }

    pub fn corruption_error(&self, detail: impl Display) -> StoreError {
        self.cache.directory.corruption_error(&sstable_name(self.number), detail)
    }
}

impl Drop for CachedFile {
    fn drop(&mut self) {
        *self.slot.handle.write() = None;
        let mut state = self.cache.state.lock();
        state.open_slots.remove(&self.number);
        let is_obsolete = state.is_obsolete.remove(&self.number) == Some(true);
        drop(state);
        if is_obsolete {
            self.cache.directory.discard(&sstable_name(self.number));
        }
    }
}

impl Drop for OutputPermit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().output_count -= 1;
        self.0.descriptor_closed.notify_all();
    }
}

//! Keeps the output of compactions within the free disk space.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use bytesize::ByteSize;

use crate::store::lsm::Engine;
use crate::store::lsm::fs::Directory;
use crate::store::{Result, StoreError};

/// The headroom for the log and for flushes, as a multiple of `LsmOptions::memtable_bytes`.
const HEADROOM_MEMTABLES: u64 = 4;

#[derive(Clone, Copy)]
pub struct SpaceBudget {
    pub max_output_bytes: u64,
    /// The free space that is left for the log and for flushes.
    headroom_bytes: u64,
}

impl Engine {
    /// Returns what a new compaction may write, given that running ones may write `reserved_bytes`.
    pub(super) fn get_space_budget(&self, reserved_bytes: u64) -> Result<SpaceBudget> {
        let free_bytes = self.files.directory.get_free_bytes()?;
        // A quarter of the free space is always usable. Otherwise a nearly full disk could never be
        // compacted, although only compaction frees the space of deleted data.
        let headroom_bytes =
            HEADROOM_MEMTABLES.saturating_mul(self.options.memtable_bytes as u64).min(free_bytes / 4 * 3);
        Ok(SpaceBudget {
            max_output_bytes: (free_bytes - headroom_bytes).saturating_sub(reserved_bytes),
            headroom_bytes,
        })
    }

    pub(super) fn has_space_for_flush(&self) -> Result<bool> {
        let memtable_bytes = self.memtable_bytes.load(Ordering::Relaxed).max(0) as u64;
        Ok(self.files.directory.get_free_bytes()? > 2 * memtable_bytes)
    }
}

impl SpaceBudget {
    /// Fails if other writers have used half of the headroom, so that a running compaction is
    /// abandoned before it makes a flush fail.
    pub fn check_headroom(self, directory: &Directory) -> Result<()> {
        let (free_bytes, min_free_bytes) = (directory.get_free_bytes()?, self.headroom_bytes / 2);
        if free_bytes >= min_free_bytes {
            return Ok(());
        }
        let (free_size, min_free_size) = (ByteSize(free_bytes), ByteSize(min_free_bytes));
        Err(create_space_error(directory, format_args!("{free_size} is free, and flushes need {min_free_size}")))
    }

    /// Returns the error for a merge of `input_bytes` whose output exceeds this budget.
    pub fn create_error(self, directory: &Directory, input_bytes: u64) -> StoreError {
        let [input_size, max_size, headroom_size] =
            [input_bytes, self.max_output_bytes, self.headroom_bytes].map(ByteSize);
        let detail = format_args!(
            "merging {input_size} of tables writes more than the {max_size} available, \
             after {headroom_size} of headroom for flushes"
        );
        create_space_error(directory, detail)
    }
}

fn create_space_error(directory: &Directory, detail: std::fmt::Arguments<'_>) -> StoreError {
    let cause = io::Error::new(ErrorKind::StorageFull, format!("not enough free disk space to compact: {detail}"));
    StoreError::Io { path: directory.path().to_owned(), cause }
}

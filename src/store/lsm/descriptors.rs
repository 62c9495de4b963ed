//! The storage engine's share of the process's file descriptors.

use rustix::process::{Resource, getrlimit};

const MIN_DESCRIPTOR_BUDGET: usize = 64;
/// Descriptors outside the SSTable cache: two each for locks, log segments and manifests, one for the
/// reserve file, and the rest for directory syncs, listings and log replay.
const NON_SSTABLE_DESCRIPTORS: usize = 16;

/// Returns the maximum number of file descriptors that a store keeps open: a quarter of the soft
/// `RLIMIT_NOFILE`, and at least 64. A store reads it when it opens, so raise the limit before that.
pub fn get_descriptor_budget() -> usize {
    let soft_limit = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    (soft_limit / 4).max(MIN_DESCRIPTOR_BUDGET)
}

/// Returns the part of [`get_descriptor_budget`] that SSTables may use.
pub(super) fn get_sstable_descriptor_budget() -> usize {
    get_descriptor_budget() - NON_SSTABLE_DESCRIPTORS
}

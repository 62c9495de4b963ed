//! Checked and decoded blocks, shared by all SSTables.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::index::Index;
use crate::store::Result;

/// An SSTable's number and an offset in it.
type BlockKey = (u64, u64);

/// What an entry costs beyond its bytes.
const OVERHEAD: usize = 128;

/// A larger block holds a large value, which would push out many useful blocks.
const MAX_CACHED_BLOCK_BYTES: usize = 256 << 10;

/// To put an uncompressed block in the cache, in place of another, costs about as much as reading
/// it from the page cache. So only some misses do, and a block that is read often soon gets in.
const ADMIT_ONE_IN: usize = 7;

/// Indexes have their own share, so that a stream of data blocks cannot push them out.
pub struct Caches {
    blocks: Cache<BlockKey, Bytes, Size>,
    indexes: Cache<BlockKey, Arc<Index>, Size>,
    plain_misses: AtomicUsize,
}

impl Caches {
    pub fn new(bytes: usize) -> Self {
        let (blocks, indexes) = (bytes - bytes / 3, bytes / 3);
        Self {
            blocks: Cache::with_weighter(blocks / 2048 + 1, blocks as u64, Size),
            indexes: Cache::with_weighter(indexes / 8192 + 1, indexes as u64, Size),
            plain_misses: 0.into(),
        }
    }

    pub(super) fn block(
        &self,
        block_key: BlockKey,
        stored_bytes: usize,
        read: impl FnOnce() -> Result<Bytes>,
    ) -> Result<Bytes> {
        if let Some(block) = self.blocks.get(&block_key) {
            prefetch(&block);
            return Ok(block);
        }
        let block = read()?;
        let was_compressed = block.len() > stored_bytes;
        let is_admitted = was_compressed || self.plain_misses.fetch_add(1, Relaxed).is_multiple_of(ADMIT_ONE_IN);
        if is_admitted && block.len() <= MAX_CACHED_BLOCK_BYTES {
            self.blocks.insert(block_key, block.clone());
        }
        Ok(block)
    }

    /// Filters compete with the data blocks, and win where there is far too much data to cache.
    pub(super) fn filter(&self, index_partition: BlockKey, read: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let keep = |filter: &Bytes| self.blocks.insert(index_partition, filter.clone());
        self.blocks.get(&index_partition).map_or_else(|| read().inspect(keep), Ok)
    }

    pub(super) fn cached_index(&self, block_key: BlockKey) -> Option<Arc<Index>> {
        self.indexes.get(&block_key)
    }

    pub(super) fn index(&self, block_key: BlockKey, read: impl FnOnce() -> Result<Arc<Index>>) -> Result<Arc<Index>> {
        self.indexes
            .get(&block_key)
            .map(Ok)
            .unwrap_or_else(|| read().inspect(|new| self.indexes.insert(block_key, new.clone())))
    }
}

/// A search of a block would wait for memory once at each step. This waits for all of it at once.
fn prefetch(block: &[u8]) {
    std::hint::black_box(block.iter().step_by(64).take(128).fold(0, |sum, byte| sum ^ byte));
}

/// Allocators round a size up to one of four in each power of two, which for a usual block is a fifth more.
fn allocated(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(16))
}

#[derive(Clone)]
struct Size;

impl Weighter<BlockKey, Bytes> for Size {
    fn weight(&self, _: &BlockKey, block: &Bytes) -> u64 {
        (allocated(block.len()) + OVERHEAD) as u64
    }
}

impl Weighter<BlockKey, Arc<Index>> for Size {
    fn weight(&self, _: &BlockKey, index: &Arc<Index>) -> u64 {
        (allocated(index.memory()) + OVERHEAD) as u64
    }
}

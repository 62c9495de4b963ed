//! What a store with local files reports about itself and its tables.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StoreStats {
    pub is_drained: bool,
    pub takes_writes: bool,
    pub is_flushing: bool,
    pub flushes: u64,
    /// What has been written since the last flush began takes this much memory.
    pub memtable_bytes: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TableStats {
    #[serde(rename = "tables")]
    pub sstables: u64,
    #[serde(rename = "table_bytes")]
    pub sstable_bytes: u64,
    /// A row counts once for each table or memtable that has it.
    pub rows: u64,
    /// These two include what has since been overwritten.
    pub memtable_entries: u64,
    pub memtable_bytes: u64,
    pub flushes: u64,
    pub compactions: u64,
    pub awaits_compaction: bool,
    /// The rows of the tables being compacted. Those that several have make one merged row.
    pub rows_to_merge: u64,
    pub rows_merged: u64,
}

impl TableStats {
    /// Running or due.
    pub fn pending_compactions(&self) -> u64 {
        u64::from(self.awaits_compaction) + u64::from(self.rows_to_merge > 0)
    }
}

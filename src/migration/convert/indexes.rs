//! Builds a converted table's indexes by sorting their entries.

use anyhow::Result;
use tokio::runtime::Runtime;

use super::pipeline::Pipeline;
use super::record::{CellVersion, Content, Record};
use super::sorter::Sorter;
use super::spill::SpillFile;
use crate::cassandra_files::partition::CellValue;
use crate::db::{ColumnFamily, Db};
use crate::store::{IndexWrite, TableHandle};

/// Below every timestamp that the store gives to a later change of an entry.
const ENTRY_TIMESTAMP: i64 = 0;

impl Pipeline<'_> {
    /// Scans `family` once, and returns the entries of each of `index_tables` that are live at `now_seconds`.
    pub fn sort_index_entries(
        &self,
        db: &Db,
        runtime: &Runtime,
        family: &ColumnFamily,
        index_tables: &[&TableHandle],
        now_seconds: i64,
    ) -> Result<Vec<Vec<SpillFile>>> {
        let mut sorter = Sorter::new(self.spill_directory, index_tables.len(), self.limits.sort_buffer_bytes);
        let push_entry = |IndexWrite { table, decorated_key, name, expiry, .. }| {
            let Some(table_index) = index_tables.iter().position(|other| other.get_id() == table.get_id()) else {
                return Ok(());
            };
            let value = match expiry {
                Some(expiry) => CellValue::Expiring {
                    value: Vec::new(),
                    ttl: (expiry - now_seconds).try_into()?,
                    expiration_time: expiry.try_into()?,
                },
                None => CellValue::Live(Vec::new()),
            };
            let (timestamp, original_name) = (ENTRY_TIMESTAMP, Vec::new());
            let version =
                CellVersion { timestamp, value, original_name, sstable_max_timestamp: i64::MAX, replica_index: 0 };
            sorter.push(table_index, &decorated_key, Record { name, content: Content::Cell(version) })
        };
        runtime.block_on(db.scan_index_entries(family, now_seconds, push_entry))?;
        sorter.finish()
    }
}

//! A table that is filled for one query, and is then read as any other.

use super::{ColumnFamily, Result, Session};
use crate::model::cell::Stamp;
use crate::model::ordered::SmallBytes;
use crate::model::schema::ColumnFamilyDef;
use crate::store::{MemoryTable, RowBuilder};

pub struct VirtualTable(pub(super) ColumnFamily);

pub struct VirtualTableBuilder {
    def: ColumnFamilyDef,
    table: MemoryTable,
}

impl VirtualTableBuilder {
    pub fn new(def: ColumnFamilyDef) -> Self {
        Self { def, table: MemoryTable::default() }
    }

    /// Adds cells, as names and values, to a row. There must be at least one.
    pub fn add_cells(&mut self, session: &Session, key: &[u8], cells: &[(SmallBytes, Vec<u8>)]) -> Result<()> {
        let mut builder = RowBuilder::default();
        let stamp = Stamp { timestamp: session.db.clock.micros(), local_write_time: 0 };
        for (name, value) in cells {
            builder.put([&[], &self.def.comparator.sort_key(name).unwrap_or_default()], &[], stamp, 0, Some(value));
        }
        self.table.insert(session.db.partitioner.decorated_key(key), builder.finish()?);
        Ok(())
    }

    pub fn build(self) -> VirtualTable {
        VirtualTable(ColumnFamily::new(self.def, self.table.into_handle(), Vec::new()))
    }
}

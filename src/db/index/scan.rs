//! Lists the entries of a family's indexes, for a loader that writes their tables itself.

use super::build::FULL_SCAN_LEVEL;
use crate::db::{ColumnFamily, Db, DbError};
use crate::store::{IndexOperation, IndexWrite, ReadHint, ReadOptions, RowCursor, Store, TableHandle};

impl ColumnFamily {
    pub fn list_index_tables(&self) -> impl Iterator<Item = &TableHandle> {
        self.indexes.iter().map(|index| &index.table)
    }
}

impl Db {
    /// Calls `visit` with each entry that is live at the second `now`, in the order of the family's rows.
    pub async fn scan_index_entries<E: From<DbError>>(
        &self,
        family: &ColumnFamily,
        now: i64,
        mut visit: impl FnMut(IndexWrite) -> Result<(), E>,
    ) -> Result<(), E> {
        let snapshot = self.store.pin_table(&family.table);
        let mut cursor = self.store.open_cursor(&snapshot, ReadOptions { now, level: FULL_SCAN_LEVEL });
        cursor.set_hint(|| ReadHint::for_whole_rows(usize::MAX));
        cursor.start_scan(&[]).map_err(DbError::from)?;
        while cursor.next_row().await.map_err(DbError::from)? {
            for index in &family.indexes {
                let mut remaining = Some(index.get_full_range());
                while let Some(mut byte_range) = remaining {
                    let entries;
                    (entries, remaining) = index.read_chunk(&mut cursor, &mut byte_range).await?;
                    for entry in &entries {
                        visit(index.create_write(cursor.get_decorated_key(), entry, IndexOperation::Insert))?;
                    }
                }
            }
        }
        Ok(())
    }
}

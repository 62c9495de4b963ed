//! Drops a column of a CQL 3 table, and deletes its cells.

use super::auth::Permission;
use super::index::FULL_SCAN_LEVEL;
use super::{ColumnFamily, Db, Result, Session, family_rules};
use crate::bail_invalid;
use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange};
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::composite;
use crate::store::{ReadHint, ReadOptions, RowCursor, Store};

const MAX_DELETIONS_PER_WRITE: usize = 1024;

impl Session {
    /// The cells are deleted first, so that an interrupted drop leaves none without a column. Those that are written
    /// meanwhile are deleted afterwards.
    pub async fn drop_column(&self, keyspace: &str, table: &str, name: &str) -> Result<()> {
        self.check_family_change(keyspace, table, Permission::Alter)?;
        let remove_column = |def: &mut ColumnFamilyDef| {
            if def.storage.is_compact() {
                bail_invalid!("Cannot drop columns from a non-CQL3 table");
            }
            if def.columns.extract_if(.., |column| column.name == name.as_bytes()).next().is_none() {
                bail_invalid!("Column {name:.100} was not found in table {table}");
            }
            def.declare_collections();
            Ok(())
        };
        let catalog = self.db.catalog.load_full();
        let family = catalog.keyspace(keyspace)?.family(table)?;
        let mut changed = family.def.clone();
        remove_column(&mut changed)?;
        family_rules::check(changed, Some(&family.def), &catalog)?;

        let (session, stored_name) = (Self::trusted(self.db.clone()), family.def.stored_name(name.as_bytes()));
        let stored_name = &stored_name.unwrap_or_default();
        self.db.delete_column_cells(&session, family, stored_name, i64::MAX).await?;
        self.alter_family(keyspace, table, remove_column).await?;
        self.db.store.wait_for_in_flight_writes(self.db.catalog.load().revision).await?;
        // A later cell is of a column that has been added again.
        self.db.delete_column_cells(&session, family, stored_name, self.unique_micros()).await
    }
}

impl Db {
    async fn delete_column_cells(
        &self,
        session: &Session,
        family: &ColumnFamily,
        stored_name: &[u8],
        max_timestamp: i64,
    ) -> Result<()> {
        let (def, snapshot) = (&family.def, self.store.pin_table(&family.table));
        let mut cursor =
            self.store.open_cursor(&snapshot, ReadOptions { now: self.clock.second(), level: FULL_SCAN_LEVEL });
        cursor.set_hint(|| ReadHint::for_whole_rows(usize::MAX));
        cursor.start_scan(&[])?;
        // Each is a key, a cell's stored name and its timestamp.
        let mut deletions = Vec::new();
        while cursor.next_row().await? {
            let key = ordered::to_small_bytes(self.partitioner.key_of(cursor.get_decorated_key()));
            let mut remaining = Some(ByteRange::all());
            while let Some(byte_range) = remaining.take() {
                let visit = |name: &[u8], cell: &Cell<'_>| {
                    let is_of_column = composite::split_encoded(name, def.storage.get_prefix_component_count())
                        .is_some_and(|(_, rest)| rest.starts_with(stored_name));
                    if is_of_column && (def.is_counter() || cell.stamp.timestamp <= max_timestamp) {
                        deletions.push((key.clone(), ordered::to_small_bytes(name), cell.stamp.timestamp));
                    }
                    if deletions.len() == MAX_DELETIONS_PER_WRITE {
                        remaining = Some(ByteRange { start: ordered::just_after(name), end: None });
                    }
                    remaining.is_none()
                };
                cursor.slice(&byte_range, false, visit).await?;
                if remaining.is_some() {
                    self.write_deletions(session, family, &std::mem::take(&mut deletions)).await?;
                }
            }
        }
        self.write_deletions(session, family, &deletions).await
    }

    async fn write_deletions(
        &self,
        session: &Session,
        family: &ColumnFamily,
        deletions: &[(ordered::SmallBytes, ordered::SmallBytes, i64)],
    ) -> Result<()> {
        let (catalog, def) = (self.catalog.load_full(), &family.def);
        // A truncated or dropped table has none of these cells.
        if deletions.is_empty() || catalog.find_current_family(family).is_none() {
            return Ok(());
        }
        let mut write = session.begin_write(&catalog)?;
        for (key, name, timestamp) in deletions {
            write.row_in(Some(&def.keyspace), &def.name, key, |row| {
                row.delete_stored_range(ByteRange::only(name), *timestamp)
            })?;
        }
        Ok(self.store.wait_durable(write.commit(FULL_SCAN_LEVEL).await?).await?)
    }
}

//! Reads of rows by their keys.

use std::sync::Arc;

use smallvec::SmallVec;

use super::names::{self, ColumnParent, NameBudget};
use super::selection::Selection;
use super::{AccessLevel, Bounds, ColumnFamily, Consistency, Db, Output, Path, Predicate, Result, Session, Slice};
use crate::bail_invalid;
use crate::model::ordered::SmallBytes;
use crate::store::{AnyCursor, ReadOptions, RowCursor, Store};

/// A checked read of one column family, still to be told its rows.
pub struct Read<'a> {
    pub(super) session: &'a Session,
    pub(super) db: &'a Db,
    pub(super) family: Arc<ColumnFamily>,
    pub(super) selection: Selection,
    pub(super) level: Consistency,
}

impl Session {
    #[inline]
    pub fn read(&self, parent: Path<'_>, predicate: &Predicate<'_>, consistency: Consistency) -> Result<Read<'_>> {
        self.prepare_read(parent, consistency, |_, column_parent| Selection::new(column_parent, predicate))
    }

    /// As [`Self::read`], except that an empty predicate takes everything.
    pub fn read_to_count(
        &self,
        parent: Path<'_>,
        predicate: &Predicate<'_>,
        consistency: Consistency,
    ) -> Result<Read<'_>> {
        match predicate {
            Predicate { names: None, slice: None } => self.read(parent, &Slice::all().into(), consistency),
            _ => self.read(parent, predicate, consistency),
        }
    }

    /// A read of one column, or of one whole super column.
    pub fn read_path(&self, path: Path<'_>, consistency: Consistency) -> Result<Read<'_>> {
        let parent = Path { super_column: path.column.and(path.super_column), ..path };
        self.prepare_read(parent, consistency, |family, column_parent| {
            ColumnParent::of_columns(&family.def, path.super_column)?;
            match path.column.or(path.super_column) {
                Some(name) => Selection::named(column_parent, &[name]),
                None => bail_invalid!("a path in the standard column family {} needs a column", family.def.name),
            }
        })
    }

    /// A read of several slices, which may overlap and come in any order. None means the whole row.
    pub fn read_slices(
        &self,
        parent: Path<'_>,
        slices: &[Bounds<'_>],
        reversed: bool,
        count: i32,
        consistency: Consistency,
    ) -> Result<Read<'_>> {
        self.prepare_read(parent, consistency, |family, column_parent| {
            if family.def.is_super() {
                bail_invalid!("get_multi_slice does not support super columns");
            }
            let whole_row = [Bounds::default()];
            Selection::slices(column_parent, if slices.is_empty() { &whole_row } else { slices }, reversed, count)
        })
    }

    #[inline]
    fn prepare_read(
        &self,
        parent: Path<'_>,
        consistency: Consistency,
        select: impl FnOnce(&ColumnFamily, &ColumnParent<'_>) -> Result<Selection>,
    ) -> Result<Read<'_>> {
        let catalog = self.db.catalog.load();
        let (keyspace, family) = match self.family(&catalog, parent.keyspace, parent.family, AccessLevel::Read) {
            Ok((keyspace, family)) => (Some(keyspace), family.clone()),
            Err(error) => (None, self.build_system_family(parent, error)?),
        };
        let selection = select(&family, &ColumnParent::new(&family.def, parent.super_column)?)?;
        keyspace.map_or(Ok(()), |keyspace| consistency.check_read(&keyspace.def, &self.db.node))?;
        Ok(Read { session: self, db: &self.db, family, selection, level: consistency })
    }
}

impl Read<'_> {
    pub fn is_counter(&self) -> bool {
        self.family.def.is_counter()
    }

    /// Gives a row for each distinct key, whether it exists or not. Returns their number.
    pub async fn keys<O: Output>(&self, keys: &[&[u8]], output: &mut O) -> Result<usize> {
        let (mut ids, mut budget) =
            (SmallVec::<SmallBytes, 1>::with_capacity(keys.len().min(1024)), NameBudget::default());
        for key in keys {
            names::check_key(&self.family.def, key)?;
            budget.charge(key.len())?;
            ids.push(self.db.partitioner.decorated_key(key));
        }
        // In ring order, neighbours share blocks.
        ids.sort_unstable_by(|a, b| a[..].cmp(b));
        ids.dedup();

        let (store, activity, start_time) = (&self.db.store, &self.family.activity, self.db.clock.micros());
        let snapshot = store.pin_table(&self.family.table);
        let mut cursor =
            store.open_cursor(&snapshot, ReadOptions { now: self.db.client_second(start_time), level: self.level });
        cursor.set_hint(|| self.selection.get_hint(ids.len()));
        for (index, id) in ids.iter().enumerate() {
            cursor.seek(id, &ids[index + 1..]).await?;
            let count = self.emit(&self.selection, &mut cursor, output).await?;
            if O::NEEDS_ABSENCE && count == 0 && !self.selection.has_any_entry(&mut cursor).await? {
                output.row_is_absent();
            }
            activity.sstables_per_read.record(cursor.get_sstable_count());
        }
        activity.reads.record_shared(self.db.micros_since(start_time), ids.len() as u64);
        self.session.trace(|| {
            format!("Read {} rows of {}.{} by key", ids.len(), self.family.def.keyspace, self.family.def.name)
        });
        Ok(ids.len())
    }

    /// Gives the current row to `output`, and returns its count.
    #[inline(always)]
    pub(super) fn emit(
        &self,
        selection: &Selection,
        cursor: &mut AnyCursor<'_>,
        output: &mut impl Output,
    ) -> impl Future<Output = Result<usize>> {
        selection.emit(&self.family.def, self.db.partitioner, cursor, output)
    }
}

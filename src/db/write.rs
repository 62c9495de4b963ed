//! Writes. A call's mutations are all checked before any is applied, and then go into the log as
//! one record.

mod exact;

use smallvec::SmallVec;

use super::names::{self, ColumnParent, Encoded, MAX_NAME_BYTES, NameBudget};
use super::{
    AccessLevel, Catalog, Column, ColumnFamily, Consistency, Path, Predicate, RequiredPermission, Result, Session,
};
use crate::bail_invalid;
use crate::model::cell::{MAX_TTL_SECONDS, Stamp};
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::schema::KeyspaceDef;
use crate::store::{
    CasPrecondition, CommitToken, CounterMutation, RowBuilder, Store, StoreError, TableWrite, WriteBatch, WriteOptions,
    create_boxed,
};

/// Collects the mutations of one call, whose values it borrows for `'a`.
pub struct Write<'c, 'a> {
    session: &'c Session,
    pub(super) catalog: &'c Catalog,
    /// The second from which TTLs count.
    pub(super) now: i64,
    /// The real time in microseconds, from which a tombstone's grace counts.
    start_time: i64,
    builder: RowBuilder<'a>,
    scratch: Encoded,
    budget: NameBudget,
    batch: WriteBatch<'c>,
    /// Set for a conditional write.
    pub(super) precondition: Option<CasPrecondition<'c>>,
    is_atomic: bool,
    /// How many rows each family was given, in the order of table ids.
    row_counts: SmallVec<(&'c ColumnFamily, &'c KeyspaceDef, u64), 4>,
}

/// The mutations of one row of one family.
pub struct RowWrite<'w, 'c, 'a> {
    write: &'w mut Write<'c, 'a>,
    family: &'c ColumnFamily,
    id: SmallBytes,
    counters: CounterMutation,
    /// The lowest timestamp that the client gave.
    lowest_timestamp: i64,
}

impl Session {
    /// Applies what `collect` gives, at the consistency level that it returns. The session must have a keyspace.
    #[inline]
    pub async fn write<'a, E: From<super::DbError>>(
        &self,
        collect: impl for<'c> FnOnce(&mut Write<'c, 'a>) -> std::result::Result<Consistency, E>,
    ) -> std::result::Result<CommitToken, E> {
        let catalog = self.db.catalog.load();
        let mut write = self.begin_write(&catalog)?;
        self.keyspace_name()?;
        let consistency = collect(&mut write)?;
        Ok(write.commit(consistency).await?)
    }

    #[inline]
    pub fn begin_write<'c, 'a>(&'c self, catalog: &'c Catalog) -> Result<Write<'c, 'a>> {
        self.authorize(RequiredPermission::Login)?;
        let start_time = self.db.clock.micros();
        Ok(Write {
            session: self,
            catalog,
            now: self.db.client_second(start_time),
            start_time,
            builder: RowBuilder::default(),
            scratch: Encoded::default(),
            budget: NameBudget::default(),
            batch: WriteBatch::default(),
            precondition: None,
            is_atomic: false,
            row_counts: SmallVec::new(),
        })
    }
}

impl<'c, 'a> Write<'c, 'a> {
    pub(super) fn session(&self) -> &'c Session {
        self.session
    }

    /// As [`Self::row_in`], in the session's keyspace.
    #[inline]
    pub fn row<E: From<super::DbError>>(
        &mut self,
        family: &str,
        key: &[u8],
        collect: impl FnOnce(&mut RowWrite<'_, 'c, 'a>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.row_in(None, family, key, collect)
    }

    /// Takes the mutations that `collect` gives for a row.
    #[inline]
    pub fn row_in<E: From<super::DbError>>(
        &mut self,
        keyspace: Option<&str>,
        family: &str,
        key: &[u8],
        collect: impl FnOnce(&mut RowWrite<'_, 'c, 'a>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (keyspace, family) = self.session.family(self.catalog, keyspace, family, AccessLevel::Write)?;
        names::check_key(&family.def, key)?;
        self.budget.charge(2 * key.len())?;
        match self.row_counts.binary_search_by_key(&family.table.get_id(), |(known, ..)| known.table.get_id()) {
            Ok(index) => self.row_counts[index].2 += 1,
            Err(index) => self.row_counts.insert(index, (family, &keyspace.def, 1)),
        }
        let id = self.session.db.partitioner.decorated_key(key);
        let mut row =
            RowWrite { write: self, family, id, counters: CounterMutation::default(), lowest_timestamp: i64::MAX };
        collect(&mut row)?;
        Ok(row.finish()?)
    }

    /// Forgets what was collected.
    pub(super) fn discard(&mut self) {
        self.batch = WriteBatch::default();
    }

    /// Asks a cluster for all or nothing, which the embedded store gives anyway.
    pub fn make_atomic(&mut self) {
        self.is_atomic = true;
    }

    /// As [`Self::make_atomic`], and refuses what Cassandra does not take in an atomic batch.
    pub fn check_atomic(&mut self) -> Result<()> {
        self.make_atomic();
        if !self.batch.counters.is_empty() {
            bail_invalid!("counter mutations are not allowed in atomic batches");
        }
        Ok(())
    }

    /// Applies the mutations. Call it once. A conditional write can fail with a conflict, for
    /// [`super::ConflictBackoff`].
    #[inline]
    pub async fn commit(&mut self, consistency: Consistency) -> Result<CommitToken> {
        let Self { session, catalog, batch, precondition, is_atomic, start_time, row_counts, .. } = self;
        let (db, start_time) = (&*session.db, *start_time);
        if batch.is_empty() && precondition.is_none() {
            return Ok(CommitToken::default());
        }
        let mut needs_indexes = precondition.is_some();
        for (family, keyspace, _) in row_counts.iter() {
            if family.def.is_counter() {
                consistency.check_counter_write(&family.def)?;
            }
            consistency.check_write(keyspace, &db.node)?;
            needs_indexes |= !family.indexes.is_empty();
        }
        batch.merge_duplicate_rows()?;

        let now = start_time.div_euclid(1_000_000);
        let options =
            WriteOptions { level: consistency, is_atomic: *is_atomic, catalog_revision: catalog.revision, now };
        let result = if needs_indexes { None } else { Some(db.store.apply(batch, options).await) };
        let token = match result {
            None | Some(Err(StoreError::StaleCatalog)) => {
                let families: SmallVec<&ColumnFamily, 4> = row_counts.iter().map(|(family, ..)| *family).collect();
                create_boxed(|| db.apply_with_indexes(batch, &families, precondition.as_ref(), options)).await?
            }
            Some(result) => result?,
        };
        *precondition = None;
        let (micros, all_rows) = (db.micros_since(start_time), row_counts.iter().map(|(.., rows)| rows).sum::<u64>());
        row_counts
            .iter()
            .for_each(|(family, _, rows)| family.activity.writes.record_shared(micros * rows / all_rows, *rows));
        session.trace(|| format!("Added {all_rows} rows to the commit log and the memtables"));
        Ok(token)
    }
}

#[inline(always)]
fn check_value(family: &ColumnFamily, name: &[u8], encoded_name: &[u8], value: &[u8]) -> Result<()> {
    if let Err(cause) = family.validator(encoded_name).validate(value) {
        let (def, name) = (&family.def, family.def.column_comparator().text(name));
        bail_invalid!("({cause}) [{}][{}][{name:.100}] failed validation", def.keyspace, def.name);
    }
    if value.len() >= MAX_NAME_BYTES && family.is_indexed(encoded_name) {
        bail_invalid!("an indexed value must have fewer than {MAX_NAME_BYTES} bytes, not {}", value.len());
    }
    Ok(())
}

impl<'c, 'a> RowWrite<'_, 'c, 'a> {
    /// Whether the table has a default TTL. Only then may a column's TTL be 0, which overrides it.
    pub fn has_default_ttl(&self) -> bool {
        self.family.def.get_default_ttl() != 0
    }

    #[inline]
    pub fn put(&mut self, super_column: Option<&[u8]>, columns: &[Column<'a>]) -> Result<()> {
        self.check_counters(false)?;
        let family = self.family;
        let column_parent = ColumnParent::of_columns(&family.def, super_column)?;
        let default_ttl = family.def.get_default_ttl();
        let Write { builder, scratch, budget, now, .. } = &mut *self.write;
        for column in columns {
            let (name, original_name) = column_parent.encode(column.name, scratch)?;
            let Some(value) = column.value else { bail_invalid!("a column needs a value") };
            let Some(timestamp) = column.timestamp else { bail_invalid!("a column needs a timestamp") };
            let ttl = match column.ttl {
                None => default_ttl,
                Some(0) if default_ttl != 0 => 0,
                Some(ttl @ 1..=MAX_TTL_SECONDS) => ttl.cast_unsigned(),
                Some(ttl) => bail_invalid!("a ttl must be 1 to {MAX_TTL_SECONDS} seconds, not {ttl}"),
            };
            check_value(family, column.name, name, value)?;
            budget.charge(column_parent.prefix.len() + name.len() + original_name.len())?;
            builder.put(
                [&column_parent.prefix, name],
                original_name,
                Stamp { timestamp, local_write_time: *now },
                ttl,
                Some(value),
            );
            self.lowest_timestamp = self.lowest_timestamp.min(timestamp);
        }
        Ok(())
    }

    pub fn add(&mut self, super_column: Option<&[u8]>, counters: &[(&[u8], i64)]) -> Result<()> {
        self.check_counters(true)?;
        let column_parent = ColumnParent::of_columns(&self.family.def, super_column)?;
        let mut scratch = Encoded::default();
        for &(name, amount) in counters {
            let (name, original_name) = column_parent.encode(name, &mut scratch)?;
            let mut stored = ordered::to_small_bytes(&column_parent.prefix);
            stored.extend_from_slice_copy(name);
            self.write.budget.charge(2 * (stored.len() + original_name.len()))?;
            self.counters.add(stored, original_name, amount);
        }
        Ok(())
    }

    /// Removes a row, a super column or a column. Only counters are removed without a timestamp.
    pub fn remove(&mut self, path: Path<'_>, timestamp: Option<i64>) -> Result<()> {
        self.check_counters(timestamp.is_none())?;
        if path.column.is_some() {
            ColumnParent::of_columns(&self.family.def, path.super_column)?;
        }
        let named = path.column.map(|name| Predicate { names: Some(vec![name]), slice: None });
        self.delete(path.super_column, named.as_ref(), timestamp)
    }

    /// Deletes what the predicate names in the row or super column, or else all of that.
    pub fn delete(
        &mut self,
        super_column: Option<&[u8]>,
        predicate: Option<&Predicate<'_>>,
        timestamp: Option<i64>,
    ) -> Result<()> {
        let column_parent = ColumnParent::new(&self.family.def, super_column)?;
        let stamp = match timestamp {
            _ if self.family.def.is_counter() => None,
            Some(timestamp) => Some(Stamp { timestamp, local_write_time: self.write.start_time.div_euclid(1_000_000) }),
            None => bail_invalid!("a deletion in column family {} needs a timestamp", self.family.def.name),
        };
        self.lowest_timestamp = self.lowest_timestamp.min(stamp.map_or(i64::MAX, |stamp| stamp.timestamp));
        match predicate {
            None => self.delete_range(column_parent.range_of_all(), stamp, false),
            Some(Predicate { names: Some(names), .. }) => names
                .iter()
                .try_for_each(|name| self.delete_range(column_parent.range_of(name)?, stamp, !column_parent.is_outer)),
            Some(Predicate { slice: Some(slice), .. }) => {
                self.delete_range(column_parent.range_between(slice.bounds, slice.reversed)?, stamp, false)
            }
            Some(_) => bail_invalid!("a deletion's predicate needs column_names or slice_range"),
        }
    }

    /// Deletes a range of stored names, such as one of [`super::Clustering::get_byte_ranges`].
    pub fn delete_stored_range(&mut self, byte_range: ByteRange, timestamp: i64) -> Result<()> {
        let stamp = Stamp { timestamp, local_write_time: self.write.start_time.div_euclid(1_000_000) };
        self.delete_range(byte_range, (!self.family.def.is_counter()).then_some(stamp), false)
    }

    fn delete_range(&mut self, byte_range: ByteRange, stamp: Option<Stamp>, is_one_column: bool) -> Result<()> {
        self.write.budget.charge(2 * byte_range.start.len())?;
        match stamp {
            None => self.counters.delete(byte_range),
            Some(stamp) if is_one_column => self.write.builder.put([&[], &byte_range.start], &[], stamp, 0, None),
            Some(stamp) => self.write.builder.delete(byte_range, stamp),
        }
        Ok(())
    }

    #[inline]
    fn check_counters(&self, is_for_counters: bool) -> Result<()> {
        let name = &self.family.def.name;
        match (self.family.def.is_counter(), is_for_counters) {
            (true, false) => bail_invalid!("invalid operation for the counter column family {name}"),
            (false, true) => bail_invalid!("invalid counter operation for column family {name}, which has no counters"),
            _ => Ok(()),
        }
    }

    #[inline]
    fn finish(self) -> Result<()> {
        let table = &self.family.table;
        if !self.counters.is_empty() {
            self.write.batch.counters.push(TableWrite { table, decorated_key: self.id, mutation: self.counters });
            return Ok(());
        }
        if self.write.builder.is_empty() {
            return Ok(());
        }
        let db = &self.write.session.db;
        db.timestamp_unit_checker.check(&db.store, self.family, &self.id, self.lowest_timestamp, self.write.now);
        self.write.batch.rows.push(TableWrite {
            table,
            decorated_key: self.id,
            mutation: self.write.builder.finish()?,
        });
        Ok(())
    }
}

//! Compare and set. The store orders the conditional writes to one row, so they are linearizable with one another.
//! As in Cassandra, plain writes do not wait for them.

use super::names::{self, ColumnParent};
use super::selection::Selection;
use super::{AccessLevel, Bounds, Column, ConflictBackoff, Consistency, Output, Result, Session, Write};
use crate::bail_invalid;
use crate::model::cell::Cell;
use crate::store::{AnyCursor, CommitToken, ReadOptions, RowCursor, Store};

pub struct Cas<'r, 'a> {
    pub family: &'a str,
    pub key: &'a [u8],
    /// The values that columns must have, where none means absent. If empty, the row must be empty.
    pub expected: &'r [Column<'a>],
    /// Their timestamps are replaced by the server's.
    pub updates: &'r [Column<'a>],
    pub serial: Consistency,
    pub commit: Consistency,
}

impl Write<'_, '_> {
    /// Locks the one row of a conditional write until it is applied, and returns its timestamp.
    pub async fn lock_row(
        &mut self,
        keyspace: Option<&str>,
        family: &str,
        key: &[u8],
        serial: Consistency,
        commit: Consistency,
    ) -> Result<i64> {
        let session = self.session();
        // It tells its client what the row holds.
        session.family(self.catalog, keyspace, family, AccessLevel::Read)?;
        let (keyspace, family) = session.family(self.catalog, keyspace, family, AccessLevel::Write)?;
        if family.def.is_super() || family.def.is_counter() {
            bail_invalid!("a conditional write does not support super columns or counters");
        }
        if !serial.is_serial() {
            bail_invalid!("a condition needs the consistency level SERIAL or LOCAL_SERIAL");
        }
        names::check_key(&family.def, key)?;
        commit.check_write(&keyspace.def, &session.db.node)?;
        serial.check_available(&keyspace.def, &session.db.node)?;
        let id = session.db.partitioner.decorated_key(key);
        let precondition = session.db.store.begin_conditional_write(&family.table, &id, serial).await?;
        session.trace(|| "Locked the row for its conditions".into());
        Ok(session.db.unique_clock.next_micros_at_least(self.precondition.insert(precondition).min_timestamp))
    }
}

impl Session {
    /// Returns whether it was applied. If not, `current` is given the expected columns as they
    /// are, or else the row's first.
    pub async fn cas(&self, cas: &Cas<'_, '_>, current: &mut impl Output) -> Result<(bool, CommitToken)> {
        let mut backoff = ConflictBackoff::default();
        loop {
            match self.try_cas(cas, current).await {
                Err(error) if backoff.should_retry(&error).await => current.discard_rows(),
                result => return result,
            }
        }
    }

    async fn try_cas(&self, cas: &Cas<'_, '_>, current: &mut impl Output) -> Result<(bool, CommitToken)> {
        let (db, catalog) = (&*self.db, self.db.catalog.load_full());
        let mut write = self.begin_write(&catalog)?;
        let timestamp = Some(write.lock_row(None, cas.family, cas.key, cas.serial, cas.commit).await?);
        let (_, family) = self.family(&catalog, None, cas.family, AccessLevel::Read)?;
        // Collected first, so that a bad update is refused whether or not the condition holds.
        let updates: Vec<_> = cas.updates.iter().map(|&column| Column { timestamp, ..column }).collect();
        write.row(cas.family, cas.key, |row| row.put(None, &updates))?;

        let column_parent = ColumnParent::new(&family.def, None)?;
        let snapshot = db.store.pin_table(&family.table);
        let mut cursor = db.store.open_cursor(&snapshot, ReadOptions { now: write.now, level: cas.serial });
        let selection = match cas.expected {
            [] => Selection::slices(&column_parent, &[Bounds::default()], false, 1)?,
            expected => {
                Selection::named(&column_parent, &expected.iter().map(|column| column.name).collect::<Vec<_>>())?
            }
        };
        cursor.set_hint(|| selection.get_hint(1));
        cursor.seek(&db.partitioner.decorated_key(cas.key), &[]).await?;
        let is_applied = check_expected(cas.expected, &column_parent, &mut cursor).await?;
        if !is_applied {
            write.discard();
            selection.emit(&family.def, db.partitioner, &mut cursor, current).await?;
        }
        Ok((is_applied, write.commit(cas.commit).await?))
    }
}

async fn check_expected(
    expected: &[Column<'_>],
    column_parent: &ColumnParent<'_>,
    cursor: &mut AnyCursor<'_>,
) -> Result<bool> {
    let mut is_match = true;
    if expected.is_empty() {
        let visit = |_: &[u8], _: &Cell<'_>| {
            is_match = false;
            false
        };
        cursor.slice(&column_parent.range_of_all(), false, visit).await?;
    }
    for column in expected {
        let is_equal =
            cursor.read_cell(&column_parent.range_of(column.name)?.start, |cell| cell.value == column.value).await?;
        is_match &= is_equal.unwrap_or(column.value.is_none());
    }
    Ok(is_match)
}

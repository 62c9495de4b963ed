//! What a statement of either dialect does to one row, in the terms of Thrift's mutations.

use std::borrow::Cow;

use crate::bail_invalid;
use crate::db::{Bounds, Catalog, Column, Consistency, Predicate, Result, Session, Slice, Write};
use crate::model::ordered::{ByteRange, SmallBytes};
use crate::store::CommitToken;

pub struct Edit<'a> {
    pub keyspace: &'a str,
    pub family: &'a str,
    pub key: Cow<'a, [u8]>,
    pub super_column: Option<SmallBytes>,
    pub timestamp: Option<i64>,
    /// `None` is the table's default, and 0 is no expiry.
    pub ttl: Option<i32>,
    pub actions: Vec<Action<'a>>,
}

pub enum Action<'a> {
    Put(SmallBytes, Cow<'a, [u8]>),
    Add(SmallBytes, i64),
    Remove(SmallBytes),
    /// The names from one to the other.
    RemoveRange(SmallBytes, SmallBytes),
    /// The same, but just before the edit's own time, so that its new cells stay.
    Overwrite(SmallBytes, SmallBytes),
    /// A range of stored names.
    RemoveStored(Box<ByteRange>),
    RemoveAll,
}

impl Action<'_> {
    /// `amount` is the eight bytes of a number.
    pub fn add(name: SmallBytes, amount: &[u8], is_negated: bool) -> Result<Self> {
        let amount = amount.try_into().ok().map(i64::from_be_bytes);
        let amount = amount.and_then(|amount| if is_negated { amount.checked_neg() } else { Some(amount) });
        amount
            .map_or_else(|| bail_invalid!("a counter changes by a 64-bit number"), |amount| Ok(Self::Add(name, amount)))
    }
}

/// Applies them as one write. Those with no timestamp of their own share `timestamp`, or the time.
#[inline]
pub async fn write(
    session: &Session,
    catalog: &Catalog,
    edits: &[Edit<'_>],
    timestamp: Option<i64>,
    level: Consistency,
) -> Result<CommitToken> {
    let timestamp = timestamp.unwrap_or_else(|| session.unique_micros());
    let mut write = session.begin_write(catalog)?;
    write.make_atomic();
    edits.iter().try_for_each(|edit| edit.apply(&mut write, timestamp))?;
    write.commit(level).await
}

impl Edit<'_> {
    pub fn apply<'a>(&'a self, write: &mut Write<'_, 'a>, default_timestamp: i64) -> Result<()> {
        let timestamp = self.timestamp.unwrap_or(default_timestamp);
        self.apply_at(write, timestamp, timestamp)
    }

    /// As in Cassandra, `timestamp` replaces its own, and a deleted row or range keeps what the same batch writes.
    pub fn apply_conditionally<'a>(&'a self, write: &mut Write<'_, 'a>, timestamp: i64) -> Result<()> {
        self.apply_at(write, timestamp, timestamp.saturating_sub(1))
    }

    #[inline]
    fn apply_at<'a>(&'a self, write: &mut Write<'_, 'a>, timestamp: i64, range_timestamp: i64) -> Result<()> {
        let within = self.super_column.as_deref();
        write.row_in(Some(self.keyspace), self.family, &self.key, |row| {
            let ttl = self.ttl.filter(|&ttl| ttl != 0 || row.has_default_ttl());
            let range = |start, finish| Predicate::from(Slice { bounds: Bounds { start, finish }, ..Slice::all() });
            self.actions.iter().try_for_each(|action| match action {
                Action::Put(name, value) => {
                    row.put(within, &[Column { name, value: Some(value), timestamp: Some(timestamp), ttl }])
                }
                Action::Add(name, amount) => row.add(within, &[(name, *amount)]),
                Action::Remove(name) => {
                    row.delete(within, Some(&Predicate { names: Some(vec![name]), slice: None }), Some(timestamp))
                }
                Action::RemoveRange(start, finish) => {
                    row.delete(within, Some(&range(start, finish)), Some(range_timestamp))
                }
                Action::Overwrite(start, finish) => {
                    row.delete(within, Some(&range(start, finish)), Some(timestamp.saturating_sub(1)))
                }
                Action::RemoveStored(byte_range) => {
                    row.delete_stored_range(ByteRange::clone(byte_range), range_timestamp)
                }
                Action::RemoveAll => row.delete(within, None, Some(range_timestamp)),
            })
        })
    }
}

/// Counts what a statement's edits take, as `IN` repeats its values for each key.
#[derive(Default)]
pub struct EditBudget(usize);

impl EditBudget {
    const MAX_BYTES: usize = 128 << 20;

    pub fn charge(&mut self, edit: &Edit<'_>) -> Result<()> {
        let within = edit.super_column.as_ref().map_or(0, |name| name.len());
        self.charge_bytes(size_of::<Edit<'_>>() + edit.key.len() + within)?;
        self.charge_actions(&edit.actions)
    }

    pub fn charge_actions(&mut self, actions: &[Action<'_>]) -> Result<()> {
        let bytes = |action: &Action<'_>| match action {
            Action::Put(name, value) => name.len() + value.len(),
            Action::Add(name, _) | Action::Remove(name) => name.len(),
            Action::RemoveRange(name, _) | Action::Overwrite(name, _) => 2 * name.len(),
            Action::RemoveStored(byte_range) => size_of::<ByteRange>() + 2 * byte_range.start.len(),
            Action::RemoveAll => 0,
        };
        self.charge_bytes(actions.iter().map(|action| size_of::<Action<'_>>() + bytes(action)).sum())
    }

    pub fn charge_bytes(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > Self::MAX_BYTES {
            bail_invalid!("this statement would write more than the limit of {} MiB; split it", Self::MAX_BYTES >> 20);
        }
        Ok(())
    }
}

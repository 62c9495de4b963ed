//! Changes to several rows that survive a crash together or not at all, and their log record.

use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::cf_store::ColumnFamilyStore;
use crate::model::ordered::SmallBytes;
use crate::store::encoding::coding::{Input, put_bytes, put_number, put_signed};
use crate::store::encoding::encoded_row::{EncodedRowCursor, EntryStats};
use crate::store::encoding::row_mutation::RowMutation;

/// Readers see the changes appear in the order in which they were added.
#[derive(Default)]
pub struct LsmWriteBatch<'a> {
    pub(super) changes: SmallVec<(&'a Arc<ColumnFamilyStore>, SmallBytes, RowMutation), 1>,
}

impl<'a> LsmWriteBatch<'a> {
    pub fn push(&mut self, cf_store: &'a Arc<ColumnFamilyStore>, row: SmallBytes, mutation: RowMutation) {
        self.changes.push((cf_store, row, mutation));
    }

    pub(super) fn write_record(&self, last_timestamp: i64, out: &mut Vec<u8>) {
        put_signed(out, last_timestamp);
        put_number(out, self.changes.len() as u64);
        for (cf_store, row, mutation) in &self.changes {
            put_number(out, cf_store.id());
            put_bytes(out, row);
            put_bytes(out, &mutation.encoded_row);
        }
    }
}

/// A batch as read back from the log.
pub(super) struct LogRecord<'a> {
    /// The last timestamp that the server had given out.
    pub last_timestamp: i64,
    /// Each with its column family store's id and its row.
    pub changes: Vec<(u64, &'a [u8], RowMutation)>,
}

impl<'a> LogRecord<'a> {
    pub fn read(input: &mut Input<'a>) -> Option<Self> {
        let last_timestamp = input.signed()?;
        let changes = (0..input.number()?).map(|_| Some((input.number()?, input.bytes()?, mutation(input.bytes()?)?)));
        Some(Self { last_timestamp, changes: changes.collect::<Option<_>>()? })
    }
}

fn mutation(encoded_row: &[u8]) -> Option<RowMutation> {
    let encoded_row = Bytes::copy_from_slice(encoded_row);
    let mut cursor = EncodedRowCursor::over(encoded_row.clone())?;
    let mut stats = EntryStats::default();
    while cursor.forward()? {
        stats.count(&cursor.entry());
    }
    (stats.entries > 0).then_some(RowMutation { encoded_row, stats })
}

//! Works out counters' totals from what table files hold.

use std::collections::BTreeMap;

use anyhow::Context;
use bytes::Bytes;

use crate::cassandra_files::counter::CounterContext;
use crate::migration::chunk::{Cell, Content, Deletion};
use crate::model::ordered::ByteRange;
use crate::model::schema::ColumnFamilyDef;

/// What one file has of a counter.
pub struct Version {
    timestamp: i64,
    last_deleted: i64,
    context: CounterContext,
}

impl Version {
    pub fn new(value: &[u8], timestamp: i64, last_deleted: i64) -> anyhow::Result<Self> {
        let context = CounterContext::parse(value).context("a counter's value is not a list of shards")?;
        Ok(Self { timestamp, last_deleted, context })
    }
}

/// What all files have of one row.
#[derive(Default)]
pub struct CounterMerger {
    /// By super column and name.
    counters: BTreeMap<(Bytes, Bytes), Vec<Version>>,
    /// The deletions of the row, of super columns and of ranges, with their timestamps.
    deleted_ranges: Vec<(ByteRange, i64)>,
}

impl CounterMerger {
    pub fn add(&mut self, super_column: Bytes, name: Bytes, version: Version) {
        self.counters.entry((super_column, name)).or_default().push(version);
    }

    pub fn delete(&mut self, Cell { super_column, name, content }: Cell) {
        match content {
            Content::Deleted(Deletion { timestamp: last_deleted, .. }) => {
                let version = Version { timestamp: i64::MIN, last_deleted, context: CounterContext::default() };
                self.add(super_column, name, version);
            }
            Content::DeletedRange(byte_range, deletion) => self.deleted_ranges.push((*byte_range, deletion.timestamp)),
            Content::Value { .. } | Content::Total(_) => unreachable!("a counter family has no other cells"),
        }
    }

    /// The counters that are not deleted.
    pub fn compute_totals(&self, family: &ColumnFamilyDef) -> impl Iterator<Item = Cell> {
        self.counters.iter().filter_map(|((super_column, name), versions)| {
            let cell = Cell { super_column: super_column.clone(), name: name.clone(), content: Content::Total(0) };
            // The target rejects a name that cannot be encoded.
            let encoded_name = cell.encode_name(family).unwrap_or_default().start;
            let covering = (self.deleted_ranges.iter())
                .filter(|(byte_range, _)| byte_range.start <= encoded_name && byte_range.ends_after(&encoded_name));
            let covered_to = covering.map(|(_, timestamp)| timestamp).max();
            let last_deleted = versions.iter().map(|version| version.last_deleted).max()?;
            let is_live =
                |version: &&Version| version.timestamp >= last_deleted && Some(&version.timestamp) > covered_to;
            let mut context = CounterContext::default();
            versions.iter().filter(is_live).for_each(|version| context.merge(&version.context));
            let total = (!context.is_empty()).then(|| context.get_total())?;
            Some(Cell { content: Content::Total(total), ..cell })
        })
    }
}

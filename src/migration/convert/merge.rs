//! Interleaves sorted sources into one. It keeps every record, so its output can be merged again.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use anyhow::Result;

use super::record::{Record, RecordConsumer, RecordSource};
use crate::model::ordered::{SmallBytes, padded};

/// The next record of a source. The greatest is the first in sort order, and then of the first source.
struct SourceHead {
    record: Record,
    source_index: usize,
}

impl Ord for SourceHead {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.record.get_sort_key(), other.source_index).cmp(&(self.record.get_sort_key(), self.source_index))
    }
}

impl PartialOrd for SourceHead {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SourceHead {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SourceHead {}

pub struct MergedSource<'a> {
    sources: Vec<Box<dyn RecordSource + 'a>>,
    /// The last decorated key of each source.
    decorated_keys: Vec<SmallBytes>,
    /// The first bytes of the key, and the index, of each source whose row is not the current one. The next is last.
    waiting_sources: Vec<(u64, usize)>,
    /// The indexes of the sources that have the current row.
    current_sources: Vec<usize>,
    /// The source that is read next. The others of the current row have their next records in `heads`.
    active_source: Option<usize>,
    heads: BinaryHeap<SourceHead>,
}

impl<'a> MergedSource<'a> {
    pub fn new(sources: Vec<Box<dyn RecordSource + 'a>>) -> Self {
        Self {
            decorated_keys: vec![SmallBytes::new(); sources.len()],
            waiting_sources: Vec::new(),
            current_sources: (0..sources.len()).collect(),
            sources,
            active_source: None,
            heads: BinaryHeap::new(),
        }
    }

    /// Returns the first of `heads` and `record`, which is the next one of the source at `source_index`.
    fn select_first(&mut self, record: Option<Record>, source_index: usize) -> Option<Record> {
        let first = match record.map(|record| SourceHead { record, source_index }) {
            Some(head) => match self.heads.peek_mut() {
                Some(mut other) if *other > head => Some(std::mem::replace(&mut *other, head)),
                _ => Some(head),
            },
            None => self.heads.pop(),
        };
        self.active_source = first.as_ref().map(|head| head.source_index);
        first.map(|head| head.record)
    }
}

impl RecordSource for MergedSource<'_> {
    fn read_row(&mut self) -> Result<Option<SmallBytes>> {
        let Self { sources, decorated_keys, waiting_sources, current_sources, .. } = self;
        for source_index in current_sources.drain(..) {
            let Some(decorated_key) = sources[source_index].read_row()? else { continue };
            let prefix = u64::from_be_bytes(padded(&decorated_key));
            let mut position = waiting_sources.partition_point(|&(other_prefix, _)| other_prefix > prefix);
            position += waiting_sources[position..].partition_point(|&(other_prefix, other_index)| {
                other_prefix == prefix && decorated_keys[other_index][..] > decorated_key[..]
            });
            waiting_sources.insert(position, (prefix, source_index));
            decorated_keys[source_index] = decorated_key;
        }
        let Some((prefix, first_index)) = waiting_sources.pop() else { return Ok(None) };
        current_sources.push(first_index);
        let has_row = |&mut (other_prefix, other_index): &mut (u64, usize)| {
            other_prefix == prefix && decorated_keys[other_index] == decorated_keys[first_index]
        };
        while let Some((_, source_index)) = waiting_sources.pop_if(has_row) {
            current_sources.push(source_index);
            self.heads.extend(sources[source_index].read_record()?.map(|record| SourceHead { record, source_index }));
        }
        self.active_source = Some(first_index);
        Ok(Some(std::mem::take(&mut decorated_keys[first_index])))
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let Some(source_index) = self.active_source else { return Ok(None) };
        let record = self.sources[source_index].read_record()?;
        Ok(self.select_first(record, source_index))
    }

    fn read_record_after_cells(&mut self, consume: &mut RecordConsumer<'_>) -> Result<Option<Record>> {
        let Some(source_index) = self.active_source else { return Ok(None) };
        let source = &mut self.sources[source_index];
        let Some(other) = self.heads.peek() else { return source.read_record_after_cells(consume) };
        let record = source.read_record_after_cells(&mut |name, original_name, cell| {
            *name < *other.record.name && consume(name, original_name, cell)
        })?;
        Ok(self.select_first(record, source_index))
    }
}

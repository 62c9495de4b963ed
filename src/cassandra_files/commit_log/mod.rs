//! Replays a commit log: yields the updates that are in no SSTable and were not truncated.

mod legacy_mutation;
mod segment;

pub use self::segment::Segment;
use self::segment::{Frame, VERSION_3_0};
use super::directory::LiveSsTable;
use super::input::DataInput;
use super::partition::{PartitionUpdate, ReplayPosition};
use super::table::TableSchema;
use super::{Error, unfiltered};

/// The parts of the commit log whose updates of one table must not be replayed.
#[derive(Debug, Clone, Default)]
pub struct ReplayFilter {
    /// Sorted and disjoint; start exclusive, end inclusive.
    intervals: Vec<(ReplayPosition, ReplayPosition)>,
}

impl ReplayFilter {
    pub fn new(table: &TableSchema, sstables: &[LiveSsTable], segments: &[Segment]) -> Self {
        let last_segment_id = segments.last().map_or(i64::MIN, |segment| segment.id);
        let mut intervals = Vec::from_iter(table.truncation.map(|position| (ReplayPosition::NONE, position)));
        for LiveSsTable { descriptor, statistics, .. } in sstables {
            // Early releases of 1.1 took segment IDs from `nanoTime`, which can exceed all later IDs.
            let is_valid = |end: ReplayPosition| descriptor.get_version() >= "hf" || end.segment_id <= last_segment_id;
            intervals.extend(statistics.commit_log_intervals.iter().filter(|(_, end)| is_valid(*end)));
        }
        intervals.sort_unstable();
        intervals.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        Self { intervals }
    }

    fn should_replay(&self, position: ReplayPosition) -> bool {
        let index = self.intervals.partition_point(|&(_, end)| end < position);
        self.intervals.get(index).is_none_or(|&(start, _)| position <= start)
    }

    /// Whether an interval covers all of the segment.
    fn skips_segment(&self, segment_id: i64) -> bool {
        self.intervals.iter().any(|(start, end)| start.segment_id < segment_id && segment_id < end.segment_id)
    }
}

/// Decodes the mutation in an entry of a segment of `version`, without the updates of tables that are not in `tables`.
pub fn decode_payload(
    payload: &mut DataInput,
    version: u32,
    tables: &[TableSchema],
) -> super::Result<Vec<PartitionUpdate>> {
    match version {
        VERSION_3_0 => unfiltered::decode_mutation(payload, tables),
        _ => legacy_mutation::decode_mutation(payload, version, tables),
    }
}

/// Passes each unflushed update of `tables` to `visit`, with its segment and end offset. `segments` are sorted by ID,
/// and `filters` has an element for each table.
///
/// Invalid bytes that a valid entry follows are corruption. Otherwise they are a write that a crash
/// interrupted, and are returned as `Ok(Some(_))`.
pub fn replay_commit_log<E: From<Error>>(
    segments: &[Segment],
    tables: &[TableSchema],
    filters: &[ReplayFilter],
    mut visit: impl FnMut(PartitionUpdate, &Segment, u64) -> Result<(), E>,
) -> Result<Option<Error>, E> {
    let mut torn_tail = None;
    for segment in segments.iter().filter(|segment| !filters.iter().all(|filter| filter.skips_segment(segment.id))) {
        let dirty_offsets = segment.read_dirty_offsets();
        segment.read_frames::<E>(&mut |frame| {
            let (mut payload, end_offset) = match frame {
                Frame::Entry { payload, end_offset } => (payload, end_offset),
                Frame::Invalid(error) => {
                    torn_tail.get_or_insert(error);
                    return Ok(());
                }
            };
            if let Some(error) = torn_tail.take() {
                return Err(error.into());
            }
            let position = ReplayPosition { segment_id: segment.id, offset: end_offset.try_into().unwrap_or(i32::MAX) };
            for update in decode_payload(&mut payload, segment.version, tables)? {
                let is_dirty = dirty_offsets.as_ref().is_none_or(|offsets| {
                    let dirty_offset = tables[update.table_index].legacy_id.and_then(|id| offsets.get(&id));
                    dirty_offset.is_some_and(|&offset| position.offset > offset)
                });
                if is_dirty && filters[update.table_index].should_replay(position) {
                    visit(update, segment, end_offset)?;
                }
            }
            Ok(())
        })?;
    }
    Ok(torn_tail)
}

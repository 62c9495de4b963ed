use bytes::Bytes;

use super::cursor::find_highest_timestamp;
use super::{Entry, RESTART_INTERVAL_ENTRIES, flag};
use crate::model::cell::Stamp;
use crate::model::ordered::{SmallBytes, common_prefix};
use crate::store::encoding::coding::{put_bytes, put_number, put_signed};

const RESTART_INTERVAL_BYTES: usize = 2048;

/// Encodes entries, which must come in the order of their names.
#[derive(Default)]
pub struct EncodedRowBuilder {
    entries: Vec<u8>,
    /// Where each restart interval but the first starts.
    restart_interval_starts: Vec<u32>,
    /// How many more entries the open restart interval takes, and where it must end.
    restart_interval_room: usize,
    restart_interval_limit: usize,
    name: SmallBytes,
    stamp: Stamp,
    ttl: u32,
    range_tombstone: Option<Stamp>,
}

impl EncodedRowBuilder {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { entries: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn find_highest_timestamp(&self) -> Option<i64> {
        find_highest_timestamp(&self.entries)
    }

    /// Whether the next entry will start a restart interval.
    #[inline]
    pub fn is_between_restart_intervals(&self) -> bool {
        self.restart_interval_room == 0 || self.entries.len() >= self.restart_interval_limit
    }

    #[inline]
    pub fn push(&mut self, entry: &Entry<'_>) {
        let mut flags = 0;
        if self.is_between_restart_intervals() {
            flags = flag::RESTART_INTERVAL_START;
            self.start_restart_interval();
            // A long name is repeated by each restart interval, so it must not make restart intervals small.
            (self.restart_interval_room, self.restart_interval_limit) =
                (RESTART_INTERVAL_ENTRIES, self.size() + RESTART_INTERVAL_BYTES + 2 * entry.name.len());
            self.name.clear();
            (self.stamp, self.ttl, self.range_tombstone) = Default::default();
        }
        self.restart_interval_room -= 1;

        let shared = common_prefix(&self.name, entry.name);
        let suffix = &entry.name[shared..];
        self.name.truncate(shared);
        let value = entry.cell.and_then(|cell| cell.value).unwrap_or_default();

        let out = &mut self.entries;
        let flags_offset = out.len();
        let lengths = [shared, suffix.len(), value.len()];
        if shared | suffix.len() | value.len() < 0x80 {
            out.extend_from_slice(&[0, lengths[0] as u8, lengths[1] as u8, lengths[2] as u8]);
        } else {
            out.push(0);
            lengths.into_iter().for_each(|length| put_number(out, length as u64));
        }
        // Neighbouring names often differ in one byte, which is not worth two calls of `memcpy`.
        if let &[byte] = suffix {
            self.name.push(byte);
            out.push(byte);
        } else {
            self.name.extend_from_slice_copy(suffix);
            out.extend_from_slice(suffix);
        }

        if let Some(cell) = &entry.cell {
            if cell.stamp != self.stamp {
                flags |= flag::NEW_STAMP;
                put_signed(out, cell.stamp.timestamp.wrapping_sub(self.stamp.timestamp));
                put_signed(out, cell.stamp.local_write_time.wrapping_sub(self.stamp.local_write_time));
                self.stamp = cell.stamp;
            }
            if cell.ttl != self.ttl {
                flags |= flag::NEW_TTL;
                put_number(out, cell.ttl.into());
                self.ttl = cell.ttl;
            }
            if !cell.original_name.is_empty() {
                flags |= flag::HAS_ORIGINAL_NAME;
                put_bytes(out, cell.original_name);
            }
            if cell.value.is_none() {
                flags |= flag::TOMBSTONE;
            }
        } else {
            flags |= flag::NO_CELL;
        }
        if entry.range_tombstone != self.range_tombstone {
            self.range_tombstone = entry.range_tombstone;
            if let Some(range_tombstone) = entry.range_tombstone {
                flags |= flag::NEW_RANGE_TOMBSTONE;
                put_signed(out, range_tombstone.timestamp);
                put_signed(out, range_tombstone.local_write_time);
            } else {
                flags |= flag::END_OF_RANGE_TOMBSTONE;
            }
        }
        out.extend_from_slice(value);
        out[flags_offset] = flags;
    }

    /// Appends a whole restart interval of another encoded row.
    pub fn push_restart_interval(&mut self, restart_interval: &[u8]) {
        self.start_restart_interval();
        self.entries.extend_from_slice(restart_interval);
    }

    fn start_restart_interval(&mut self) {
        self.restart_interval_room = 0;
        if !self.entries.is_empty() {
            self.restart_interval_starts.push(self.entries.len() as u32);
        }
    }

    /// Moves the only restart interval to `out`, and starts an empty encoded row.
    #[inline]
    pub fn move_restart_interval(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.entries);
        self.restart_interval_room = 0;
    }

    /// Appends the encoded row to `out`, and starts an empty one.
    pub fn finish_into(&mut self, out: &mut Vec<u8>) {
        put_number(out, self.restart_interval_starts.len() as u64);
        out.extend(self.restart_interval_starts.drain(..).flat_map(u32::to_le_bytes));
        out.append(&mut self.entries);
        self.restart_interval_room = 0;
    }

    pub fn finish(&mut self) -> Bytes {
        // The exact size, unless the count takes several bytes, so that the buffer is not reallocated.
        let start_count = self.restart_interval_starts.len();
        let count_bytes = if start_count < 0x80 { 1 } else { 8 };
        let mut encoded_row = Vec::with_capacity(count_bytes + 4 * start_count + self.entries.len());
        self.finish_into(&mut encoded_row);
        encoded_row.into_boxed_slice().into()
    }
}

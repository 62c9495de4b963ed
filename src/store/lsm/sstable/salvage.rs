//! Reads what is intact of an SSTable, without its index or footer.

use super::SsTableWriter;
use super::block::{self, HEAD_BYTES, Layout};
use crate::model::ordered::{SmallBytes, just_after};
use crate::store::Result;
use crate::store::encoding::encoded_row::{EncodedRowCursor, Entry, EntryStats};
use crate::store::lsm::format::HEADER_BYTES;
use crate::store::lsm::fs::Handle;

/// A disk that cannot read one byte cannot read its sector.
const SECTOR_BYTES: u64 = 512;

/// Copies the entries of each sound data block, and returns their statistics.
pub fn copy_intact(file: &Handle, writer: &mut SsTableWriter) -> Result<EntryStats> {
    let mut copy = Copy { writer, stats: EntryStats::default(), row: None, range_tombstone_end: None };
    let (mut offset, size) = (HEADER_BYTES as u64, file.size()?);
    while offset + HEAD_BYTES as u64 <= size {
        let Ok(head) = file.read(offset, HEAD_BYTES) else {
            offset = (offset + 1).next_multiple_of(SECTOR_BYTES);
            copy.gap()?;
            continue;
        };
        let length = block::stored_length(&head, offset).filter(|&length| offset + length as u64 <= size);
        let stored = length.and_then(|length| file.read(offset, length).ok());
        match stored.and_then(|stored| block::unpack(stored.into(), offset)) {
            Some((_, block::Kind::Index)) => {}
            Some((data, block::Kind::Data)) => copy.block(EncodedRowCursor::in_buffer(data))?,
            None => copy.gap()?,
        }
        offset += length.unwrap_or(1) as u64;
    }
    copy.gap()?;
    Ok(copy.stats)
}

struct Copy<'a> {
    writer: &'a mut SsTableWriter,
    stats: EntryStats,
    row: Option<Vec<u8>>,
    /// Set if the last block ended inside a row, under a range tombstone: the name just after its last.
    range_tombstone_end: Option<SmallBytes>,
}

impl Copy<'_> {
    fn block(&mut self, mut encoded_row: EncodedRowCursor) -> Result<()> {
        let Some(layout) = Layout::parse(&encoded_row.data) else { return self.gap() };
        for number in 0..layout.count {
            let Some(fragment) = layout
                .fragment(&encoded_row.data, number)
                .filter(|fragment| encoded_row.open(fragment.encoded_row).is_some())
            else {
                return self.gap();
            };
            let row = fragment.row.slice(&encoded_row.data);
            if self.row.as_deref() != Some(row) {
                self.writer.start_row(row);
                self.row = Some(row.to_vec());
            }
            while encoded_row.forward() == Some(true) {
                self.push(&encoded_row.entry())?;
            }
            self.range_tombstone_end =
                (fragment.continues && encoded_row.range_tombstone().is_some()).then(|| just_after(encoded_row.name()));
        }
        Ok(())
    }

    /// A deletion whose end is lost must not spread over names that it never covered.
    fn gap(&mut self) -> Result<()> {
        self.range_tombstone_end
            .take()
            .map_or(Ok(()), |name| self.push(&Entry { name: &name, cell: None, range_tombstone: None }))
    }

    fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        self.stats.count(entry);
        self.writer.push(entry)
    }
}

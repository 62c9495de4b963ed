//! How a block is stored, and the layout of a data block.
//!
//! A data block holds *fragments*, each a decorated key and an encoded row. A wide row is cut into several, which
//! are then the last, only or first of their blocks.

use bytes::{Buf, Bytes};

use crate::store::encoding::coding::{Extent, Input, decompress, partition_point, put_bytes};
use crate::store::encoding::encoded_row::EncodedRowBuilder;
use crate::store::lsm::format;

/// A stored block's length and that length's own checksum, by which salvage finds blocks.
pub const HEAD_BYTES: usize = 8;
/// Its tag and checksum.
const TAIL_BYTES: usize = 5;
/// The bit of the tag that is not the [`Kind`].
const LZ4: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Data = 0,
    Index = 2,
}

/// After a block that LZ4 does not shrink enough, this many are stored without trying.
const UNCOMPRESSED_BLOCKS_AFTER_POOR_RATIO: u32 = 31;

/// The bits of a data block's last byte.
const STARTS_INSIDE_ROW: u8 = 1;
const ENDS_INSIDE_ROW: u8 = 2;

#[derive(Default)]
pub struct Packer {
    pause: u32,
}

impl Packer {
    /// Appends the stored form of a block that will be at `offset` in its file.
    pub fn pack(&mut self, block: &[u8], kind: Kind, offset: u64, out: &mut Vec<u8>) {
        let start = out.len();
        let compressed = if kind == Kind::Data { self.compress(block) } else { None };
        let payload = compressed.as_deref().unwrap_or(block);
        // At once, because growing for the tail would copy a large payload again.
        out.reserve(HEAD_BYTES + payload.len() + TAIL_BYTES);
        out.extend((payload.len() as u32).to_le_bytes());
        format::append_checksum(out, start, offset);
        out.extend_from_slice(payload);
        out.push(kind as u8 | if compressed.is_some() { LZ4 } else { 0 });
        format::append_checksum(out, start, offset);
    }

    /// Every read that misses the cache pays for compression, so it must save a third.
    fn compress(&mut self, block: &[u8]) -> Option<Vec<u8>> {
        if self.pause > 0 {
            self.pause -= 1;
            return None;
        }
        let compressed = lz4_flex::block::compress_prepend_size(block);
        let pays = compressed.len() < block.len() / 3 * 2;
        self.pause = if pays { 0 } else { UNCOMPRESSED_BLOCKS_AFTER_POOR_RATIO };
        pays.then_some(compressed)
    }
}

/// The length of the stored block that starts with `head`, if one does.
pub fn stored_length(head: &[u8], offset: u64) -> Option<usize> {
    let payload = u32::from_le_bytes(*format::strip_checksum(head, offset)?.first_chunk()?);
    Some(HEAD_BYTES + payload as usize + TAIL_BYTES)
}

pub fn unpack(mut stored: Bytes, offset: u64) -> Option<(Bytes, Kind)> {
    let (&tag, payload) = format::strip_checksum(&stored, offset)?.get(HEAD_BYTES..)?.split_last()?;
    let kind = [Kind::Data, Kind::Index].into_iter().find(|&kind| tag & !LZ4 == kind as u8)?;
    if tag & LZ4 == 0 {
        stored.truncate(HEAD_BYTES + payload.len());
        stored.advance(HEAD_BYTES);
        return Some((stored, kind));
    }
    Some((decompress(payload)?.into(), kind))
}

#[derive(Default)]
pub struct BlockBuilder {
    bytes: Vec<u8>,
    /// Sixteen bits are enough, as a fragment starts only in a block that is not yet full.
    starts: Vec<u16>,
    starts_inside_row: bool,
}

impl BlockBuilder {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn push(&mut self, row: &[u8], encoded_row: &mut EncodedRowBuilder) {
        self.starts.push(self.bytes.len() as u16);
        put_bytes(&mut self.bytes, row);
        encoded_row.finish_into(&mut self.bytes);
    }

    /// Gives the block to `store`, and starts an empty one.
    pub fn finish<T>(&mut self, ends_inside_row: bool, store: impl FnOnce(&[u8]) -> T) -> T {
        let count = self.starts.len() as u16;
        self.bytes.extend(self.starts.drain(..).chain([count]).flat_map(u16::to_le_bytes));
        self.bytes
            .push(u8::from(self.starts_inside_row) * STARTS_INSIDE_ROW + u8::from(ends_inside_row) * ENDS_INSIDE_ROW);
        let stored = store(&self.bytes);
        self.bytes.clear();
        self.starts_inside_row = ends_inside_row;
        stored
    }
}

/// Where the parts of a data block are. It has at least one fragment.
#[derive(Debug, Clone, Copy, Default)]
pub struct Layout {
    pub count: usize,
    starts_at: usize,
    flags: u8,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Fragment {
    pub number: usize,
    pub row: Extent,
    pub encoded_row: Extent,
    /// Whether the row has more in the block before, and in the block after.
    pub continued: bool,
    pub continues: bool,
}

impl Layout {
    pub fn parse(block: &[u8]) -> Option<Self> {
        let (rest, &[low, high, flags]) = block.split_last_chunk()?;
        let count = usize::from(u16::from_le_bytes([low, high]));
        (count > 0).then_some(Self { count, starts_at: rest.len().checked_sub(2 * count)?, flags })
    }

    #[inline]
    fn start(&self, block: &[u8], number: usize) -> Option<usize> {
        if number == self.count {
            return Some(self.starts_at);
        }
        Input { bytes: block, offset: self.starts_at + 2 * number }
            .array()
            .map(|offset| u16::from_le_bytes(offset).into())
    }

    #[inline]
    pub fn fragment(&self, block: &[u8], number: usize) -> Option<Fragment> {
        let end = self.start(block, number + 1)?;
        let mut input = Input { bytes: block.get(..end)?, offset: self.start(block, number)? };
        Some(Fragment {
            number,
            row: input.sized()?,
            encoded_row: Extent { start: input.offset, end },
            continued: number == 0 && self.flags & STARTS_INSIDE_ROW != 0,
            continues: number + 1 == self.count && self.flags & ENDS_INSIDE_ROW != 0,
        })
    }

    /// The last fragment at or before `row`, or the first.
    pub fn find(&self, block: &[u8], row: &[u8]) -> Option<usize> {
        partition_point(self.count - 1, |later| {
            Some(Input { bytes: block, offset: self.start(block, later + 1)? }.bytes()? <= row)
        })
    }
}

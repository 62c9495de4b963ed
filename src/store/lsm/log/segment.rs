//! One file of the commit log: a header, then frames.
//!
//! A frame holds the records of one group commit. Its header says how much of the file was known
//! to be synced when it was written, which is how recovery tells damage from a torn tail.

use std::sync::Arc;

use crate::store::Result;
use crate::store::encoding::coding::Input;
use crate::store::lsm::format::{self, Kind};
use crate::store::lsm::fs::{Directory, Handle};

/// A tag, the body's length, the synced length, the body's checksum and the header's own.
pub const FRAME_HEADER_BYTES: usize = 1 + 8 + 8 + 4 + 4;
/// The file's header, its salt and a checksum.
pub const SEGMENT_HEADER_BYTES: usize = format::HEADER_BYTES + 8 + 4;

pub const RECORDS: u8 = 0xd1;
/// Ends a segment. The next one exists by then.
pub const SEAL: u8 = 0xd2;

/// A sync is much cheaper when it does not also make the file longer, so zeros are written ahead
/// of small frames. For large ones, that would cost more than it saves.
static ZEROS: [u8; 256 << 10] = [0; _];
const SMALL_FRAME_BYTES: usize = 16 << 10;

pub struct Segment {
    pub number: u64,
    pub file: Arc<Handle>,
    /// Random, so that no stored value can pass for a frame.
    salt: u64,
    pub end: u64,
    pub synced: u64,
    /// The most that a frame has given for `synced`.
    recorded: u64,
    /// The file's length, if zeros are written ahead.
    zeroed: Option<u64>,
}

impl Segment {
    /// The file is durable when this returns.
    pub fn create(directory: &Directory, number: u64, preallocate: bool) -> Result<Self> {
        let salt = fastrand::u64(..);
        let mut header = Kind::Log.header();
        header.extend(salt.to_le_bytes());
        format::append_checksum(&mut header, 0, number);
        let file = directory.create_synced(&format::log_name(number), &header)?;
        directory.sync()?;
        let end = header.len() as u64;
        Ok(Self {
            number,
            file: file.into(),
            salt,
            end,
            synced: end,
            recorded: end,
            zeroed: preallocate.then_some(end),
        })
    }

    /// Appends a frame, whose first bytes the caller has left for the header.
    pub fn write(&mut self, tag: u8, frame: &mut [u8]) -> Result<()> {
        let (header, body) = frame.split_at_mut(FRAME_HEADER_BYTES);
        header[0] = tag;
        header[1..9].copy_from_slice(&(body.len() as u64).to_le_bytes());
        header[9..17].copy_from_slice(&self.synced.to_le_bytes());
        header[17..21].copy_from_slice(&format::checksum(body, self.salt));
        let checksum = format::checksum(&header[..21], self.salt ^ self.end);
        header[21..].copy_from_slice(&checksum);
        self.file.write_at(frame, self.end)?;
        self.end += frame.len() as u64;
        self.recorded = self.synced;
        if let Some(zeroed) = self.zeroed.as_mut().filter(|zeroed| self.end > **zeroed)
            && tag == RECORDS
            && (FRAME_HEADER_BYTES + 1..SMALL_FRAME_BYTES).contains(&frame.len())
        {
            // A short log, as under a small memtable, gets few zeros.
            let zeros = &ZEROS[..ZEROS.len().min(self.end as usize)];
            self.file.write_at(zeros, self.end)?;
            *zeroed = self.end + zeros.len() as u64;
        }
        Ok(())
    }

    pub fn has_unrecorded_sync(&self) -> bool {
        self.recorded < self.synced
    }

    pub fn write_empty(&mut self, tag: u8) -> Result<()> {
        self.write(tag, &mut [0; FRAME_HEADER_BYTES])
    }
}

/// The bytes of a segment, to be read.
pub struct Contents<'a> {
    bytes: &'a [u8],
    salt: u64,
}

pub struct Frame<'a> {
    pub tag: u8,
    pub synced: u64,
    /// `None` if it is cut short or fails its checksum.
    pub body: Option<&'a [u8]>,
}

impl<'a> Contents<'a> {
    pub fn new(bytes: &'a [u8], number: u64, file: &Handle) -> Result<Self> {
        Kind::Log.after_header(bytes, file)?;
        let header = bytes.get(..SEGMENT_HEADER_BYTES).and_then(|header| format::strip_checksum(header, number));
        let salt = header
            .and_then(<[u8]>::last_chunk)
            .ok_or_else(|| file.corruption_error("its header fails its checksum"))?;
        Ok(Self { bytes, salt: u64::from_le_bytes(*salt) })
    }

    /// The frame at this offset, if its header is sound.
    pub fn frame(&self, offset: usize) -> Option<Frame<'a>> {
        let (header, rest) = self.bytes.get(offset..)?.split_first_chunk::<FRAME_HEADER_BYTES>()?;
        if !matches!(header[0], RECORDS | SEAL) {
            return None;
        }
        let mut fields = Input::new(format::strip_checksum(header, self.salt ^ offset as u64)?);
        let tag = fields.byte()?;
        let length = usize::try_from(u64::from_le_bytes(fields.array()?)).ok()?;
        let (synced, checksum) = (u64::from_le_bytes(fields.array()?), fields.array()?);
        let body = rest.get(..length).filter(|body| format::checksum(body, self.salt) == checksum);
        Some(Frame { tag, synced, body })
    }

    /// Every frame after `offset` whose header is sound, with its offset.
    pub fn frames_after(&self, offset: usize) -> impl Iterator<Item = (usize, Frame<'a>)> {
        (offset + 1..self.bytes.len()).filter_map(|frame_offset| Some((frame_offset, self.frame(frame_offset)?)))
    }
}

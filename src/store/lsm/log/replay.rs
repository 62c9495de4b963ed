//! Reads the commit log back.
//!
//! A crash can leave unsynced frames torn, missing or out of order. Replay stops at the first bad
//! frame. That is a torn tail, unless something later proves that the frame had been synced.

use super::segment::{Contents, FRAME_HEADER_BYTES, SEAL, SEGMENT_HEADER_BYTES};
use crate::store::encoding::coding::Input;
use crate::store::lsm::batch::LogRecord;
use crate::store::lsm::format;
use crate::store::lsm::fs::{Directory, Handle};
use crate::store::{Result, StoreError};

/// What replay hands its findings to.
pub(in crate::store::lsm) trait Replay {
    fn record(&mut self, record: LogRecord<'_>) -> Result<()>;
    /// Returns the error to stop there, or `Ok` to go on with the next sound frame.
    fn report_corruption(&mut self, error: StoreError) -> Result<()>;
}

/// Replays the segments from `first` on. `present` lists those in the directory.
pub(in crate::store::lsm) fn replay(
    directory: &Directory,
    first: u64,
    present: &[u64],
    into: &mut impl Replay,
) -> Result<()> {
    let mut next = Some(first);
    while let Some(number) = next {
        let name = format::log_name(number);
        let must_continue = if present.contains(&number) {
            replay_segment(&directory.open(&name)?, number, into)?
        } else {
            into.report_corruption(directory.corruption_error(&name, "the file is missing")).map(|()| false)?
        };
        next = if must_continue { number.checked_add(1) } else { first_used_after(directory, number, present)? };
        if !must_continue && next.is_some() {
            into.report_corruption(
                directory.corruption_error(&name, "it ends early, yet a later segment has records"),
            )?;
        }
    }
    Ok(())
}

/// A segment is written to only once the one before is sealed and synced.
fn first_used_after(directory: &Directory, number: u64, present: &[u64]) -> Result<Option<u64>> {
    for &later in present.iter().filter(|&&later| later > number) {
        if directory.open(&format::log_name(later))?.size()? > SEGMENT_HEADER_BYTES as u64 {
            return Ok(Some(later));
        }
    }
    Ok(None)
}

/// Returns whether the segment is sealed.
fn replay_segment(file: &Handle, number: u64, into: &mut impl Replay) -> Result<bool> {
    let bytes = file.read_all()?;
    let contents = match Contents::new(&bytes, number, file) {
        Ok(contents) => contents,
        Err(error) => return into.report_corruption(error).map(|()| false),
    };
    let mut offset = SEGMENT_HEADER_BYTES;
    loop {
        match contents.frame(offset).and_then(|frame| Some((frame.tag, frame.body?))) {
            Some((SEAL, _)) => return Ok(true),
            Some((_, body)) => {
                let mut input = Input::new(body);
                while !input.is_empty() {
                    let Some(record) = LogRecord::read(&mut input) else {
                        into.report_corruption(
                            file.corruption_error(format_args!("the frame at byte {offset} is malformed")),
                        )?;
                        break;
                    };
                    into.record(record)?;
                }
                offset += FRAME_HEADER_BYTES + body.len();
            }
            None if contents.frames_after(offset).any(|(_, later)| later.synced > offset as u64) => {
                into.report_corruption(
                    file.corruption_error(format_args!("the synced frame at byte {offset} fails its checksum")),
                )?;
                offset = contents.frames_after(offset).next().map_or(bytes.len(), |(next, _)| next);
            }
            None => {
                if bytes[offset..].iter().any(|&byte| byte != 0) {
                    let path = file.path().display();
                    log::warn!("{path}: dropping a torn tail from byte {offset}, of writes not known to be synced");
                }
                return Ok(false);
            }
        }
    }
}

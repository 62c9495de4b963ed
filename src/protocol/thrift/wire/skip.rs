use smallvec::SmallVec;

use super::{MAX_NESTING, Malformed, Reader, Result, kind};

/// Passes over a value without decoding it.
///
/// It keeps its own stack and can go on after [`Malformed::Truncated`], so the unframed transport
/// finds the end of a message in one pass, however the bytes arrive.
#[derive(Debug)]
pub struct Skipper {
    open: SmallVec<Open, 12>,
}

#[derive(Debug, Clone, Copy)]
enum Open {
    Struct,
    /// `left` values remain, whose types alternate between the two codes.
    Values {
        codes: [u8; 2],
        left: u64,
    },
}

impl Skipper {
    pub fn new(code: u8) -> Self {
        Self { open: SmallVec::from([Open::Values { codes: [code; 2], left: 1 }]) }
    }

    /// Moves `reader` to the end of the value. If the input ends first, `reader` is left where the
    /// next call must start.
    pub fn resume(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        while let Some(innermost) = self.open.last_mut() {
            let mut ahead = *reader;
            let code = match *innermost {
                Open::Struct => ahead.field()?.map(|(_, code)| code),
                Open::Values { codes, left } => (left > 0).then(|| codes[(left % 2) as usize]),
            };
            if let Some(code) = code {
                let opened = enter(&mut ahead, code)?;
                if let Open::Values { left, .. } = innermost {
                    *left -= 1;
                }
                self.open.extend(opened);
                if self.open.len() > MAX_NESTING + 1 {
                    return Err(Malformed::TooDeep);
                }
            } else {
                self.open.pop();
            }
            *reader = ahead;
        }
        Ok(())
    }
}

/// Passes over a scalar, or over the head of a container, which it returns.
fn enter(reader: &mut Reader<'_>, code: u8) -> Result<Option<Open>> {
    let width = match code {
        kind::BOOL | kind::BYTE => 1,
        kind::I16 => 2,
        kind::I32 => 4,
        kind::I64 | kind::DOUBLE => 8,
        kind::UUID => 16,
        kind::BINARY => reader.length()?,
        kind::STRUCT => return Ok(Some(Open::Struct)),
        kind::LIST | kind::SET => {
            return Ok(Some(Open::Values { codes: [reader.byte()?; 2], left: reader.length()? as u64 }));
        }
        kind::MAP => return Ok(Some(Open::Values { codes: reader.array()?, left: 2 * reader.length()? as u64 })),
        _ => return Err(Malformed::UnknownType(code)),
    };
    reader.take(width).map(|_| None)
}

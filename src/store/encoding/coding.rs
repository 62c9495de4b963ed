//! Variable-length numbers and byte strings. Every read is checked, and gives `None` if the bytes
//! are not what it expects.

/// The bit of each byte of a word that says that the number goes on.
const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;

#[inline]
pub fn put_number(out: &mut Vec<u8>, number: u64) {
    if number < 0x80 { out.push(number as u8) } else { put_long_number(out, number) }
}

/// Encodes the low 56 bits, which are all of a timestamp, without a loop.
fn put_long_number(out: &mut Vec<u8>, number: u64) {
    let bits = (number & 0x0fff_ffff) | (number & 0x00ff_ffff_f000_0000) << 4;
    let bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x0fff_c000_0fff_c000) << 2;
    let bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x3f80_3f80_3f80_3f80) << 1;
    if number >> 56 != 0 {
        out.extend_from_slice(&(bits | CONTINUATION_BITS).to_le_bytes());
        return put_number(out, number >> 56);
    }
    let (start, length) = (out.len(), number.ilog2() as usize / 7 + 1);
    out.extend_from_slice(&(bits | CONTINUATION_BITS >> (8 * (9 - length))).to_le_bytes());
    out.truncate(start + length);
}

/// Zigzag coding, so that small negative numbers are short too.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, number: i64) {
    put_number(out, ((number << 1) ^ (number >> 63)).cast_unsigned());
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// A position in some bytes.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub offset: usize,
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.offset >= self.bytes.len()
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.offset)?;
        self.offset += 1;
        Some(byte)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        match self.bytes.get(self.offset..)? {
            &[small @ ..0x80, ..] => {
                self.offset += 1;
                Some(small.into())
            }
            _ => self.long_number(),
        }
    }

    /// Most are timestamps, which fit in one word and are decoded without a loop.
    #[inline(always)]
    fn long_number(&mut self) -> Option<u64> {
        if let Some(word) = self.bytes.get(self.offset..)?.first_chunk().map(|&bytes| u64::from_le_bytes(bytes))
            && let ends @ 1.. = !word & CONTINUATION_BITS
        {
            self.offset += ends.trailing_zeros() as usize / 8 + 1;
            let bits = word & (ends ^ (ends - 1)) & !CONTINUATION_BITS;
            let bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
            let bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x3fff_0000_3fff_0000) >> 2;
            return Some((bits & 0x0fff_ffff) | (bits & 0x0fff_ffff_0000_0000) >> 4);
        }
        let number;
        (number, self.offset) = self.read_number_bytewise()?;
        Some(number)
    }

    /// Returns the offset after it too. It takes a copy, so that the caller's can stay in registers.
    #[inline(never)]
    fn read_number_bytewise(mut self) -> Option<(u64, usize)> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((number, self.offset));
            }
        }
        None
    }

    #[inline(always)]
    pub fn length(&mut self) -> Option<usize> {
        u32::try_from(self.number()?).ok().map(|length| length as usize)
    }

    #[inline(always)]
    pub fn signed(&mut self) -> Option<i64> {
        self.number().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// Passes over `length` bytes, and says where they are.
    #[inline]
    pub fn extent(&mut self, length: usize) -> Option<Extent> {
        let extent = Extent { start: self.offset, end: self.offset.checked_add(length)? };
        self.offset = extent.end;
        (extent.end <= self.bytes.len()).then_some(extent)
    }

    /// Where the bytes are that [`put_bytes`] wrote.
    #[inline(always)]
    pub fn sized(&mut self) -> Option<Extent> {
        let length = self.length()?;
        self.extent(length)
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        self.sized().map(|extent| extent.slice(self.bytes))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.extent(N)?.slice(self.bytes).first_chunk().copied()
    }
}

/// A part of a buffer, already checked against its length.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    pub start: usize,
    pub end: usize,
}

impl Extent {
    /// Appends `bytes`, and says where they are.
    #[inline]
    pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Self {
        buffer.extend_from_slice(bytes);
        Self { start: buffer.len() - bytes.len(), end: buffer.len() }
    }

    #[inline]
    pub fn slice(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..self.end]
    }
}

/// How many of `0..count` satisfy `is_before`, given that those come first.
#[inline]
pub fn partition_point(count: usize, mut is_before: impl FnMut(usize) -> Option<bool>) -> Option<usize> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle)? {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Some(low)
}

/// Undoes `lz4_flex::block::compress_prepend_size`.
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    // LZ4 expands a byte to 255 at most, so a greater claim is not given memory.
    let is_possible = u32::from_le_bytes(*packed.first_chunk()?) as usize / 255 <= packed.len();
    is_possible.then(|| lz4_flex::block::decompress_size_prepended(packed).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_seven_bits_in_each_byte() {
        let patterns = [u64::MAX, 1 << 63, 0x9e37_79b9_7f4a_7c15];
        for number in (0..64).flat_map(|shift| patterns.map(|pattern| pattern >> shift)) {
            let groups = (0..=number.ilog2() / 7).map(|index| (number >> (7 * index)) as u8 | 0x80);
            let (mut expected, mut encoded) = (Vec::from_iter(groups), Vec::new());
            *expected.last_mut().unwrap() &= 0x7f;
            put_number(&mut encoded, number);
            assert_eq!(encoded, expected, "{number:#x}");
            assert_eq!(Input::new(&encoded).number(), Some(number));
        }
    }
}

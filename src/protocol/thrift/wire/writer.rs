use super::{VERSION_1, kind};

/// Appends values to a buffer.
#[derive(Debug, Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
}

/// The place of a 32-bit length or count that is known only later.
#[derive(Debug, Clone, Copy)]
pub struct Slot(usize);

const SHORT_BYTES: usize = 96;

/// What is left to write of the bytes that [`Writer::fill_exactly`] has set aside.
pub struct Room<'a>(&'a mut [u8]);

impl<'a> Room<'a> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> &'a mut [u8] {
        let taken;
        (taken, self.0) = std::mem::take(&mut self.0).split_at_mut(length);
        taken
    }

    /// Takes three bytes and the value's.
    #[inline(always)]
    pub fn field<const N: usize>(&mut self, id: u8, code: u8, value: [u8; N]) {
        let (head, rest) = self.take(3 + N).split_at_mut(3);
        head.copy_from_slice(&[code, 0, id]);
        rest.copy_from_slice(&value);
    }

    /// Takes seven bytes and the value's.
    #[inline(always)]
    pub fn binary_field(&mut self, id: u8, value: &[u8]) {
        self.field(id, kind::BINARY, (value.len() as u32).to_be_bytes());
        let target = self.take(value.len());
        // Most names and values are too short to repay a call to `memcpy`.
        match value.len() {
            1..=2 => copy_ends::<1>(value, target),
            3..=4 => copy_ends::<2>(value, target),
            5..=8 => copy_ends::<4>(value, target),
            9..=16 => copy_ends::<8>(value, target),
            17..=32 => copy_ends::<16>(value, target),
            33..=64 => copy_ends::<32>(value, target),
            _ => target.copy_from_slice(value),
        }
    }
}

/// Copies `N` to `2 * N` bytes.
#[inline(always)]
fn copy_ends<const N: usize>(source: &[u8], target: &mut [u8]) {
    let tail = source.len() - N;
    target[..N].copy_from_slice(&source[..N]);
    target[tail..][..N].copy_from_slice(&source[tail..][..N]);
}

impl Writer {
    pub fn header(&mut self, method: &str, message_type: u8, sequence: i32) {
        self.i32((VERSION_1 | u32::from(message_type)).cast_signed());
        self.binary(method.as_bytes());
        self.i32(sequence);
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn bool(&mut self, value: bool) {
        self.bytes.push(value.into());
    }

    #[inline]
    pub fn i32(&mut self, value: i32) {
        self.raw(&value.to_be_bytes());
    }

    #[inline]
    pub fn i64(&mut self, value: i64) {
        self.raw(&value.to_be_bytes());
    }

    #[inline]
    pub fn binary(&mut self, value: &[u8]) {
        self.i32(value.len() as i32);
        self.raw(value);
    }

    /// Starts a field, whose value the caller writes next.
    #[inline]
    pub fn field(&mut self, id: i16, code: u8) -> &mut Self {
        let [high, low] = id.to_be_bytes();
        self.raw(&[code, high, low]);
        self
    }

    /// Appends `length` bytes that `fill` writes, with one check of the buffer's room for them all.
    #[inline(always)]
    pub fn fill_exactly(&mut self, length: usize, fill: impl FnOnce(&mut Room<'_>)) {
        let start = self.bytes.len();
        if length <= SHORT_BYTES {
            // To zero a fixed number of bytes takes a few instructions, and no call.
            self.raw(&[0; SHORT_BYTES]);
            self.bytes.truncate(start + length);
        } else {
            self.bytes.resize(start + length, 0);
        }
        fill(&mut Room(&mut self.bytes[start..]));
    }

    /// Ends a struct.
    #[inline]
    pub fn stop(&mut self) {
        self.bytes.push(kind::STOP);
    }

    #[inline]
    pub fn list(&mut self, element: u8, count: usize) {
        self.bytes.push(element);
        self.i32(count as i32);
    }

    #[inline]
    pub fn map(&mut self, key: u8, value: u8, count: usize) {
        self.raw(&[key, value]);
        self.i32(count as i32);
    }

    /// Starts a list whose count is given later, to [`Self::fill`].
    #[inline]
    pub fn open_list(&mut self, element: u8) -> Slot {
        self.bytes.push(element);
        self.slot()
    }

    pub fn open_map(&mut self, key: u8, value: u8) -> Slot {
        self.raw(&[key, value]);
        self.slot()
    }

    #[inline]
    pub fn slot(&mut self) -> Slot {
        self.i32(0);
        self.get_last_slot()
    }

    /// The last four bytes as a slot.
    #[inline]
    pub fn get_last_slot(&self) -> Slot {
        Slot(self.bytes.len() - 4)
    }

    #[inline]
    pub fn fill(&mut self, Slot(offset): Slot, value: usize) {
        self.bytes[offset..offset + 4].copy_from_slice(&(value as u32).to_be_bytes());
    }

    /// Fills the slot with the number of bytes written since, which ends a frame or a binary.
    #[inline]
    pub fn fill_length(&mut self, slot: Slot) {
        self.fill(slot, self.bytes.len() - slot.0 - 4);
    }
}

use bytes::Bytes;

use super::{Entry, RESTART_INTERVAL_ENTRIES, flag};
use crate::model::cell::{Cell, Stamp};
use crate::model::ordered::common_prefix;
use crate::store::encoding::coding::{Extent, Input, partition_point};

/// Reads an encoded row forwards or backwards. Its methods give `None` if the bytes are not an encoded row, and
/// otherwise say whether the cursor is now on an entry.
#[derive(Default)]
pub struct EncodedRowCursor {
    /// The buffer that the encoded row is in.
    pub data: Bytes,
    restart_interval_starts: Extent,
    entries: Extent,
    /// Where the next entry forwards starts.
    offset: usize,
    name: Name,
    state: State,
    /// Going forwards, the range tombstone that held just below the last entry that has changes, or at the end.
    previous_range_tombstone: Option<Stamp>,
    /// Going backwards: the current restart interval, and its entries that are still to come.
    restart_interval: usize,
    earlier: Vec<(Extent, State)>,
    earlier_names: Vec<u8>,
}

#[derive(Debug, Clone, Copy, Default)]
struct State {
    flags: u8,
    ttl: u32,
    stamp: Stamp,
    range_tombstone: Option<Stamp>,
    value: Extent,
    original_name: Extent,
}

/// The current name, in a buffer with room to spare.
#[derive(Default)]
struct Name {
    buffer: Vec<u8>,
    length: usize,
    /// How much of it is known to be as in the name before.
    shared: usize,
}

/// Most names differ from the one before in a few bytes. To copy this many regardless is one
/// instruction, where an exact copy is a call.
const SHORT_SUFFIX: usize = 16;

impl Name {
    #[inline(always)]
    fn get(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    /// Keeps `shared` bytes, and appends the first `length` of `source`.
    #[inline(always)]
    fn replace_suffix(&mut self, shared: usize, source: &[u8], length: usize) {
        (self.shared, self.length) = (shared, shared + length);
        if length <= SHORT_SUFFIX
            && let Some(source) = source.first_chunk::<SHORT_SUFFIX>()
            && let Some(target) = self.buffer.get_mut(shared..shared + SHORT_SUFFIX)
        {
            target.copy_from_slice(source);
        } else {
            self.replace_long_suffix(&source[..length]);
        }
    }

    /// Inlined, its copy would be merged with the short one, and both would be a call.
    #[inline(never)]
    fn replace_long_suffix(&mut self, suffix: &[u8]) {
        if self.buffer.len() < self.length + SHORT_SUFFIX {
            self.buffer.resize(2 * (self.length + SHORT_SUFFIX), 0);
        }
        self.buffer[self.shared..self.length].copy_from_slice(suffix);
    }
}

/// Tells whether each of a cursor's names in turn is still below a limit, mostly without looking at it.
struct Limit<'a> {
    name: &'a [u8],
    /// How many bytes the last name had in common with the limit.
    matched: usize,
}

impl<'a> Limit<'a> {
    #[inline(always)]
    fn new(name: &'a [u8]) -> Self {
        Self { name, matched: usize::MAX }
    }

    #[inline(always)]
    fn is_above(&mut self, name: &Name) -> bool {
        // The name still has the byte that put the last one below the limit.
        if name.shared > self.matched {
            return true;
        }
        let name = name.get();
        self.matched = common_prefix(name, self.name);
        name.get(self.matched) < self.name.get(self.matched)
    }
}

/// Why [`EncodedRowCursor::visit_live_cells`] returned.
pub enum ScanEnd {
    Visitor,
    /// The current entry, which was not visited, is at or above the limit.
    Limit,
    /// The current entry, which was not visited, is in a range tombstone.
    RangeTombstone,
    LastEntry,
}

/// An entry's flags, and the lengths of its shared prefix, the rest of its name, and its value.
#[inline(always)]
fn read_head(input: &mut Input<'_>) -> Option<(u8, [usize; 3])> {
    let start = input.offset;
    let [flags, shared, suffix, value] = input.array()?;
    if shared | suffix | value < 0x80 {
        return Some((flags, [shared.into(), suffix.into(), value.into()]));
    }
    input.offset = start + 1;
    Some((flags, [input.length()?, input.length()?, input.length()?]))
}

/// The name of a restart interval's first entry.
#[inline]
pub fn first_name(restart_interval: &[u8]) -> Option<&[u8]> {
    let mut input = Input::new(restart_interval);
    let (_, [_, length, _]) = read_head(&mut input)?;
    Some(input.extent(length)?.slice(restart_interval))
}

/// Returns the highest timestamp of the cells and range tombstones in `entries`, which are whole restart intervals.
pub fn find_highest_timestamp(entries: &[u8]) -> Option<i64> {
    let (mut input, mut state, mut highest_timestamp) = (Input::new(entries), State::default(), i64::MIN);
    while !input.is_empty() {
        let (flags, [_, suffix_length, value_length]) = read_head(&mut input)?;
        input.extent(suffix_length)?;
        state.flags = flags;
        state.read_changes(&mut input)?;
        input.extent(value_length)?;
        if flags & flag::NO_CELL == 0 {
            highest_timestamp = highest_timestamp.max(state.stamp.timestamp);
        }
        if let Some(range_tombstone) = state.range_tombstone {
            highest_timestamp = highest_timestamp.max(range_tombstone.timestamp);
        }
    }
    Some(highest_timestamp)
}

impl EncodedRowCursor {
    /// A cursor that is still to be opened on an encoded row.
    pub fn in_buffer(data: Bytes) -> Self {
        Self { data, ..Self::default() }
    }

    pub fn over(encoded_row: Bytes) -> Option<Self> {
        let mut cursor = Self::in_buffer(encoded_row);
        cursor.open(Extent { start: 0, end: cursor.data.len() })?;
        Some(cursor)
    }

    /// Moves to just before the first entry of the encoded row at this place in `data`. The range tombstone is kept,
    /// because a row's next part carries on under it.
    #[inline]
    pub fn open(&mut self, encoded_row: Extent) -> Option<()> {
        let mut input = Input { bytes: self.data.get(..encoded_row.end)?, offset: encoded_row.start };
        let later_restart_intervals = input.length()?;
        self.restart_interval_starts = input.extent(4 * later_restart_intervals)?;
        self.entries = Extent { start: input.offset, end: encoded_row.end };
        self.offset = input.offset;
        Some(())
    }

    pub fn restart_interval_count(&self) -> usize {
        1 + (self.restart_interval_starts.end - self.restart_interval_starts.start) / 4
    }

    /// Where a restart interval starts, or for the one after the last, where the encoded row ends.
    #[inline]
    fn restart_interval_start(&self, restart_interval: usize) -> usize {
        let Some(later) = restart_interval.checked_sub(1) else { return self.entries.start };
        match self.restart_interval_starts.slice(&self.data).as_chunks().0.get(later) {
            Some(&offset) => self.entries.start + u32::from_le_bytes(offset) as usize,
            None => self.entries.end,
        }
    }

    pub fn restart_interval(&self, restart_interval: usize) -> Option<&[u8]> {
        self.data.get(self.restart_interval_start(restart_interval)..self.restart_interval_start(restart_interval + 1))
    }

    /// The last restart interval that starts at or below `name`, or the first.
    #[inline]
    fn restart_interval_for(&self, name: &[u8]) -> Option<usize> {
        partition_point(self.restart_interval_count() - 1, |later| {
            Some(first_name(self.restart_interval(later + 1)?)? <= name)
        })
    }

    #[inline]
    pub fn name(&self) -> &[u8] {
        self.name.get()
    }

    #[inline]
    pub fn range_tombstone(&self) -> Option<Stamp> {
        self.state.range_tombstone
    }

    /// Going forwards, the range tombstone that holds just below the current entry.
    #[inline]
    pub fn range_tombstone_below(&self) -> Option<Stamp> {
        if self.state.has_changes() { self.previous_range_tombstone } else { self.state.range_tombstone }
    }

    #[inline(always)]
    pub fn cell(&self) -> Option<Cell<'_>> {
        self.state.get_cell(&self.data)
    }

    pub fn entry(&self) -> Entry<'_> {
        Entry { name: self.name(), cell: self.cell(), range_tombstone: self.range_tombstone() }
    }

    #[inline(always)]
    pub fn forward(&mut self) -> Option<bool> {
        if self.offset >= self.entries.end {
            self.previous_range_tombstone = self.state.range_tombstone;
            return Some(false);
        }
        let mut input = Input { bytes: self.data.get(..self.entries.end)?, offset: self.offset };
        self.state.read_entry(&mut input, &self.data, &mut self.name, &mut self.previous_range_tombstone)?;
        self.offset = input.offset;
        Some(true)
    }

    /// Calls `find_result` for the current entry and each later one, until it has a result or the entries end. It
    /// equals a loop around [`Self::forward`], but the compiler can keep the state in registers.
    #[inline(always)]
    fn find_forward<T>(&mut self, mut find_result: impl FnMut(&Name, &State, &[u8]) -> Option<T>) -> Option<Option<T>> {
        let (data, mut state) = (&self.data[..], self.state);
        let mut input = Input { bytes: data.get(..self.entries.end)?, offset: self.offset };
        let result = loop {
            if let Some(result) = find_result(&self.name, &state, input.bytes) {
                break Some(result);
            }
            if input.is_empty() {
                self.previous_range_tombstone = state.range_tombstone;
                break None;
            }
            state.read_entry(&mut input, data, &mut self.name, &mut self.previous_range_tombstone)?;
        };
        (self.state, self.offset) = (state, input.offset);
        Some(result)
    }

    /// Moves past the tombstones of single cells from the current entry on, but not past the last entry. Returns how
    /// many entries it has read.
    #[inline(always)]
    pub fn skip_cell_tombstones(&mut self) -> Option<usize> {
        // Alone in a function, this loop has the registers to itself.
        #[inline(never)]
        fn skip_run(cursor: &mut EncodedRowCursor) -> Option<usize> {
            let mut entry_count = 0;
            cursor.find_forward(|_, state, _| {
                entry_count += 1;
                (state.flags & flag::TOMBSTONE == 0 || state.range_tombstone.is_some()).then_some(())
            })?;
            Some(entry_count)
        }
        if self.state.flags & flag::TOMBSTONE == 0 { Some(0) } else { skip_run(self) }
    }

    /// Passes the cells that are live at `now` to `visit`, from the current entry on. Also returns how many entries
    /// it has read.
    #[inline(always)]
    pub fn visit_live_cells(
        &mut self,
        limit: Option<&[u8]>,
        now: i64,
        mut visit: impl FnMut(&[u8], &Cell<'_>) -> bool,
    ) -> Option<(ScanEnd, usize)> {
        let (mut limit, mut entry_count) = (limit.map(Limit::new), 0);
        let scan_end = self.find_forward(
            #[inline(always)]
            |name, state, data| {
                entry_count += 1;
                if state.range_tombstone.is_some() {
                    return Some(ScanEnd::RangeTombstone);
                }
                if limit.as_mut().is_some_and(|limit| !limit.is_above(name)) {
                    return Some(ScanEnd::Limit);
                }
                match &state.get_cell(data) {
                    Some(cell) if cell.is_live(now) && !visit(name.get(), cell) => Some(ScanEnd::Visitor),
                    _ => None,
                }
            },
        )?;
        Some((scan_end.unwrap_or(ScanEnd::LastEntry), entry_count))
    }

    /// Moves to the first entry at or above `name`.
    #[inline(always)]
    pub fn seek(&mut self, name: &[u8]) -> Option<bool> {
        self.state.range_tombstone = None;
        if name.is_empty() {
            self.offset = self.entries.start;
            return self.forward();
        }
        self.seek_name(name)
    }

    fn seek_name(&mut self, name: &[u8]) -> Option<bool> {
        self.offset = self.restart_interval_start(self.restart_interval_for(name)?);
        if !self.forward()? {
            return Some(false);
        }
        let mut limit = Limit::new(name);
        self.find_forward(|name, _, _| (!limit.is_above(name)).then_some(())).map(|found| found.is_some())
    }

    /// Moves from the start of the encoded row to the entry that contains `data[offset]`, or to the nearest
    /// one. Returns whether that byte is a part of the entry's value.
    pub fn seek_data_offset(&mut self, offset: usize) -> Option<bool> {
        self.forward()?.then_some(())?;
        while self.offset <= offset && self.offset < self.entries.end {
            self.forward()?;
        }
        Some((self.state.value.start..self.state.value.end).contains(&offset))
    }

    /// Returns the highest timestamp in the whole encoded row, without moving.
    pub fn find_highest_timestamp(&self) -> Option<i64> {
        find_highest_timestamp(self.entries.slice(&self.data))
    }

    /// Moves to the last entry below `end`, to go backwards from there.
    pub fn seek_backward(&mut self, end: Option<&[u8]>) -> Option<bool> {
        let restart_interval =
            end.map_or(Some(self.restart_interval_count() - 1), |end| self.restart_interval_for(end))?;
        self.load_restart_interval(restart_interval, end)?;
        self.backward()
    }

    pub fn backward(&mut self) -> Option<bool> {
        loop {
            if let Some((name, state)) = self.earlier.pop() {
                self.name.replace_suffix(0, &self.earlier_names[name.start..], name.end - name.start);
                self.state = state;
                return Some(true);
            }
            let Some(restart_interval) = self.restart_interval.checked_sub(1) else { return Some(false) };
            self.load_restart_interval(restart_interval, None)?;
        }
    }

    /// Entries can only be decoded forwards, so going backwards takes a restart interval at a time.
    fn load_restart_interval(&mut self, restart_interval: usize, end: Option<&[u8]>) -> Option<()> {
        self.restart_interval = restart_interval;
        self.earlier.clear();
        self.earlier_names.clear();
        self.earlier.reserve(RESTART_INTERVAL_ENTRIES);
        self.earlier_names.reserve(RESTART_INTERVAL_ENTRIES * SHORT_SUFFIX);
        self.offset = self.restart_interval_start(restart_interval);
        let restart_interval_end = self.restart_interval_start(restart_interval + 1);
        while self.offset < restart_interval_end && self.forward()? && end.is_none_or(|end| self.name() < end) {
            self.earlier.push((Extent::append(&mut self.earlier_names, self.name.get()), self.state));
        }
        Some(())
    }
}

impl State {
    #[inline(always)]
    fn has_changes(&self) -> bool {
        self.flags & !(flag::TOMBSTONE | flag::NO_CELL) != 0
    }

    #[inline(always)]
    fn get_cell<'a>(&self, data: &'a [u8]) -> Option<Cell<'a>> {
        let Self { flags, ttl, stamp, value, original_name, .. } = *self;
        (flags & flag::NO_CELL == 0).then(|| Cell {
            stamp,
            ttl,
            value: (flags & flag::TOMBSTONE == 0).then(|| value.slice(data)),
            original_name: if flags & flag::HAS_ORIGINAL_NAME == 0 { &[] } else { original_name.slice(data) },
        })
    }

    /// `input` is a prefix of `data`.
    #[inline(always)]
    fn read_entry(
        &mut self,
        input: &mut Input<'_>,
        data: &[u8],
        name: &mut Name,
        previous_range_tombstone: &mut Option<Stamp>,
    ) -> Option<()> {
        let (flags, [shared, suffix, value]) = read_head(input)?;
        if shared > name.length {
            return None;
        }
        name.replace_suffix(shared, &data[input.extent(suffix)?.start..], suffix);
        self.flags = flags;
        if self.has_changes() {
            *previous_range_tombstone = self.range_tombstone;
            self.read_changes(input)?;
        }
        self.value = input.extent(value)?;
        Some(())
    }

    #[inline(always)]
    fn read_changes(&mut self, input: &mut Input<'_>) -> Option<()> {
        if self.flags & flag::RESTART_INTERVAL_START != 0 {
            (self.stamp, self.ttl, self.range_tombstone) = Default::default();
        }
        if self.flags & flag::NEW_STAMP != 0 {
            self.stamp.timestamp = self.stamp.timestamp.wrapping_add(input.signed()?);
            self.stamp.local_write_time = self.stamp.local_write_time.wrapping_add(input.signed()?);
        }
        if self.flags & flag::NEW_TTL != 0 {
            self.ttl = input.number()?.try_into().ok()?;
        }
        if self.flags & flag::HAS_ORIGINAL_NAME != 0 {
            self.original_name = input.sized()?;
        }
        if self.flags & flag::NEW_RANGE_TOMBSTONE != 0 {
            self.range_tombstone = Some(Stamp { timestamp: input.signed()?, local_write_time: input.signed()? });
        } else if self.flags & flag::END_OF_RANGE_TOMBSTONE != 0 {
            self.range_tombstone = None;
        }
        Some(())
    }
}

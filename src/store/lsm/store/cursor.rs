//! The engine's reader as a [`RowCursor`]. All slices see a row as it was when the cursor moved to it.

use std::future::ready;

use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::store::lsm::LsmRowCursor;
use crate::store::{EntryVisitor, Result, RowCursor, RowMutation};

pub struct EmbeddedCursor<'a> {
    rows: LsmRowCursor<'a>,
    has_overlay: bool,
}

impl<'a> EmbeddedCursor<'a> {
    #[inline]
    pub(super) fn new(mut rows: LsmRowCursor<'a>) -> Self {
        rows.enable_yielding();
        Self { rows, has_overlay: false }
    }
}

impl RowCursor for EmbeddedCursor<'_> {
    #[inline]
    fn get_decorated_key(&self) -> &[u8] {
        self.rows.id()
    }

    #[inline]
    fn seek(&mut self, decorated_key: &[u8], _: &[SmallBytes]) -> impl Future<Output = Result<()>> {
        self.has_overlay = false;
        ready(self.rows.select(decorated_key))
    }

    fn set_overlay(&mut self, mutation: Option<&RowMutation>) -> Result<()> {
        if std::mem::replace(&mut self.has_overlay, mutation.is_some()) {
            self.rows.select(&ordered::to_small_bytes(self.rows.id()))?;
        }
        mutation.map_or(Ok(()), |mutation| self.rows.overlay(mutation))
    }

    fn start_scan(&mut self, start: &[u8]) -> Result<()> {
        self.rows.scan_from(start)
    }

    #[inline]
    fn next_row(&mut self) -> impl Future<Output = Result<bool>> {
        ready(self.rows.next_row())
    }

    /// Inlined into a coroutine, its loop would lose the knowledge that `visit` does not write to the cursor.
    #[inline(never)]
    fn slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        visit: impl FnMut(&[u8], &Cell<'_>) -> bool + Send,
    ) -> impl Future<Output = Result<()>> {
        ready(self.rows.slice(byte_range, reversed, visit))
    }

    fn visit_entries(&mut self, start: &[u8], visit: &mut EntryVisitor<'_>) -> impl Future<Output = Result<()>> {
        ready(self.rows.visit_entries(start, visit))
    }

    #[inline]
    fn is_row_absent(&self) -> bool {
        self.rows.is_absent()
    }

    fn has_any_entry(&mut self, byte_range: &ByteRange) -> impl Future<Output = Result<bool>> {
        ready(self.rows.has_any_entry(byte_range))
    }

    /// It does not read on past tombstones.
    fn may_have_cells(&mut self, byte_range: &ByteRange) -> impl Future<Output = Result<bool>> {
        self.has_any_entry(byte_range)
    }

    #[inline]
    fn get_sstable_count(&self) -> u64 {
        self.rows.count_sstables_with_row()
    }
}

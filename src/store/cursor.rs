//! How rows are read. A cursor is awaited once for each row or slice, never for each cell.

use super::{CellVersion, Result, RowMutation};
use crate::model::cell::{Cell, Stamp};
use crate::model::consistency::Consistency;
use crate::model::ordered::{ByteRange, SmallBytes, to_small_bytes};

#[derive(Clone, Copy)]
pub struct ReadOptions {
    /// The second at which cells are judged live or expired.
    pub now: i64,
    pub level: Consistency,
}

/// What a reader will probably ask for. It decides how much is prefetched, and never a result.
#[derive(Clone)]
pub struct ReadHint {
    /// Ascending, and not overlapping.
    pub byte_ranges: Vec<ByteRange>,
    pub reversed: bool,
    pub cells_per_row: usize,
    pub row_count: usize,
}

impl ReadHint {
    /// For random access within rows that are mostly small.
    pub fn for_whole_rows(row_count: usize) -> Self {
        Self::for_first_cells(256, row_count)
    }

    pub fn for_first_cells(cells_per_row: usize, row_count: usize) -> Self {
        Self { byte_ranges: vec![ByteRange::all()], reversed: false, cells_per_row, row_count }
    }
}

/// Takes a name, the cell there if there is one, and the range tombstone that applies from there to the next name.
pub type EntryVisitor<'a> = dyn FnMut(&[u8], Option<Cell<'_>>, Option<Stamp>) -> bool + Send + 'a;

#[cfg(feature = "cluster")]
pub(super) type VersionVisitor<'a> = dyn FnMut(&[u8], &Cell<'_>, CellVersion) -> bool + Send + 'a;

/// Position it on a row with [`Self::seek`] or [`Self::next_row`], then read any slices of that row.
pub trait RowCursor: Send {
    /// `build_hint` is called only by a store that prefetches.
    #[inline]
    fn set_hint(&mut self, _build_hint: impl FnOnce() -> ReadHint) {}

    fn get_decorated_key(&self) -> &[u8];

    /// Moves to a row, which need not exist, and ends any scan. `upcoming` are the rows that will be sought next.
    fn seek(&mut self, decorated_key: &[u8], upcoming: &[SmallBytes]) -> impl Future<Output = Result<()>> + Send;

    /// Shows the row of the last [`Self::seek`] as it will be once `mutation` is applied, or as stored for `None`.
    fn set_overlay(&mut self, mutation: Option<&RowMutation>) -> Result<()>;

    /// Starts a scan of the rows whose ids are at least `start`.
    fn start_scan(&mut self, start: &[u8]) -> Result<()>;

    /// Moves to the scan's next row, if there is one. A row that has only tombstones counts.
    fn next_row(&mut self) -> impl Future<Output = Result<bool>> + Send;

    /// Passes the live cells in a range of the current row to `visit`, until it returns false.
    fn slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        visit: impl FnMut(&[u8], &Cell<'_>) -> bool + Send,
    ) -> impl Future<Output = Result<()>> + Send;

    /// As an ascending [`Self::slice`], with each cell's version. Under an overlay, a store that cannot predict the
    /// winner of a tie passes both cells, whatever `visit` returns for the first.
    fn slice_versions(
        &mut self,
        byte_range: &ByteRange,
        mut visit: impl FnMut(&[u8], &Cell<'_>, CellVersion) -> bool + Send,
    ) -> impl Future<Output = Result<()>> + Send {
        self.slice(byte_range, false, move |name, cell| visit(name, cell, CellVersion::default()))
    }

    /// Passes the current row's entries from `start` on to `visit`, live or not, until it returns false. `start`
    /// itself can be passed twice. A store that cannot see tombstones passes the live cells.
    fn visit_entries(&mut self, start: &[u8], visit: &mut EntryVisitor<'_>) -> impl Future<Output = Result<()>> + Send {
        let byte_range = ByteRange { start: to_small_bytes(start), end: None };
        async move { self.slice(&byte_range, false, |name, cell| visit(name, Some(*cell), None)).await }
    }

    /// Applies `read` to the live cell of this name, if there is one.
    fn read_cell<T: Send>(
        &mut self,
        name: &[u8],
        mut read: impl FnMut(&Cell<'_>) -> T + Send,
    ) -> impl Future<Output = Result<Option<T>>> + Send {
        async move {
            let mut found = None;
            let visit = |_: &[u8], cell: &Cell<'_>| {
                found = Some(read(cell));
                false
            };
            self.slice(&ByteRange::only(name), false, visit).await?;
            Ok(found)
        }
    }

    /// Whether a slice has shown that further slices of the current row would find nothing.
    #[inline]
    fn is_row_absent(&self) -> bool {
        false
    }

    /// Whether the current row has a cell or a tombstone in the range. A store that cannot see tombstones
    /// counts those anywhere in the row.
    fn has_any_entry(&mut self, byte_range: &ByteRange) -> impl Future<Output = Result<bool>> + Send;

    /// Returns false only if the current row has no live cell in the range.
    fn may_have_cells(&mut self, byte_range: &ByteRange) -> impl Future<Output = Result<bool>> + Send {
        async move {
            let mut has_cell = false;
            let visit = |_: &[u8], _: &Cell<'_>| {
                has_cell = true;
                false
            };
            self.slice(byte_range, false, visit).await?;
            Ok(has_cell)
        }
    }

    /// How many local SSTables have the current row, once a slice of it has been read.
    #[inline]
    fn get_sstable_count(&self) -> u64 {
        0
    }
}

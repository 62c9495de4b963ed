//! The counts of a page, which adapt to the rows and to the server.

const MAX_PAGE_BYTES: usize = 2 << 20;
const MIN_PAGE_BYTES: usize = 4 << 10;
/// A page starts with the last entry of the one before, so it takes two to move on.
pub const MIN_COUNT: usize = 2;
pub const MAX_COLUMNS: usize = 32_768;
const MAX_ROWS: usize = 2000;
const MAX_WIDTH: usize = 1024;

/// Thrift pages by count. These counts follow the size of what came last.
pub struct PageSize {
    /// What a reply should come to.
    bytes: usize,
    /// Columns or super columns in a reply, at most.
    pub columns: usize,
    /// How many of those a page of rows takes from each row.
    width: usize,
}

impl PageSize {
    pub const INITIAL: Self = Self { bytes: MAX_PAGE_BYTES, columns: 16, width: 8 };

    /// The rows of a page of rows, and the columns of each.
    pub fn range(&self) -> (usize, usize) {
        let width = self.width.min(self.columns / MIN_COUNT).max(MIN_COUNT);
        ((self.columns / width).clamp(MIN_COUNT, MAX_ROWS), width)
    }

    pub fn learn(&mut self, bytes: usize, columns: usize) {
        self.bytes = (self.bytes + self.bytes / 32).min(MAX_PAGE_BYTES);
        let fitting = self.bytes / (bytes / columns.max(1)).max(1);
        self.columns = fitting.min(self.columns * 4).clamp(MIN_COUNT, MAX_COLUMNS);
    }

    /// Makes room for nine rows in ten to need no call of their own.
    pub fn learn_widths(&mut self, mut widths: Vec<usize>) {
        widths.sort_unstable();
        self.width = widths.get(widths.len() * 9 / 10).map_or(self.width, |usual| (usual * 3).clamp(4, MAX_WIDTH));
    }

    /// Returns false if it was the smallest already.
    pub fn shrink(&mut self) -> bool {
        let before = self.columns;
        self.bytes = (self.bytes / 2).max(MIN_PAGE_BYTES);
        self.columns = (before / 8).max(MIN_COUNT);
        self.columns < before
    }
}

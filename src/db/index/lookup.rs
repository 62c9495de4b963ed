//! Finds the CQL rows that an indexed query must check.

use super::get_index_decorated_key;
use crate::db::catalog::Index;
use crate::db::{Db, Result};
use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::store::{ReadHint, ReadOptions, RowCursor, Store, create_boxed};

/// A query reads no more indexes than this. It checks its other conditions on the rows.
const MAX_LOOKUPS: usize = 4;
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 16..=1024;

/// The names of the entries in a range that may match some indexed conditions, in ring order.
pub(in crate::db) struct Candidates<'a> {
    db: &'a Db,
    /// Each index, with the id of the row for the condition's value.
    lookups: Vec<(&'a Index, SmallBytes)>,
    /// What no page has reached yet.
    remaining: Option<ByteRange>,
    page: std::vec::IntoIter<SmallBytes>,
    page_size: usize,
    options: ReadOptions,
}

impl<'a> Candidates<'a> {
    /// `None` if there is nothing to look up.
    pub fn new<'v>(
        db: &'a Db,
        lookups: impl Iterator<Item = (&'a Index, &'v [u8])>,
        byte_range: &ByteRange,
        expected_count: usize,
        options: ReadOptions,
    ) -> Option<Self> {
        let lookups: Vec<_> =
            lookups.take(MAX_LOOKUPS).map(|(index, value)| (index, get_index_decorated_key(value))).collect();
        let page_size = expected_count.clamp(*PAGE_SIZES.start(), *PAGE_SIZES.end());
        let page = Default::default();
        (!lookups.is_empty()).then(|| Self {
            db,
            lookups,
            remaining: Some(byte_range.clone()),
            page,
            page_size,
            options,
        })
    }

    #[inline]
    pub async fn next_entry(&mut self) -> Result<Option<SmallBytes>> {
        if self.page.len() == 0 && self.remaining.is_some() {
            create_boxed(|| self.fetch_page()).await?;
        }
        Ok(self.page.next())
    }

    /// The rest of the current page.
    pub fn get_upcoming(&self) -> &[SmallBytes] {
        self.page.as_slice()
    }

    /// Reads a page from each index and keeps the one that reaches furthest: the most selective.
    async fn fetch_page(&mut self) -> Result<()> {
        let Some(remaining) = self.remaining.take() else { return Ok(()) };
        let (store, page_size, mut best) = (&self.db.store, self.page_size, Vec::new());
        for (index, index_decorated_key) in &self.lookups {
            let snapshot = store.pin_table(&index.table);
            let (mut cursor, mut page) =
                (store.open_cursor(&snapshot, self.options), Vec::with_capacity(*PAGE_SIZES.start()));
            cursor.set_hint(|| ReadHint {
                byte_ranges: vec![remaining.clone()],
                ..ReadHint::for_first_cells(page_size, 1)
            });
            cursor.seek(index_decorated_key, &[]).await?;
            let visit = |name: &[u8], _: &Cell<'_>| {
                page.push(ordered::to_small_bytes(name));
                page.len() < page_size
            };
            cursor.slice(&remaining, false, visit).await?;
            if page.len() < page_size {
                self.page = page.into_iter();
                return Ok(());
            }
            if page.last() > best.last() {
                best = page;
            }
        }
        self.remaining = best.last().map(|last| ByteRange { start: ordered::just_after(last), end: remaining.end });
        self.page = best.into_iter();
        self.page_size = (2 * page_size).min(*PAGE_SIZES.end());
        Ok(())
    }
}

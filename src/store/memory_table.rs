//! A read-only table that belongs to no store, for results that are computed for one query.

use std::collections::BTreeMap;
use std::future::ready;
use std::ops::Bound;

use super::{Result, RowCursor, RowMutation, TableHandle};
use crate::model::cell::Cell;
use crate::model::ordered::{self, ByteRange, SmallBytes};

/// The mutations of each row, in order, by decorated key.
#[derive(Default)]
pub struct MemoryTable(BTreeMap<SmallBytes, Vec<RowMutation>>);

pub struct MemoryCursor<'a> {
    table: &'a MemoryTable,
    now: i64,
    decorated_key: SmallBytes,
    overlay: Option<RowMutation>,
    /// The lower bound of a scan's next row.
    scan_start: Option<SmallBytes>,
}

impl MemoryTable {
    pub fn insert(&mut self, decorated_key: SmallBytes, mutation: RowMutation) {
        self.0.entry(decorated_key).or_default().push(mutation);
    }

    /// [`super::AnyStore`] opens cursors on the handle.
    pub fn into_handle(self) -> TableHandle {
        TableHandle::new(0, self)
    }

    pub(super) fn open_cursor(&self, now: i64) -> MemoryCursor<'_> {
        MemoryCursor { table: self, now, decorated_key: SmallBytes::new(), overlay: None, scan_start: None }
    }
}

impl RowCursor for MemoryCursor<'_> {
    fn get_decorated_key(&self) -> &[u8] {
        &self.decorated_key
    }

    fn seek(&mut self, decorated_key: &[u8], _: &[SmallBytes]) -> impl Future<Output = Result<()>> {
        (self.decorated_key, self.overlay, self.scan_start) = (ordered::to_small_bytes(decorated_key), None, None);
        ready(Ok(()))
    }

    fn set_overlay(&mut self, mutation: Option<&RowMutation>) -> Result<()> {
        self.overlay = mutation.cloned();
        Ok(())
    }

    fn start_scan(&mut self, start: &[u8]) -> Result<()> {
        (self.overlay, self.scan_start) = (None, Some(ordered::to_small_bytes(start)));
        Ok(())
    }

    fn next_row(&mut self) -> impl Future<Output = Result<bool>> {
        let rows = &self.table.0;
        let next =
            self.scan_start.take().and_then(|start| rows.range((Bound::Included(start), Bound::Unbounded)).next());
        if let Some((decorated_key, _)) = next {
            (self.decorated_key, self.scan_start) = (decorated_key.clone(), Some(ordered::just_after(decorated_key)));
        }
        ready(Ok(next.is_some()))
    }

    fn slice(
        &mut self,
        byte_range: &ByteRange,
        reversed: bool,
        mut visit: impl FnMut(&[u8], &Cell<'_>) -> bool + Send,
    ) -> impl Future<Output = Result<()>> {
        let mutations = self.table.0.get(&self.decorated_key).into_iter().flatten().chain(&self.overlay);
        ready(RowMutation::slice_of(&mut { mutations }, byte_range, reversed, self.now, &mut visit).map(drop))
    }

    fn has_any_entry(&mut self, _: &ByteRange) -> impl Future<Output = Result<bool>> {
        ready(Ok(self.table.0.contains_key(&self.decorated_key)))
    }
}

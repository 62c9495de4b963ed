//! Reads of rows in ring order: by range, by page of columns, or by index.

use super::filter::Filter;
use super::index::Candidates;
use super::names::ColumnParent;
use super::selection::Selection;
use super::{Bounds, Expression, KeyRange, Output, Read, Result};
use crate::bail_invalid;
use crate::model::ordered::{self, ByteRange};
use crate::model::partitioner::{Partitioner, Token};
use crate::store::{AnyCursor, AnySnapshot, ReadHint, ReadOptions, RowCursor, Store};

/// The methods that read rows return how many they gave. A row with nothing live or selected is
/// given too, with no columns, until compaction removes it.
impl Read<'_> {
    pub async fn range(&self, range: &KeyRange<'_>, output: &mut impl Output) -> Result<usize> {
        let byte_ranges = row_ranges(self.db.partitioner, range)?;
        self.emit_matching(&byte_ranges, &Filter::new(&self.family, &range.filter)?, range.count as usize, output).await
    }

    pub async fn indexed(
        &self,
        expressions: &[Expression<'_>],
        start_key: &[u8],
        count: i32,
        output: &mut impl Output,
    ) -> Result<usize> {
        if self.is_counter() {
            bail_invalid!("the counter column family {} cannot be queried by index", self.family.def.name);
        }
        let filter = Filter::new(&self.family, expressions)?;
        if filter.lookups(&self.family).next().is_none() {
            bail_invalid!("No indexed columns present in index clause with operator EQ");
        }
        let Ok(count) = usize::try_from(count) else { bail_invalid!("an index clause's count cannot be negative") };
        self.emit_matching(
            &[ByteRange { start: start_of(self.db.partitioner, start_key), end: None }],
            &filter,
            count,
            output,
        )
        .await
    }

    /// Reads up to `range.count` columns in all, the first row's from `start_column` on.
    pub async fn page(&self, range: &KeyRange<'_>, start_column: &[u8], output: &mut impl Output) -> Result<usize> {
        let byte_ranges = row_ranges(self.db.partitioner, range)?;
        if !range.filter.is_empty() {
            bail_invalid!("get_paged_slice does not support a row filter");
        }
        let column_parent = ColumnParent::new(&self.family.def, None)?;
        let (mut given, mut columns_left) = (0, range.count);
        let mut selection =
            Selection::slices(&column_parent, &[Bounds { start: start_column, finish: &[] }], false, columns_left)?;
        let (snapshot, filter) = (self.db.store.pin_table(&self.family.table), Filter::default());
        let mut scan = RowScan::new(self, &snapshot, &byte_ranges, &filter, usize::MAX);
        while columns_left > 0 && scan.next_row().await? {
            columns_left -= self.emit(&selection, &mut scan.cursor, output).await? as i32;
            selection = Selection::slices(&column_parent, &[Bounds::default()], false, columns_left)?;
            given += 1;
        }
        scan.record_stats();
        Ok(given)
    }

    async fn emit_matching(
        &self,
        byte_ranges: &[ByteRange],
        filter: &Filter<'_>,
        limit: usize,
        output: &mut impl Output,
    ) -> Result<usize> {
        let (snapshot, mut row_count) = (self.db.store.pin_table(&self.family.table), 0);
        let mut scan = RowScan::new(self, &snapshot, byte_ranges, filter, limit);
        let (mut emitter, only_range) =
            (self.selection.create_emitter(&self.family.def, output), self.selection.get_only_range());
        while row_count < limit && scan.next_row().await? {
            emitter.start_row(self.db.partitioner.key_of(scan.cursor.get_decorated_key()));
            // For short rows, one more future for each costs a tenth of the time.
            match only_range {
                Some((byte_range, reversed)) => emitter.columns(&mut scan.cursor, byte_range, reversed).await?,
                None => emitter.read_ranges(&self.selection, &mut scan.cursor).await?,
            }
            emitter.end_row()?;
            row_count += 1;
        }
        scan.record_stats();
        Ok(row_count)
    }
}

/// Iterates over the rows in some ranges that match a filter. It uses an index if one fits.
pub(super) struct RowScan<'a> {
    read: &'a Read<'a>,
    pub cursor: AnyCursor<'a>,
    filter: &'a Filter<'a>,
    pending_ranges: std::slice::Iter<'a, ByteRange>,
    current_range: Option<&'a ByteRange>,
    candidates: Option<Candidates<'a>>,
    expected_count: usize,
    options: ReadOptions,
    start_micros: i64,
}

impl<'a> RowScan<'a> {
    #[inline]
    pub fn new(
        read: &'a Read<'a>,
        snapshot: &'a AnySnapshot<'a>,
        byte_ranges: &'a [ByteRange],
        filter: &'a Filter<'a>,
        expected_count: usize,
    ) -> Self {
        let start_micros = read.db.clock.micros();
        let options = ReadOptions { now: read.db.client_second(start_micros), level: read.level };
        let mut cursor = read.db.store.open_cursor(snapshot, options);
        cursor.set_hint(|| {
            if filter.is_empty() {
                read.selection.get_hint(expected_count)
            } else {
                ReadHint::for_whole_rows(expected_count)
            }
        });
        let (pending_ranges, current_range, candidates) = (byte_ranges.iter(), None, None);
        Self { read, cursor, filter, pending_ranges, current_range, candidates, expected_count, options, start_micros }
    }

    /// Moves the cursor to the next matching row, if there is one.
    #[inline]
    pub async fn next_row(&mut self) -> Result<bool> {
        loop {
            let has_row = match (self.current_range, &mut self.candidates) {
                (None, _) => false,
                (Some(byte_range), None) => {
                    self.cursor.next_row().await? && byte_range.ends_after(self.cursor.get_decorated_key())
                }
                (_, Some(candidates)) => match candidates.next_entry().await? {
                    Some(decorated_key) => {
                        self.cursor.seek(&decorated_key, candidates.get_upcoming()).await.map(|()| true)?
                    }
                    None => false,
                },
            };
            if has_row && (self.filter.is_empty() || self.filter.matches(&mut self.cursor, &[]).await?) {
                return Ok(true);
            }
            if !has_row && !self.start_next_range()? {
                return Ok(false);
            }
        }
    }

    fn start_next_range(&mut self) -> Result<bool> {
        self.current_range = self.pending_ranges.next();
        let Some(byte_range) = self.current_range else { return Ok(false) };
        let lookups = self.filter.lookups(&self.read.family);
        self.candidates = Candidates::new(self.read.db, lookups, byte_range, self.expected_count, self.options);
        if self.candidates.is_none() {
            self.cursor.start_scan(&byte_range.start)?;
        }
        Ok(true)
    }

    pub fn record_stats(&self) {
        let Read { db, family, session, .. } = self.read;
        family.activity.scans.record(db.micros_since(self.start_micros));
        session.trace(|| format!("Scanned {}.{}", family.def.keyspace, family.def.name));
    }
}

/// Checks a range, and gives its decorated keys in the order of reading.
fn row_ranges(partitioner: Partitioner, range: &KeyRange<'_>) -> Result<Vec<ByteRange>> {
    if range.count <= 0 {
        bail_invalid!("a key range's count must be positive");
    }
    let (start, end) = match (range.start_key, range.start_token, range.end_key, range.end_token) {
        (None, Some(start), None, Some(end)) => {
            return Ok(parse_token(partitioner, start)?.ranges_to(parse_token(partitioner, end)?));
        }
        (Some(start), None, None, Some(end)) => (start, parse_token(partitioner, end)?.into_end()),
        (Some(start), None, Some([]), None) => (start, None),
        (Some(start), None, Some(end), None) => (start, Some(ordered::just_after(&partitioner.decorated_key(end)))),
        (None, Some(_), Some(_), None) => bail_invalid!("a start token with an end key is not a supported key range"),
        _ => bail_invalid!(
            "a key range needs exactly one of start key and start token, and one of end key and end token"
        ),
    };
    let byte_range = ByteRange { start: start_of(partitioner, start), end };
    if !byte_range.ends_after(&byte_range.start) {
        bail_invalid!("the start key sorts after the end of the range, in the order of {partitioner}");
    }
    Ok(vec![byte_range])
}

fn start_of(partitioner: Partitioner, key: &[u8]) -> ordered::SmallBytes {
    if key.is_empty() { ordered::SmallBytes::new() } else { partitioner.decorated_key(key) }
}

pub(super) fn parse_token(partitioner: Partitioner, text: &str) -> Result<Token> {
    partitioner.parse_token(text).map_or_else(|| bail_invalid!("'{text:.100}' is not a token of {partitioner}"), Ok)
}

//! Divides a part of the ring among the tasks of a batch job.

use super::filter::Filter;
use super::scan::{RowScan, parse_token};
use super::{Consistency, Path, Result, Session, Slice};
use crate::bail_invalid;
use crate::model::partitioner::Partitioner;
use crate::store::{RowCursor, Store};

/// Enough splits for any job, and few enough for one reply.
const MAX_SPLIT_COUNT: u64 = 100_000;
/// A store that other servers share is read over the network, so only this many of its rows are counted. Tokens are
/// uniform, which puts the standard error of the estimate at 1.6%.
const SAMPLE_ROW_COUNT: u64 = 4096;

/// A part of the ring, between two tokens, and how many rows it has.
pub struct Split {
    pub start_token: String,
    pub end_token: String,
    pub rows: u64,
}

impl Session {
    /// Cuts the rows between two tokens into parts of about `rows_per_split`. There is at least one.
    pub async fn splits(
        &self,
        family: &str,
        start_token: &str,
        end_token: &str,
        rows_per_split: i32,
    ) -> Result<Vec<Split>> {
        let Ok(rows_per_split @ 1..) = u64::try_from(rows_per_split) else {
            bail_invalid!("keys_per_split must be positive")
        };
        let partitioner = self.db.partitioner;
        let keys_only = Slice { count: 0, ..Slice::all() }.into();
        let read = self.read(Path { family, ..Path::default() }, &keys_only, Consistency::One)?;
        let byte_ranges = parse_token(partitioner, start_token)?.ranges_to(parse_token(partitioner, end_token)?);
        let rows_per_split = rows_per_split.max(self.db.get_table_stats(&read.family.table).rows / MAX_SPLIT_COUNT);

        let split_from =
            |start: &str| Split { start_token: start.to_owned(), end_token: end_token.to_owned(), rows: 0 };
        let (mut splits, mut open) = (Vec::new(), split_from(start_token));
        let (mut boundary, mut row_count) = (None::<String>, 0);
        let is_sampled = self.db.store.is_shared() && partitioner == Partitioner::Murmur3;
        let (snapshot, filter) = (self.db.store.pin_table(&read.family.table), Filter::default());
        let mut scan = RowScan::new(&read, &snapshot, &byte_ranges, &filter, usize::MAX);
        while scan.next_row().await? {
            // A split is closed only when another row follows, so the last one is never empty.
            if let Some(token) = boundary.take() {
                let next = split_from(&token);
                splits.push(Split { end_token: token, ..std::mem::replace(&mut open, next) });
            }
            (open.rows, row_count) = (open.rows + 1, row_count + 1);
            let format_token = || partitioner.token_text(partitioner.key_of(scan.cursor.get_decorated_key()));
            if is_sampled
                && row_count == SAMPLE_ROW_COUNT
                && let (Ok(start), Ok(sample_end), Ok(end)) =
                    (start_token.parse(), format_token().parse(), end_token.parse())
            {
                scan.record_stats();
                return Ok(estimate_splits([start, sample_end, end], rows_per_split));
            }
            if open.rows == rows_per_split {
                boundary = Some(format_token());
            }
        }
        scan.record_stats();
        splits.push(open);
        Ok(splits)
    }
}

/// Divides the tokens after `start` up to `end` evenly. The first [`SAMPLE_ROW_COUNT`] rows end at `sample_end`.
fn estimate_splits([start, sample_end, end]: [i64; 3], rows_per_split: u64) -> Vec<Split> {
    // Equal tokens are the whole ring.
    let count_tokens = |end: i64| u128::from(end.wrapping_sub(start).wrapping_sub(1).cast_unsigned()) + 1;
    let token_count = count_tokens(end);
    let row_count = u128::from(SAMPLE_ROW_COUNT) * token_count / count_tokens(sample_end);
    let split_count = row_count.div_ceil(rows_per_split.into()).clamp(1, MAX_SPLIT_COUNT.into());
    let format_token = |index| start.wrapping_add((token_count * index / split_count) as i64).to_string();
    let rows = (row_count / split_count) as u64;
    (0..split_count)
        .map(|index| Split { start_token: format_token(index), end_token: format_token(index + 1), rows })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimated_splits_cover_their_range_evenly() {
        let quarter = 1 << 62;
        let list_splits = |tokens| {
            let splits = estimate_splits(tokens, SAMPLE_ROW_COUNT * 2).into_iter();
            splits
                .map(|split| (split.start_token.parse().unwrap(), split.end_token.parse().unwrap(), split.rows))
                .collect::<Vec<(i64, i64, _)>>()
        };
        assert_eq!(list_splits([i64::MIN, -quarter, i64::MIN]), [(i64::MIN, 0, 8192), (0, i64::MIN, 8192)]);
        assert_eq!(
            list_splits([quarter, i64::MIN, 0]),
            [(quarter, -quarter - quarter / 2, 6144), (-quarter - quarter / 2, 0, 6144)]
        );
        assert_eq!(list_splits([10, 20, 20]), [(10, 20, 4096)]);
    }
}

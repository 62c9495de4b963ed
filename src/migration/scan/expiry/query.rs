//! Covers a run of cells with a few CQL queries, and reads the cells' expiry times with them.
//!
//! A primary key has *levels*: level 0 is the partition key, and each clustering column is one more. A query fixes the
//! levels above one level, and selects a range of that one.

use std::collections::HashMap;

use anyhow::{Context, Result};
use bytes::Bytes;

use super::selection::Selection;
use super::{PageRow, lacks_expiry_time};
use crate::client::codec::List;
use crate::client::{CallError, calls};
use crate::migration::chunk::{Cell, Content, Row};
use crate::migration::cql::{identifier, join_items, select_value};
use crate::migration::server::Server;
use crate::model::layout::TableColumn;
use crate::protocol::thrift::generated::{Column, Compression, CqlRow};

/// Above the cell count of any page. Early releases of 1.2 return 10,000 rows if a query has no limit.
const RANGE_ROW_LIMIT: usize = 1 << 24;
const MAX_ATTEMPT_COUNT: usize = 2;

struct Entry<'a> {
    /// The partition key, and then the clustering values.
    levels: Vec<Bytes>,
    /// The index of the cell's value column, if the cell lacks an expiry time and can be selected.
    value_index: Option<usize>,
    cell: &'a mut Cell,
}

/// `rows` are consecutive and complete, or one part of a row. Returns false if a query did not find one of its cells.
pub fn read_expiry_times(server: &mut Server, selection: &Selection, rows: &mut [PageRow]) -> Result<bool> {
    if !rows.iter().flat_map(|row| &row.row.cells).any(lacks_expiry_time) {
        return Ok(true);
    }
    let is_complete = rows[0].is_complete;
    let mut entries = Vec::new();
    for PageRow { row: Row { key, cells }, .. } in rows {
        for cell in cells {
            let (mut levels, value_index) = selection.locate_cell(cell);
            levels.insert(0, key.clone());
            entries.push(Entry { levels, value_index: value_index.filter(|_| lacks_expiry_time(cell)), cell });
        }
    }
    let mut reader = Reader { server, selection, is_all_found: true };
    if is_complete { reader.read_groups(&mut entries, 0) } else { reader.read_part(&mut entries, 1) }?;
    Ok(reader.is_all_found)
}

struct Reader<'a> {
    server: &'a mut Server,
    selection: &'a Selection,
    is_all_found: bool,
}

/// The rows of a query, and the source's clock while it ran.
struct TimedRows {
    rows: Vec<CqlRow>,
    end_second: i64,
    /// Whether the query started in `end_second`. Otherwise an expiry time can come out late.
    is_exact: bool,
}

impl Reader<'_> {
    /// `entries` agree above `level`. At `level`, the source may have more cells with their first and last values.
    fn read_part(&mut self, entries: &mut [Entry<'_>], level: usize) -> Result<()> {
        let (ending, entries) = entries.split_at_mut(entries.partition_point(|entry| entry.levels.len() == level));
        self.read_groups(ending, level)?;
        // 3.11 returns no rows for a range of subcolumns.
        if level >= self.selection.clustering_columns.len() || self.selection.is_super {
            return self.read_groups(entries, level);
        }
        let count_equal = |entries: &mut dyn Iterator<Item = &Entry<'_>>| {
            let mut values = entries.map(|entry| entry.levels.get(level));
            values.next().map_or(0, |first| 1 + values.take_while(|value| *value == first).count())
        };
        let (first_group, entries) = entries.split_at_mut(count_equal(&mut entries.iter()));
        let (inner_groups, last_group) = entries.split_at_mut(entries.len() - count_equal(&mut entries.iter().rev()));
        self.read_part(first_group, level + 1)?;
        self.read_groups(inner_groups, level)?;
        self.read_part(last_group, level + 1)
    }

    /// `entries` agree above `level`, and have all of the source's cells for each of their values at `level`.
    fn read_groups(&mut self, entries: &mut [Entry<'_>], level: usize) -> Result<()> {
        let is_pending = |entry: &Entry<'_>| entry.value_index.is_some();
        let Some((first_index, last_index)) =
            entries.iter().position(is_pending).zip(entries.iter().rposition(is_pending))
        else {
            return Ok(());
        };
        let entries = &mut entries[first_index..=last_index];
        let (first, last) = (&entries[0], &entries[entries.len() - 1]);
        let (query, values) = self.build_query(&first.levels, &last.levels, level);
        let can_split = first.levels.get(level) != last.levels.get(level);
        match self.execute_timed(&query, &values) {
            Ok(result) if result.is_exact || !can_split => self.set_expiry_times(entries, result),
            Ok(_) => return self.read_halves(entries, level),
            Err(error) => match error.downcast_ref() {
                // The source's CQL lacks these columns, or rejects a stored name.
                Some(CallError::Refused(_)) => log::debug!("{query}: {error:#}"),
                Some(CallError::TimedOut) if can_split => return self.read_halves(entries, level),
                _ => return Err(error),
            },
        }
        Ok(())
    }

    fn read_halves(&mut self, entries: &mut [Entry<'_>], level: usize) -> Result<()> {
        let (first_half, second_half) = entries.split_at_mut(entries.len() / 2);
        self.read_groups(first_half, level)?;
        self.read_groups(second_half, level)
    }

    /// Returns a query for the CQL rows from `first` to `last` at `level`, and its bound values.
    fn build_query(&self, first: &[Bytes], last: &[Bytes], level: usize) -> (String, Vec<Bytes>) {
        let Selection { table_name, key_columns, clustering_columns, value_identifiers, .. } = self.selection;
        let format_name = |column: &TableColumn| identifier(&column.name);
        let is_range = first.get(level) != last.get(level);
        let (mut conditions, mut values) = (Vec::new(), self.selection.split_key(&first[0]));
        if is_range && level == 0 {
            let (names, markers) = (join_items(key_columns, format_name), join_items(key_columns, |_| "?".into()));
            conditions.push(format!("token({names}) >= token({markers}) AND token({names}) <= token({markers})"));
            values.extend(self.selection.split_key(&last[0]));
        } else {
            let fixed_values = &first[1..first.len().min(level + usize::from(!is_range))];
            let fixed_columns = key_columns.iter().chain(&clustering_columns[..fixed_values.len()]);
            conditions.extend(fixed_columns.map(|column| format!("{} = ?", format_name(column))));
            values.extend_from_slice(fixed_values);
        }
        if is_range && level > 0 {
            let column = &clustering_columns[level - 1];
            conditions.push(format!("{name} >= ? AND {name} <= ?", name = format_name(column)));
            let bounds = if column.is_descending() { [last, first] } else { [first, last] };
            values.extend(bounds.map(|bound| bound[level].clone()));
        }
        // A name that ends above `level` sorts before those that extend it.
        let limit = if first.len() == level { 1 } else { RANGE_ROW_LIMIT };
        let primary_key = join_items(key_columns.iter().chain(clustering_columns), format_name);
        let functions = join_items(value_identifiers, |name| format!("ttl({name}), writetime({name})"));
        let conditions = conditions.join(" AND ");
        (format!("SELECT {primary_key}, {functions} FROM {table_name} WHERE {conditions} LIMIT {limit}"), values)
    }

    /// Repeats a query that spans two seconds.
    fn execute_timed(&mut self, query: &str, values: &[Bytes]) -> Result<TimedRows> {
        let statement_id = self.server.send(None, calls::prepare_cql3_query(query, Compression::NONE))?.item_id;
        let (mut start_second, mut attempt_count) = (self.read_clock()?, 0);
        loop {
            let call = calls::execute_prepared_cql3_query(statement_id, List(values), self.server.consistency);
            let rows = self.server.send(None, call)?.rows.unwrap_or_default();
            let end_second = self.read_clock()?;
            attempt_count += 1;
            if start_second == end_second || attempt_count == MAX_ATTEMPT_COUNT {
                return Ok(TimedRows { rows, end_second, is_exact: start_second == end_second });
            }
            start_second = end_second;
        }
    }

    /// Returns the source's time in Unix seconds.
    fn read_clock(&mut self) -> Result<i64> {
        let value = select_value(self.server, "SELECT unixTimestampOf(now()) FROM system.local")?;
        let millis = value.and_then(|bytes| bytes.try_into().ok());
        Ok(i64::from_be_bytes(millis.context("the source did not return its time")?).div_euclid(1000))
    }

    fn set_expiry_times(&mut self, entries: &mut [Entry<'_>], TimedRows { rows, end_second, .. }: TimedRows) {
        let primary_key_count = self.selection.key_columns.len() + self.selection.clustering_columns.len();
        let functions_by_key: HashMap<Vec<&[u8]>, &[Column]> = (rows.iter())
            .filter_map(|row| row.columns.split_at_checked(primary_key_count))
            .map(|(key, functions)| (key.iter().filter_map(|column| column.value.as_deref()).collect(), functions))
            .collect();
        for Entry { levels, value_index, cell } in entries {
            let (Some(value_index), Content::Value { timestamp, expiry_time, .. }) = (*value_index, &mut cell.content)
            else {
                continue;
            };
            let key = self.selection.split_key(&levels[0]);
            let primary_key: Vec<_> = key.iter().chain(&levels[1..]).map(|value| &value[..]).collect();
            let functions = functions_by_key.get(&primary_key).and_then(|all| all.as_chunks().0.get(value_index));
            *expiry_time = functions
                .filter(|[_, write_time]| get_fixed_value(write_time) == Some(timestamp.to_be_bytes()))
                .and_then(|[ttl, _]| Some(end_second + i64::from(i32::from_be_bytes(get_fixed_value(ttl)?))));
            self.is_all_found &= expiry_time.is_some();
        }
    }
}

fn get_fixed_value<const N: usize>(column: &Column) -> Option<[u8; N]> {
    column.value.as_ref()?.as_array().copied()
}

//! Reads the same names of several rows with one query, which costs the cluster less than half as much as one for each.

use std::collections::HashMap;

use super::cql_rows::{CqlRows, get_cql_rows, next_bytes};
use super::failure::fault;
use super::page::{NameFilter, PageLimit, encode_list};
use super::scan::{Row, rereads_short_rows};
use super::statements::{Form, Kind};
use super::table::BackingTable;
use super::tombstones::is_tombstone_overflow;
use crate::model::consistency::Consistency;
use crate::model::ordered::SmallBytes;
use crate::store::{ReadHint, Result};

/// `limit` is for each row. Returns `None` if the rows must be read one by one.
pub(super) async fn fetch_key_list(
    table: &BackingTable,
    ids: &[SmallBytes],
    ReadHint { byte_ranges, reversed, .. }: &ReadHint,
    limit: PageLimit,
    level: Consistency,
) -> Result<Option<Vec<Row>>> {
    let (Some(filter), kind) = (NameFilter::new(byte_ranges, *reversed), table.def.kind) else { return Ok(None) };
    let (cql_rows, max_count) = match filter.is_by_name() {
        true => (byte_ranges.len(), usize::MAX),
        false if rereads_short_rows(level) => return Ok(None),
        false => (limit.cql_rows, limit.cql_rows + usize::from(kind == Kind::Counters)),
    };
    let keys: Vec<_> = ids.iter().map(|id| table.key_of(id)).collect();
    let indexes: HashMap<&[u8], usize> = keys.iter().map(|key| &key[..]).zip(0..).collect();
    // The cluster refuses a serial read of several rows, and returns a repeated key once.
    if level.is_serial() || indexes.len() < keys.len() || (PageLimit { cql_rows, ..limit }).needs_sizes(table) {
        return Ok(None);
    }
    let key_list = encode_list(keys.iter());
    let result = match table.select(filter.statement, Form::KeyList, &filter.bind(&key_list), max_count, level).await {
        Err(error) if is_tombstone_overflow(&error) => return Ok(None),
        result => result?.into_rows_result().map_err(fault)?,
    };
    let mut rows: Vec<_> = keys.iter().map(|_| CqlRows::with_capacity(result.rows_num() / keys.len())).collect();
    let mut index = 0;
    for cql_row in get_cql_rows(table, &result)? {
        let mut cql_row = cql_row?;
        let key = next_bytes(&mut cql_row)?.unwrap_or_default();
        if keys[index] != key {
            index = *indexes.get(key).ok_or_else(|| fault("a reply has a key that was not requested"))?;
        }
        rows[index].add(kind, &mut cql_row)?;
    }
    let create_row = |(id, mut cql_rows): (&SmallBytes, CqlRows)| {
        let mut byte_ranges = byte_ranges.clone();
        if cql_rows.count >= max_count && cql_rows.is_indivisible(kind) {
            byte_ranges.clear();
        } else if cql_rows.count >= max_count {
            cql_rows.cut(kind, &mut byte_ranges[0], *reversed);
        }
        Row { id: id.clone(), pages: vec![cql_rows.into_page(byte_ranges)], is_ready: true }
    };
    Ok(Some(ids.iter().zip(rows).map(create_row).collect()))
}

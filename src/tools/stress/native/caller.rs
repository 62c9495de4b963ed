//! One stream's side of a workload: it picks each execution, and checks the result.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};

use super::data::{self, check_end};
use super::{PAGE_ROWS, Query};
use crate::client::native::{self, Execute, NativeClient, NativeRows};
use crate::protocol::native::result_kind;
use crate::protocol::native::wire::{Reader, Write};
use crate::tools::stress::table::{DataSet, HexKey, now_micros};

/// What the connections of one run share.
pub struct NativePlan {
    pub table: DataSet,
    pub version: u8,
    /// How many requests each connection keeps in flight.
    pub streams: usize,
    query: Query,
    id: Vec<u8>,
    /// Version 1 has no paging, so there a scan goes on from the token of its last key.
    by_token: Option<Vec<u8>>,
    next_new_row: AtomicU64,
}

impl NativePlan {
    pub fn prepare(client: &mut NativeClient, table: DataSet, query: Query, streams: usize) -> Result<Self> {
        let (version, limit) = (client.version, format!("LIMIT {PAGE_ROWS}"));
        let is_by_token = query == Query::Scan && version == 1;
        let id = client.prepare(&match query {
            Query::Read => data::select_row(&table),
            Query::Insert => data::insert(&table),
            Query::Scan => data::select(&table, "*", if is_by_token { &limit } else { "" }),
            Query::Count => data::select(&table, "count(*)", ""),
        })?;
        let rest = data::select(&table, "*", &format!("WHERE token(key) > token(?) {limit}"));
        let by_token = is_by_token.then(|| client.prepare(&rest)).transpose()?;
        Ok(Self { table, version, streams, query, id, by_token, next_new_row: now_micros().into() })
    }
}

#[derive(Default)]
pub struct Caller {
    random: fastrand::Rng,
    /// The row that the request in flight reads or writes.
    row: u64,
    scan: Scan,
    /// The last row whose write the server acknowledged.
    pub written: Option<u64>,
}

/// One pass over the table.
#[derive(Default)]
struct Scan {
    /// The paging state, or the last key.
    resume: Option<Vec<u8>>,
    seen: Vec<bool>,
    count: u64,
}

impl Caller {
    /// Appends the body of the next request.
    pub fn ask(&mut self, out: &mut Vec<u8>, plan: &NativePlan) {
        let NativePlan { table, version, id, .. } = plan;
        let call = Execute { id, value_count: 0, page_size: Some(PAGE_ROWS), paging_state: None };
        match (plan.query, &plan.by_token, self.scan.resume.as_deref()) {
            (Query::Read, ..) => {
                self.row = self.random.u64(..table.rows);
                Execute { value_count: 1, ..call }
                    .write(out, *version, |out| out.put_sized(HexKey::from_row(self.row).bytes()));
            }
            (Query::Insert, ..) => {
                self.row = plan.next_new_row.fetch_add(1, Ordering::Relaxed);
                let call = Execute { value_count: 1 + table.names.len(), ..call };
                call.write(out, *version, |out| data::put_row(out, table, self.row));
            }
            (Query::Scan, Some(id), Some(key)) => {
                Execute { id, value_count: 1, ..call }.write(out, *version, |out| out.put_sized(key));
            }
            (Query::Scan | Query::Count, _, paging_state) => {
                Execute { paging_state, ..call }.write(out, *version, |_| ())
            }
        }
    }

    /// Checks the body of the result of the last request.
    pub fn check(&mut self, body: Reader, plan: &NativePlan) -> Result<()> {
        match plan.query {
            Query::Read => data::check_row(body, &plan.table, self.row),
            Query::Insert => {
                self.written = Some(self.row);
                check_end(native::result(body, result_kind::VOID)?)
            }
            Query::Scan => self.scan.check_page(NativeRows::open(body)?, &plan.table, plan.by_token.is_some()),
            Query::Count => check_count(NativeRows::open(body)?, &plan.table),
        }
    }
}

impl Scan {
    /// Each page but the last is full, and a pass gives every row once.
    fn check_page(&mut self, page: NativeRows, table: &DataSet, is_by_token: bool) -> Result<()> {
        let (count, paging_state, mut last) = (page.count, page.paging_state, 0);
        let expected = PAGE_ROWS.min((table.rows - self.count) as usize);
        ensure!(count == expected, "a page has {count} rows, not {expected}");
        self.seen.resize(table.rows as usize, false);
        data::check_rows(page, table, |row| {
            let is_new = self.seen.get_mut(row as usize).is_some_and(|seen| !std::mem::replace(seen, true));
            ensure!(is_new, "row {row:08x} is unexpected, or came twice");
            last = row;
            Ok(())
        })?;
        self.count += count as u64;
        self.resume = match is_by_token {
            true => (count == PAGE_ROWS).then(|| HexKey::from_row(last).bytes().to_vec()),
            false => paging_state.map(Vec::from),
        };
        ensure!(count == PAGE_ROWS || self.resume.is_none(), "a scan goes on after its last row");
        if self.resume.is_none() {
            ensure!(self.count == table.rows, "a scan gave {} rows, not {}", self.count, table.rows);
            *self = Self::default();
        }
        Ok(())
    }
}

fn check_count(mut rows: NativeRows, table: &DataSet) -> Result<()> {
    ensure!((rows.count, rows.columns, rows.paging_state) == (1, 1, None), "a count is not one value");
    let count = u64::from_be_bytes(rows.value()?.try_into()?);
    ensure!(count == table.rows, "the count is {count}, not {}", table.rows);
    check_end(rows.values)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::tools::stress::family::ColumnFamilySpec;

    /// Checks pages, each of some rows and with or without a paging state, as a scan of 5,002 rows.
    fn scan(pages: &[(Range<u64>, bool)], damage: impl Fn(&mut Vec<u8>)) -> Result<(), String> {
        let (table, mut scan) = (&DataSet::new(&ColumnFamilySpec::new("Rows", 5002, 5), 1.0), Scan::default());
        pages.iter().try_for_each(|(rows, has_more)| {
            let mut values = Vec::new();
            rows.clone().for_each(|row| data::put_row(&mut values, table, row));
            damage(&mut values);
            let paging_state = has_more.then_some(&b"more"[..]);
            let page = NativeRows { count: rows.clone().count(), columns: 6, paging_state, values: Reader(&values) };
            scan.check_page(page, table, false).map_err(|error| error.to_string())
        })
    }

    #[test]
    fn a_scan_must_give_every_row_once_in_full_pages() {
        let (first, last) = (|| (0..5000, true), || (5000..5002, false));
        let error = |pages: &[_]| scan(pages, |_| ()).unwrap_err();
        assert_eq!(scan(&[first(), last(), first(), last()], |_| ()), Ok(()));
        assert_eq!(error(&[(0..4999, true)]), "a page has 4999 rows, not 5000");
        assert_eq!(error(&[(0..5000, false)]), "a scan gave 5000 rows, not 5002");
        assert_eq!(error(&[first(), (4999..5001, false)]), "row 00001387 is unexpected, or came twice");
        assert_eq!(error(&[first(), (5000..5002, true)]), "a scan goes on after its last row");
        assert_eq!(scan(&[first()], |values| values[20] ^= 1), Err("in column C0 of row 00000000".into()));
    }
}

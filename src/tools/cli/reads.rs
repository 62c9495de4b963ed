//! `get`, `count` and `list`, and how cells are shown.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::family::{CliColumnFamily, bytes, named_type};
use super::output::{Output, say};
use super::shell::Shell;
use super::statement::{Condition, Listing, Path, Term};
use crate::client::arguments::{ColumnParent, IndexClause, IndexExpression, KeyRange, SlicePredicate, SliceRange};
use crate::client::calls;
use crate::model::types::Type;
use crate::protocol::thrift::generated::{Column, ColumnOrSuperColumn, CounterColumn, KeySlice};

const DEFAULT_GET_LIMIT: i32 = 1_000_000;
/// Of rows, and of the columns in each, when many rows are read.
const DEFAULT_LIMIT: i32 = 100;

fn first_columns(count: i32, reversed: bool) -> SlicePredicate<'static> {
    SliceRange { reversed, count, ..SliceRange::default() }.into_predicate()
}

impl Shell {
    pub fn get(&mut self, path: &Path, shown_as: Option<&str>, limit: Option<i32>) -> Result<()> {
        let start = Instant::now();
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, &path.family)?;
        let (target, shown_as) = (family.target(path)?, shown_as.map(named_type).transpose()?);
        if let Some(column) = &target.column {
            match server.send_lookup(calls::get(&target.key, target.get_path(), self.level))? {
                Some(cell) => {
                    // As in the stock shell, the column is shown that way from now on.
                    shown_as.into_iter().for_each(|data_type| family.assume_validator(column.clone(), data_type));
                    Cells { family, shown_as: None }.print(&mut self.out, &cell)?;
                }
                None => say!(self.out, "Value was not found"),
            }
        } else {
            let columns = first_columns(limit.unwrap_or(DEFAULT_GET_LIMIT), false);
            let found = server.send(calls::get_slice(&target.key, target.get_parent(), columns, self.level))?;
            let cells = Cells { family, shown_as };
            found.iter().try_for_each(|cell| cells.print(&mut self.out, cell))?;
            say!(self.out, "Returned {} results.", found.len());
        }
        Ok(self.out.elapsed(start)?)
    }

    pub fn get_where(&mut self, family: &str, conditions: &[Condition], limit: Option<i32>) -> Result<()> {
        let start = Instant::now();
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, family)?;
        let operands = conditions.iter().map(|Condition { column, operator, value }| {
            let name = bytes(column, &family.comparator)?;
            let value = bytes(value, family.validator(&name))?;
            Ok((name, *operator, value))
        });
        let operands: Vec<_> = operands.collect::<Result<_>>()?;
        let expressions = operands.iter().map(|(column_name, operator, value)| IndexExpression {
            column_name,
            operator: *operator,
            value,
        });
        let clause = IndexClause { expressions, start_key: &[], count: limit.unwrap_or(DEFAULT_LIMIT) };
        let (parent, columns) = (ColumnParent::new(&family.name), first_columns(DEFAULT_LIMIT, false));
        let rows = server.send(calls::get_indexed_slices(parent, clause, columns, self.level))?;
        print_rows(&mut self.out, family, &rows)?;
        Ok(self.out.elapsed(start)?)
    }

    pub fn count(&mut self, path: &Path) -> Result<()> {
        let server = self.server.get()?;
        let target = self.keyspaces.family(server, &path.family)?.target(path)?;
        ensure!(target.column.is_none(), "count takes a row or a super column, not a column.");
        let all = first_columns(i32::MAX, false);
        let count = server.send(calls::get_count(&target.key, target.get_parent(), all, self.level))?;
        say!(self.out, "{count} cells");
        Ok(())
    }

    pub fn list(&mut self, listing: &Listing) -> Result<()> {
        let start = Instant::now();
        let server = self.server.get()?;
        let family = self.keyspaces.family(server, &listing.family)?;
        if listing.rows.is_none() {
            say!(self.out, "Using default limit of {DEFAULT_LIMIT}");
        }
        if listing.columns.is_none() {
            say!(self.out, "Using default cell limit of {DEFAULT_LIMIT}");
        }
        let key = |bound: &Option<Term>| bound.as_ref().map_or(Ok(Vec::new()), |key| bytes(key, &family.keys));
        let count = listing.rows.unwrap_or(DEFAULT_LIMIT);
        let range = KeyRange { start_key: &key(&listing.start)?, end_key: &key(&listing.end)?, count };
        let parent = ColumnParent::new(&family.name);
        let columns = first_columns(listing.columns.unwrap_or(DEFAULT_LIMIT), listing.reversed);
        let rows = server.send(calls::get_range_slices(parent, columns, range, self.level))?;
        print_rows(&mut self.out, family, &rows)?;
        Ok(self.out.elapsed(start)?)
    }
}

fn print_rows(out: &mut Output, family: &CliColumnFamily, rows: &[KeySlice]) -> Result<()> {
    let cells = Cells { family, shown_as: None };
    for row in rows {
        say!(out, "-------------------");
        say!(out, "RowKey: {}", family.keys.text(&row.key));
        row.columns.iter().try_for_each(|cell| cells.print(out, cell))?;
    }
    say!(out);
    say!(out, "{} Row{} Returned.", rows.len(), if rows.len() > 1 { "s" } else { "" });
    Ok(())
}

struct Cells<'a> {
    family: &'a CliColumnFamily,
    /// The type of all values, in place of the family's.
    shown_as: Option<Type>,
}

impl Cells<'_> {
    fn print(&self, out: &mut Output, cell: &ColumnOrSuperColumn) -> Result<()> {
        if let Some(column) = &cell.column {
            say!(out, "=> {}", self.column(column));
        } else if let Some(counter) = &cell.counter_column {
            say!(out, "=> {}", self.counter(counter));
        } else if let Some(group) = &cell.super_column {
            self.print_super(out, &group.name, group.columns.iter().map(|column| self.column(column)))?;
        } else if let Some(group) = &cell.counter_super_column {
            self.print_super(out, &group.name, group.columns.iter().map(|counter| self.counter(counter)))?;
        }
        Ok(())
    }

    fn print_super(&self, out: &mut Output, name: &[u8], cells: impl Iterator<Item = String>) -> Result<()> {
        let mut line = format!("=> (super_column={},", self.family.comparator.text(name));
        for cell in cells {
            say!(out, "{line}");
            line = format!("     {cell}");
        }
        say!(out, "{line})");
        Ok(())
    }

    fn column(&self, Column { name, value, timestamp, ttl }: &Column) -> String {
        let validator = self.shown_as.as_ref().unwrap_or_else(|| self.family.validator(name));
        format!(
            "(name={}, value={}, timestamp={}{})",
            self.family.column_comparator().text(name),
            validator.text(value.as_deref().unwrap_or_default()),
            timestamp.unwrap_or_default(),
            ttl.map(|ttl| format!(", ttl={ttl}")).unwrap_or_default()
        )
    }

    fn counter(&self, CounterColumn { name, value }: &CounterColumn) -> String {
        format!("(counter={}, value={value})", self.family.column_comparator().text(name))
    }
}

//! A modification's `IF` clause.

use super::ast::{self, Test};
use super::expression::{Env, Expr, stored_items};
use super::operations::target;
use super::planner::{Planner, Receiver};
use super::restrictions::ValueList;
use crate::bail_invalid;
use crate::db::{CqlRow, DbError, Operator, Result};
use crate::model::layout::Layout;
use crate::model::ordered::SmallBytes;
use crate::model::types::{CollectionFormat, Type};

#[derive(Debug)]
pub enum Condition {
    Exists(bool),
    Columns(Vec<ColumnCondition>),
}

#[derive(Debug)]
pub struct ColumnCondition {
    /// Among the regular columns.
    pub column: usize,
    element: Option<Expr>,
    /// The type of what is compared: the column's, or its element's.
    data_type: Type,
    check: Check,
}

#[derive(Debug)]
enum Check {
    Compare(Operator, Expr),
    Differs(Expr),
    In(ValueList),
}

/// A value or a collection, in a form that compares as its type does. No items is null.
type Comparable = Vec<SmallBytes>;

impl Condition {
    pub fn new(planner: &mut Planner<'_>, table: &Layout, written: &ast::Condition) -> Result<Self> {
        let one = |(to, test): &(ast::Target, Test)| {
            let (column_index, column, element) = target(planner, table, to)?;
            let (name, data_type) = match (&element, column.data_type.unwrap_frozen()) {
                (None, _) => (column.name.clone(), &column.data_type),
                (_, Type::Set(_)) => bail_invalid!("a condition cannot test one element of the set {}", column.name),
                (_, collection) => (format!("value({})", column.name), collection.cell_type()),
            };
            let receiver = Receiver { table, name: &name, data_type };
            let check = match test {
                Test::Compare(operator, term) => Check::Compare(*operator, planner.term(term, receiver)?),
                Test::Differs(term) => Check::Differs(planner.term(term, receiver)?),
                Test::In(list) => Check::In(ValueList::new(planner, list, receiver)?),
            };
            Ok(ColumnCondition { column: column_index, element, data_type: data_type.clone(), check })
        };
        match written {
            ast::Condition::Exists(exists) => Ok(Self::Exists(*exists)),
            ast::Condition::Columns(tests) => {
                let mut tests = tests.iter().map(one).collect::<Result<Vec<_>>>()?;
                // A failed condition reports the static columns last.
                tests.sort_by_key(|test| table.is_static(test.column));
                Ok(Self::Columns(tests))
            }
        }
    }

    pub fn get_column_indexes(&self) -> impl Iterator<Item = usize> {
        let tests = if let Self::Columns(tests) = self { &tests[..] } else { &[] };
        tests.iter().map(|test| test.column)
    }

    pub fn holds<'a>(&'a self, env: &Env<'a>, table: &Layout, cql_row: Option<&CqlRow>) -> Result<bool> {
        match self {
            Self::Exists(exists) => Ok(*exists == cql_row.is_some()),
            Self::Columns(all) => {
                all.iter().try_fold(true, |so_far, one| Ok(one.holds(env, table, cql_row)? && so_far))
            }
        }
    }
}

impl ColumnCondition {
    fn holds<'a>(&'a self, env: &Env<'a>, table: &Layout, cql_row: Option<&CqlRow>) -> Result<bool> {
        let current = self.current(env, &table.regular()[self.column].data_type, cql_row)?;
        let given = |expr: &'a Expr| -> Result<Comparable> {
            let items = if self.data_type.is_collection() {
                env.items(expr, &self.data_type)?
            } else {
                Vec::from_iter(env.value(expr)?)
            };
            Ok(self.comparable(items.iter().map(|item| &**item)))
        };
        match &self.check {
            Check::Compare(Operator::Equal, expr) => Ok(current == given(expr)?),
            Check::Compare(operator, expr) => match given(expr)? {
                null if null.is_empty() => bail_invalid!("only = and != compare with null"),
                // A collection that is not frozen is empty, and never null, in this comparison.
                _ if current.is_empty() && !self.data_type.is_collection() => Ok(false),
                given => Ok(operator.is_met_by(current.cmp(&given))),
            },
            Check::Differs(expr) => Ok(current != given(expr)?),
            Check::In(list) if let Some(listed) = list.listed() => {
                listed.iter().try_fold(false, |so_far, expr| Ok(current == given(expr)? || so_far))
            }
            Check::In(list) => {
                for value in list.values(env)? {
                    let items = match self.data_type.is_collection() {
                        true => env.unpack(&self.data_type, &value)?,
                        false => vec![&*value],
                    };
                    if current == self.comparable(items.into_iter()) {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    fn current<'a>(&'a self, env: &Env<'a>, column: &Type, cql_row: Option<&CqlRow>) -> Result<Comparable> {
        let element =
            self.element.as_ref().map(|element| env.required(element, "an element's key or index")).transpose()?;
        let collection = column.unwrap_frozen();
        let list_index = match (&element, collection) {
            (Some(index), Type::List(_)) => match (**index).try_into().map(i32::from_be_bytes) {
                Ok(index @ 0..) => Some(index as usize),
                _ => bail_invalid!("a list's index cannot be negative or empty"),
            },
            _ => None,
        };
        let Some(cql_row) = cql_row else { return Ok(Vec::new()) };
        let mut items = stored_items_or_value(cql_row, self.column, column);
        let Some(element) = element else { return Ok(self.comparable(items.into_iter())) };
        if let Some(packed) = items.pop_if(|_| !column.is_collection())
            && !packed.is_empty()
        {
            items = CollectionFormat::Long.unpack(collection, packed).map_err(DbError::Invalid)?;
        }
        let item = match list_index {
            Some(index) => items.get(index),
            None => {
                let (entries, sort_key) = (items.as_chunks().0, |key| collection.element_name_type().sort_key(key));
                let found = entries.binary_search_by_key(&sort_key(&element), |[key, _]| sort_key(key));
                found.ok().map(|index| &entries[index][1])
            }
        };
        Ok(self.comparable(item.copied().into_iter()))
    }

    fn comparable<'v>(&self, items: impl Iterator<Item = &'v [u8]>) -> Comparable {
        let mut keys: Vec<SmallBytes> = items
            .zip(self.data_type.item_types())
            .map(|(item, data_type)| data_type.sort_key(item).unwrap_or_default())
            .collect();
        match self.data_type {
            Type::Set(_) => {
                keys.sort();
                keys.dedup();
            }
            Type::Map(..) => keys.as_chunks_mut::<2>().0.sort(),
            _ => {}
        }
        keys
    }
}

fn stored_items_or_value<'r>(cql_row: &'r CqlRow, column: usize, data_type: &Type) -> Vec<&'r [u8]> {
    if data_type.is_collection() {
        stored_items(cql_row, column, data_type).collect()
    } else {
        cql_row.cells(column).iter().map(|cell| cql_row.value(cell)).collect()
    }
}

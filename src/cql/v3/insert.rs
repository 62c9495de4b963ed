//! The values of an `INSERT`, from its lists or from JSON.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ast::Term;
use super::expression::Expr;
use super::functions::Function;
use super::operations::Operation;
use super::planner::{Clause, Planner, Receiver, find_column};
use super::restrictions::{Restriction, Restrictions};
use crate::bail_invalid;
use crate::db::{DbError, Result};
use crate::model::layout::{ColumnKind, Layout, TableColumn};
use crate::model::types::{Type, parse_json_members};

type ColumnValues<'a> = Vec<(&'a TableColumn, Expr)>;

pub fn plan_values<'a>(
    planner: &mut Planner<'_>,
    table: &'a Layout,
    names: &[String],
    terms: &[Term],
) -> Result<ColumnValues<'a>> {
    if names.len() != terms.len() {
        bail_invalid!("this INSERT has {} columns but {} values", names.len(), terms.len());
    }
    let mut seen_names = BTreeSet::new();
    let plan_value = |(name, term): (&String, _)| {
        let column = find_column(table, name, Clause::Modification)?;
        if !seen_names.insert(&column.name) {
            bail_invalid!("column {name} is given twice");
        }
        Ok((column, planner.key_term(term, table, column)?))
    };
    names.iter().zip(terms).map(plan_value).collect()
}

/// A column that the object lacks is set to null.
pub fn plan_json_values<'a>(
    planner: &mut Planner<'_>,
    table: &'a Arc<Layout>,
    json: &Term,
) -> Result<ColumnValues<'a>> {
    let json = planner.term(json, Receiver { table, name: "[json]", data_type: &Type::Utf8 })?;
    let literal = if let Expr::Bytes(bytes) = &json { Some(String::from_utf8_lossy(bytes)) } else { None };
    let members = literal.as_deref().map(|text| parse_json_members(text, &|name| table.column(name).is_some()));
    let members = members.transpose().map_err(DbError::Invalid)?;
    let plan_value = |column: &'a TableColumn| {
        let member = match &members {
            Some(members) => members.get(&column.name).map_or(Expr::Null, |json| Expr::Bytes(json.get().into())),
            None => Expr::Call(Function::GetJsonMember(table.clone(), column.kind), vec![json.clone()]),
        };
        (column, Expr::Call(Function::FromJson(column.data_type.clone()), vec![member]))
    };
    Ok(table.columns.iter().map(plan_value).collect())
}

/// Returns the primary key, and an operation for each other column.
pub fn split_insert(table: &Layout, values: ColumnValues<'_>) -> Result<(Restrictions, Vec<Operation>)> {
    if table.is_counter {
        bail_invalid!("a table of counters takes UPDATE, not INSERT");
    }
    let (mut restrictions, mut operations) = (Restrictions::none(table), Vec::new());
    for (column, value) in values {
        match column.kind {
            ColumnKind::Regular(index) => operations.push(Operation::set(index, value)),
            _ => restrictions.add(column, Restriction::Equal(value))?,
        }
    }
    Ok((restrictions, operations))
}

//! What a modification does to one column, as changes to cells.

use super::ast::{self, Target};
use super::expression::{Bytes, Env, Expr};
use super::planner::{Clause, Planner, Receiver, find_column};
use crate::bail_invalid;
use crate::cql::edits::{Action, EditBudget};
use crate::db::{CqlRow, CqlRowCell, DbError, Result};
use crate::model::layout::{ColumnKind, Layout, TableColumn, TableKind};
use crate::model::ordered::{self, SmallBytes};
use crate::model::time_uuid;
use crate::model::types::{Type, composite};

/// As in Cassandra, whose clients may only be able to read two-byte lengths.
const MAX_ELEMENT_BYTES: usize = u16::MAX as usize;
/// The start of 2010. A prepended element's time is as far before it as the present is after it.
const LIST_ORIGIN_MICROS: i64 = 1_262_304_000_000_000;

#[derive(Debug)]
pub struct Operation {
    /// Among the regular columns.
    pub column: usize,
    kind: Kind,
    value: Expr,
}

#[derive(Debug)]
enum Kind {
    Set,
    /// As setting to null, but it also deletes a collection's elements that have its own timestamp.
    Delete,
    /// With null, it removes the element.
    SetElement(Expr),
    Add,
    Subtract,
    Prepend,
}

/// The regular column that a target names, and what its element must be if it has one.
pub fn target<'a>(
    planner: &mut Planner<'_>,
    table: &'a Layout,
    target: &Target,
) -> Result<(usize, &'a TableColumn, Option<Expr>)> {
    let column = find_column(table, &target.column, Clause::Modification)?;
    let ColumnKind::Regular(index) = column.kind else {
        bail_invalid!("{} is a part of the PRIMARY KEY, so only WHERE takes it", column.name)
    };
    let Some(element) = &target.element else { return Ok((index, column, None)) };
    let (role, data_type) = match column.data_type.unwrap_frozen() {
        Type::List(_) => ("idx", &Type::Int32),
        Type::Map(key, _) => ("key", &**key),
        Type::Set(element) => ("value", &**element),
        _ => bail_invalid!("{} is not a collection, so it has no elements", column.name),
    };
    let name = &format!("{role}({})", column.name);
    Ok((index, column, Some(planner.term(element, Receiver { table, name, data_type })?)))
}

impl Operation {
    /// Without `written`, it removes the target.
    pub fn new(
        planner: &mut Planner<'_>,
        table: &Layout,
        to: &Target,
        written: Option<&ast::Operation>,
    ) -> Result<Self> {
        use ast::Operation::*;
        let (index, column, element) = target(planner, table, to)?;
        let (name, receiver) = (&column.name, Receiver::column(table, column));
        let (kind, value) = match (written, &column.data_type, element) {
            (_, Type::Frozen(_), Some(_)) => bail_invalid!("{name} is frozen, so it is written only as a whole"),
            (None, _, element) => (element.map_or(Kind::Delete, Kind::SetElement), Expr::Null),
            (Some(Set(_)), Type::Counter, _) => bail_invalid!("the counter {name} can be added to, but not set"),
            (Some(Set(term)), _, None) => (Kind::Set, planner.term(term, receiver)?),
            (Some(Set(term)), Type::List(data_type) | Type::Map(_, data_type), Some(element)) => {
                let name = &format!("value({name})");
                (Kind::SetElement(element), planner.term(term, Receiver { table, name, data_type })?)
            }
            (Some(Subtract(term)), Type::Map(key, _), None) => {
                (Kind::Subtract, planner.term(term, Receiver { data_type: &Type::Set(key.clone()), ..receiver })?)
            }
            (Some(Add(term)), data_type, None) if data_type.is_collection() || table.is_counter => {
                (Kind::Add, planner.term(term, receiver)?)
            }
            (Some(Subtract(term)), data_type, None) if data_type.is_collection() || table.is_counter => {
                (Kind::Subtract, planner.term(term, receiver)?)
            }
            (Some(Prepend(term)), Type::List(_), None) => (Kind::Prepend, planner.term(term, receiver)?),
            (_, data_type, _) => {
                bail_invalid!(
                    "this operation does not apply to {name}, which is {}",
                    crate::cql::type_names::name(data_type)
                )
            }
        };
        Ok(Self { column: index, kind, value })
    }

    pub fn set(column: usize, value: Expr) -> Self {
        Self { column, kind: Kind::Set, value }
    }

    /// Whether it depends on what its list holds.
    pub fn reads(&self, table: &Layout) -> bool {
        matches!(
            (&self.kind, &table.regular()[self.column].data_type),
            (Kind::SetElement(_) | Kind::Subtract, Type::List(_))
        )
    }

    /// `clustering_prefix` is the name that the CQL row's cells start with. `current` is given if it
    /// [reads](Self::reads).
    #[inline]
    pub fn push_actions<'a>(
        &'a self,
        env: &Env<'a>,
        table: &Layout,
        clustering_prefix: &[u8],
        current: Option<&CqlRow>,
        actions: &mut Vec<Action<'a>>,
    ) -> Result<()> {
        if env.is_unset(&self.value) {
            return Ok(());
        }
        let column = &table.regular()[self.column];
        let name = match table.table_kind {
            TableKind::Sparse if table.is_static(self.column) => {
                extended(&composite::create_static_prefix(table.clustering().len()), &column.declared_name)?
            }
            TableKind::Sparse => extended(clustering_prefix, &column.declared_name)?,
            TableKind::StaticCompact => ordered::to_small_bytes(&column.declared_name),
            TableKind::Dense => ordered::to_small_bytes(clustering_prefix),
        };
        match self.kind {
            _ if column.data_type.is_collection() => {
                return self.push_elements(env, &column.data_type, name, current, actions);
            }
            Kind::Set | Kind::Delete => actions.push(put_or_remove(name, env.value(&self.value)?)),
            _ => {
                let amount = env.required(&self.value, &column.name)?;
                actions.push(Action::add(name, &amount, matches!(self.kind, Kind::Subtract))?);
            }
        }
        Ok(())
    }

    fn push_elements<'a, 'r>(
        &'a self,
        env: &Env<'a>,
        data_type: &Type,
        name: SmallBytes,
        current: Option<&'r CqlRow>,
        actions: &mut Vec<Action<'a>>,
    ) -> Result<()> {
        let stored = || {
            current.into_iter().flat_map(|cql_row| cql_row.cells(self.column).iter().map(move |cell| (cql_row, cell)))
        };
        let name_of = |(cql_row, cell): (&CqlRow, &CqlRowCell)| extended(&name, cql_row.element(cell));
        let mut budget = EditBudget::default();
        let mut element = |element: &[u8], value: Option<Bytes<'a>>| {
            if value.as_ref().is_some_and(|value| value.len() > MAX_ELEMENT_BYTES) {
                bail_invalid!("an element of a collection may have at most {MAX_ELEMENT_BYTES} bytes");
            }
            budget.charge_bytes(size_of::<Action<'_>>() + name.len())?;
            extended(&name, element).map(|name| put_or_remove(name, value))
        };
        match (&self.kind, data_type) {
            (Kind::SetElement(index), Type::List(_)) => {
                let index = i32::from_be_bytes(env.number(Some(index), "a list's index")?.unwrap_or([0xff; 4]));
                let found = |cql_row: &'r CqlRow| {
                    Some((cql_row, cql_row.cells(self.column).get(usize::try_from(index).ok()?)?))
                };
                let Some((cql_row, cell)) = current.and_then(found) else {
                    bail_invalid!("List index {index} out of bound, list has size {}", stored().count())
                };
                actions.push(element(cql_row.element(cell), env.value(&self.value)?)?);
            }
            (Kind::SetElement(key), _) => actions.push(element(&env.required(key, "a key")?, env.value(&self.value)?)?),
            (Kind::Subtract, Type::List(_)) => {
                let removed_values: std::collections::BTreeSet<_> =
                    env.items(&self.value, data_type)?.into_iter().collect();
                for found in stored().filter(|(cql_row, cell)| removed_values.contains(cql_row.value(cell))) {
                    actions.push(Action::Remove(name_of(found)?));
                }
            }
            (Kind::Subtract, _) => {
                for key in env.items(&self.value, &Type::Set(data_type.element_name_type().clone().into()))? {
                    actions.push(element(&key, None)?);
                }
            }
            (Kind::Delete, _) => actions.push(Action::RemoveRange(name.clone(), composite::end_of_prefix(&name))),
            (kind, _) => {
                let mut items = env.items(&self.value, data_type)?.into_iter();
                if let Kind::Set = kind {
                    actions.push(Action::Overwrite(name.clone(), composite::end_of_prefix(&name)));
                }
                let now = env.session.unique_micros();
                let time = if let Kind::Prepend = kind { 2 * LIST_ORIGIN_MICROS - now } else { now };
                for number in 0.. {
                    let Some(item) = items.next() else { break };
                    actions.push(match data_type {
                        Type::List(_) => element(&time_uuid::numbered(time, number), Some(item)),
                        Type::Set(_) => element(&item, Some(Bytes::default())),
                        _ => element(&item, items.next()),
                    }?);
                }
            }
        }
        Ok(())
    }
}

#[inline]
fn put_or_remove(name: SmallBytes, value: Option<Bytes<'_>>) -> Action<'_> {
    match value {
        Some(value) => Action::Put(name, value),
        None => Action::Remove(name),
    }
}

/// A composite name with one more part.
#[inline]
pub fn extended(name: &[u8], part: &[u8]) -> Result<SmallBytes> {
    let mut name = ordered::to_small_bytes(name);
    composite::push(&mut name, part).map(|()| name).map_err(DbError::Invalid)
}

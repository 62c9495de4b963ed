//! Looks a statement's names up, and checks its terms against the types that they go to.

use std::sync::Arc;

use super::aggregates::{Aggregate, AggregateFunction};
use super::ast::{Term, Test};
use super::expression::Expr;
use super::functions::{Function, format_function_name};
use super::{StatementPlan, Work};
use crate::bail_invalid;
use crate::cql::syntax::{Kind, TableName};
use crate::cql::system::{self, SystemTable};
use crate::cql::{Release, Spec, type_names};
use crate::db::{Catalog, DbError, Result};
use crate::model::layout::{ColumnKind, Layout, TableColumn};
use crate::model::types::Type;

pub struct Planner<'a> {
    pub catalog: &'a Catalog,
    pub release: Release,
    keyspace: Option<&'a str>,
    implies_keyspace: bool,
    variables: Vec<Option<Spec>>,
    /// The first table, and the first marker for each of its key's columns.
    routing: Option<(Arc<Layout>, Vec<Option<usize>>)>,
    /// Each aggregate so far, with its argument. `None` where none is allowed.
    pub aggregates: Option<Vec<(Aggregate, Expr)>>,
}

/// What a term's value goes to.
#[derive(Clone, Copy)]
pub struct Receiver<'a> {
    pub table: &'a Layout,
    pub name: &'a str,
    pub data_type: &'a Type,
}

impl<'a> Receiver<'a> {
    pub fn column(table: &'a Layout, column: &'a TableColumn) -> Self {
        Self { table, name: &column.name, data_type: &column.data_type }
    }
}

/// Where a statement names a column. Clients compare the errors, which are Cassandra's.
#[derive(Clone, Copy)]
pub enum Clause<'a> {
    Selection,
    Where(&'a Test),
    OrderBy,
    Modification,
    AlterTable,
    CreateIndex,
}

pub fn find_column<'a>(table: &'a Layout, name: &str, clause: Clause<'_>) -> Result<&'a TableColumn> {
    table.column(name).ok_or_else(|| {
        DbError::Invalid(match clause {
            Clause::Selection => format!("Undefined name {name:.100} in selection clause"),
            Clause::Where(test) => {
                format!("Undefined name {name:.100} in where clause ('{name:.100} {:.100}')", test.to_string())
            }
            Clause::OrderBy => format!("Order by on unknown column {name:.100}"),
            Clause::Modification => format!("Unknown identifier {name:.100}"),
            Clause::AlterTable => format!("Column {name:.100} was not found in table {}", table.name),
            Clause::CreateIndex => format!("No column definition found for column {name:.100}"),
        })
    })
}

impl<'a> Planner<'a> {
    pub fn new(catalog: &'a Catalog, keyspace: Option<&'a str>, release: Release, markers: usize) -> Self {
        Self {
            catalog,
            release,
            keyspace,
            implies_keyspace: false,
            variables: vec![None; markers],
            routing: None,
            aggregates: None,
        }
    }

    pub(super) fn finish(self, work: Work) -> Result<StatementPlan> {
        if let Some(unused) = self.variables.iter().position(Option::is_none) {
            bail_invalid!("bind marker {} is in a clause that has no effect", unused + 1);
        }
        Ok(StatementPlan {
            version: self.catalog.version,
            variables: self.variables.into_iter().flatten().collect(),
            key_markers: self.routing.and_then(|(_, markers)| markers.into_iter().collect()).unwrap_or_default(),
            implies_keyspace: self.implies_keyspace,
            feature_not_in_1_2: None,
            work,
        })
    }

    pub fn implied_keyspace(&mut self) -> Option<&'a str> {
        self.implies_keyspace = true;
        self.keyspace
    }

    /// A stored table, or a system one.
    pub fn table(&mut self, name: &TableName) -> Result<(Arc<Layout>, Option<&'static SystemTable>)> {
        self.implies_keyspace |= name.keyspace.is_none();
        let keyspace = name.keyspace_or(self.keyspace)?;
        if let Some(system) = system::find(keyspace, &name.name, self.release) {
            return Ok((system.layout.clone(), Some(system)));
        }
        let layout = &self.catalog.keyspace(keyspace)?.family(&name.name)?.layout;
        self.routing.get_or_insert_with(|| (layout.clone(), vec![None; layout.key().len()]));
        Ok((layout.clone(), None))
    }

    /// The one value of a primary key's column.
    pub fn key_term(&mut self, term: &Term, table: &Layout, column: &TableColumn) -> Result<Expr> {
        if let (Term::Marker { number, .. }, ColumnKind::PartitionKey(index), Some((first, markers))) =
            (term, column.kind, &mut self.routing)
            && std::ptr::eq(&**first, table)
        {
            markers[index].get_or_insert(*number);
        }
        self.term(term, Receiver::column(table, column))
    }

    pub fn term(&mut self, term: &Term, receiver: Receiver<'_>) -> Result<Expr> {
        let Receiver { table, name, .. } = receiver;
        let data_type = receiver.data_type.unwrap_reversed();
        let mismatch = || {
            bail_invalid!(
                "{:.100} is not a value for {name}, which is {}",
                term.to_string(),
                type_names::name(data_type)
            )
        };
        match (term, data_type) {
            (Term::Null, Type::Counter) => mismatch(),
            (Term::Null, _) => Ok(Expr::Null),
            (Term::Marker { number, name: own }, _) => {
                self.variables[*number] = Some(Spec::new(table, own.as_deref().unwrap_or(name), receiver.data_type));
                Ok(match data_type {
                    Type::Frozen(collection) => Expr::Frozen(Box::new((*collection.clone(), Expr::Marker(*number)))),
                    _ => Expr::Marker(*number),
                })
            }
            (Term::List(_) | Term::Set(_) | Term::Map(_), Type::Frozen(collection)) => {
                let items = self.term(term, Receiver { data_type: collection, ..receiver })?;
                Ok(Expr::Frozen(Box::new((*collection.clone(), items))))
            }
            (Term::Tuple(fields), _)
                if let Some(field_types) = data_type.get_field_types()
                    && fields.len() <= field_types.len() =>
            {
                let plan_field = |(index, (field, data_type))| {
                    self.term(field, Receiver { table, name: &format!("{name}[{index}]"), data_type })
                };
                fields.iter().zip(field_types).enumerate().map(plan_field).collect::<Result<_>>().map(Expr::Tuple)
            }
            (Term::Fields(fields), Type::User(user_type)) => {
                let mut values = vec![Expr::Null; user_type.field_types.len()];
                for (field_name, field) in fields {
                    let Some(index) = user_type.find_field(field_name) else {
                        bail_invalid!(
                            "Unknown field '{field_name:.100}' in value of user defined type {}",
                            user_type.name
                        )
                    };
                    let (name, data_type) = (&format!("{name}.{field_name}"), &user_type.field_types[index]);
                    values[index] = self.term(field, Receiver { table, name, data_type })?;
                }
                Ok(Expr::Tuple(values))
            }
            (Term::Constant(kind, text), _)
                if accepts(data_type, *kind)
                    || self.release < Release::V2_0 && accepts_untyped(data_type, *kind, text) =>
            {
                let text = if *kind == Kind::Hex && *data_type == Type::Bytes { &text[2..] } else { text };
                if *data_type == Type::Ascii && !text.is_ascii() {
                    bail_invalid!("Invalid ASCII character in string literal for {name}");
                }
                let data_type = if *data_type == Type::Counter { &Type::Long } else { data_type };
                data_type
                    .from_text(text)
                    .map(Expr::Bytes)
                    .or_else(|cause| bail_invalid!("invalid value for {name}: {cause}"))
            }
            (Term::Set(none), Type::Map(..)) if none.is_empty() => Ok(Expr::Items(Vec::new())),
            (Term::List(items), Type::List(_))
            | (Term::Set(items), Type::Set(_))
            | (Term::Map(items), Type::Map(..)) => {
                let roles = if matches!(data_type, Type::Map(..)) { ["key", "value"] } else { ["value"; 2] };
                let names = roles.map(|role| format!("{role}({name})"));
                let receivers = data_type.item_types().zip(names.iter().cycle()).map(|(data_type, name)| Receiver {
                    table,
                    name,
                    data_type,
                });
                items
                    .iter()
                    .zip(receivers)
                    .map(|(item, to)| self.term(item, to))
                    .collect::<Result<_>>()
                    .map(Expr::Items)
            }
            (Term::Cast(cast), _) => match self.catalog.resolve_user_types(&table.keyspace, &cast.0)? {
                cast_type if data_type.is_value_compatible_with(&cast_type) => {
                    self.term(&cast.1, Receiver { data_type: &cast_type, ..receiver })
                }
                _ => mismatch(),
            },
            (Term::Call(function, arguments), _)
                if let (true, [json]) = (function.eq_ignore_ascii_case("fromjson"), &arguments[..]) =>
            {
                let json = self.term(
                    json,
                    Receiver { table, name: &self.format_argument_name(0, "fromjson"), data_type: &Type::Utf8 },
                )?;
                Ok(Expr::Call(Function::FromJson(data_type.clone()), vec![json]))
            }
            (Term::Call(..) | Term::Column(_) | Term::Field(..) | Term::RowCount, _) => {
                match self.computed(term, table)? {
                    (expr, result)
                        if data_type.is_value_compatible_with(&result)
                            || (data_type, &result) == (&Type::Counter, &Type::Long) =>
                    {
                        Ok(expr)
                    }
                    _ => mismatch(),
                }
            }
            _ => mismatch(),
        }
    }

    /// A column or a function's result, which has a type of its own.
    pub fn computed(&mut self, term: &Term, table: &Layout) -> Result<(Expr, Type)> {
        let (name, arguments) = match term {
            Term::RowCount => return self.plan_aggregate(AggregateFunction::Count, None, table),
            Term::Call(name, arguments) if let Some(function) = AggregateFunction::find(name) => {
                let [argument] = &arguments[..] else {
                    bail_invalid!("an aggregate function takes 1 argument, not {}", arguments.len())
                };
                return self.plan_aggregate(function, Some(argument), table);
            }
            Term::Call(name, arguments) => (name, arguments),
            Term::Field(value, field_name) => {
                let (value_expr, value_type) = self.computed(value, table)?;
                let Type::User(user_type) = value_type.unwrap_reversed() else {
                    bail_invalid!("{:.100} is not of a user type, so it has no fields", value.to_string())
                };
                let Some(index) = user_type.find_field(field_name) else {
                    bail_invalid!(
                        "{:.100} of type {} has no field {field_name:.100}",
                        value.to_string(),
                        user_type.name
                    )
                };
                return Ok((Expr::Field(value_expr.into(), index), user_type.field_types[index].clone()));
            }
            other => {
                let found = find_column(table, &other.to_string(), Clause::Selection)?;
                return Ok((Expr::of_column(found), found.data_type.clone()));
            }
        };
        if let ("writetime" | "ttl", [Term::Column(named)]) = (name.as_str(), &arguments[..]) {
            let found = find_column(table, named, Clause::Selection)?;
            return match found.kind {
                _ if found.data_type.is_collection() => {
                    bail_invalid!("{name}() does not take a collection, as {named} is")
                }
                ColumnKind::Regular(index) if name == "ttl" => Ok((Expr::Ttl(index), Type::Int32)),
                ColumnKind::Regular(index) => Ok((Expr::WriteTime(index), Type::Long)),
                _ => bail_invalid!("{name}() does not take a part of the PRIMARY KEY, as {named} is"),
            };
        }
        if let (true, [argument]) = (name.eq_ignore_ascii_case("tojson"), &arguments[..]) {
            return Ok((Expr::ToJson(self.computed(argument, table)?.into()), Type::Utf8));
        }
        if let [argument] = &arguments[..]
            && let Some(result) = Function::get_time_conversion_type(name)
        {
            return self.plan_time_conversion(name, argument, table, result);
        }
        let (function, parameters, result) = Function::named(name, table, self.catalog.partitioner)?;
        if arguments.len() != parameters.len() {
            bail_invalid!("{name}() takes {} arguments, not {}", parameters.len(), arguments.len());
        }
        let argument = |(index, (term, data_type))| {
            self.term(term, Receiver { table, name: &self.format_argument_name(index, name), data_type })
        };
        let arguments = arguments.iter().zip(&parameters).enumerate().map(argument).collect::<Result<_>>()?;
        Ok((Expr::Call(function, arguments), result))
    }

    /// Without `argument`, it is of the CQL rows. The result is the marker whose number is its index in `aggregates`.
    pub fn plan_aggregate(
        &mut self,
        function: AggregateFunction,
        argument: Option<&Term>,
        table: &Layout,
    ) -> Result<(Expr, Type)> {
        let Some(mut aggregates) = self.aggregates.take() else {
            bail_invalid!("an aggregate function can only be in a selector, and not inside another aggregate")
        };
        let (argument, data_type) =
            argument.map_or(Ok((Expr::Bytes(Vec::new()), Type::Bytes)), |term| self.computed(term, table))?;
        let aggregate = Aggregate::new(function, &data_type)?;
        let result = (Expr::Marker(aggregates.len()), aggregate.get_result_type().clone());
        aggregates.push((aggregate, argument));
        self.aggregates = Some(aggregates);
        Ok(result)
    }

    fn format_argument_name(&self, index: usize, function: &str) -> String {
        format!("arg{index}({})", format_function_name(function, self.release))
    }

    /// These functions are overloaded, so the argument's type selects one.
    fn plan_time_conversion(
        &mut self,
        name: &str,
        argument: &Term,
        table: &Layout,
        result: Type,
    ) -> Result<(Expr, Type)> {
        let (argument, source) = match argument {
            Term::Call(..) | Term::Column(_) | Term::Field(..) => self.computed(argument, table)?,
            _ => {
                let source = match argument {
                    Term::Cast(cast) => cast.0.clone(),
                    Term::Constant(Kind::Uuid, _) => Type::TimeUuid,
                    _ if result == Type::Date => Type::SimpleDate,
                    _ => Type::Date,
                };
                (
                    self.term(
                        argument,
                        Receiver { table, name: &self.format_argument_name(0, name), data_type: &source },
                    )?,
                    source,
                )
            }
        };
        let source = source.unwrap_reversed().clone();
        if !matches!(source, Type::TimeUuid | Type::Date | Type::Timestamp | Type::SimpleDate) {
            bail_invalid!("{name}() does not take a value of type {}", type_names::name(&source));
        }
        Ok((
            Expr::Call(Function::ConvertTime { source, is_to_date: result == Type::SimpleDate }, vec![argument]),
            result,
        ))
    }
}

/// A type that has no CQL name reads any constant as its text.
fn accepts(data_type: &Type, kind: Kind) -> bool {
    use Type::*;
    match (kind, data_type) {
        (Kind::Text, Ascii | Utf8 | InetAddress | Date | Timestamp | SimpleDate | Time | Bytes)
        | (Kind::Integer, Long | Counter | Int8 | Int16 | Int32 | Integer | Date | Timestamp | SimpleDate | Time)
        | (Kind::Integer | Kind::Float, Decimal | Double | Float)
        | (Kind::Uuid, Uuid | TimeUuid)
        | (Kind::Text, Tuple(_) | User(_))
        | (Kind::Word, Boolean)
        | (Kind::Hex, Bytes) => true,
        _ => !data_type.is_collection() && !data_type.is_structured() && type_names::simple_name(data_type).is_none(),
    }
}

/// Up to Cassandra 1.2.1, a constant had no type and the receiver parsed its text. Clients of those releases quote
/// numbers, booleans and UUIDs, and leave the quotes off numbers and UUIDs that are text.
fn accepts_untyped(data_type: &Type, kind: Kind, text: &str) -> bool {
    match kind {
        Kind::Text => !text.is_empty() && type_names::simple_name(data_type).is_some(),
        Kind::Integer | Kind::Float | Kind::Uuid => matches!(data_type, Type::Ascii | Type::Utf8),
        _ => false,
    }
}

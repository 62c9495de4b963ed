//! Checked terms, and their values in one execution.

use std::borrow::Cow;

use super::functions::Function;
use crate::bail_invalid;
use crate::cql::{Spec, Value};
use crate::db::{ColumnFilter, CqlRow, DbError, Result, Session};
use crate::model::layout::{ColumnKind, Layout, TableColumn};
use crate::model::types::{CollectionFormat, Type, push_field, split_fields};

pub type Bytes<'a> = Cow<'a, [u8]>;

#[derive(Debug, Clone)]
pub enum Expr {
    Bytes(Vec<u8>),
    Null,
    Marker(usize),
    /// Of a collection. A map's keys and values alternate.
    Items(Vec<Expr>),
    /// A collection's type and items, as one value.
    Frozen(Box<(Type, Expr)>),
    /// The fields of a tuple or of a user type's value.
    Tuple(Vec<Expr>),
    Field(Box<Expr>, usize),
    Call(Function, Vec<Expr>),
    /// A selector and its type.
    ToJson(Box<(Expr, Type)>),
    Column(ColumnKind),
    /// These take the number of a regular column.
    Collection(usize),
    WriteTime(usize),
    Ttl(usize),
}

impl Expr {
    pub fn of_column(column: &TableColumn) -> Self {
        match column.kind {
            ColumnKind::Regular(index) if column.data_type.is_collection() => Self::Collection(index),
            kind => Self::Column(kind),
        }
    }

    /// Calls `visit` for each column that it reads.
    pub fn visit_columns(&self, visit: &mut dyn FnMut(ColumnKind)) {
        match self {
            Self::Column(kind) => visit(*kind),
            Self::Collection(index) | Self::WriteTime(index) | Self::Ttl(index) => visit(ColumnKind::Regular(*index)),
            Self::Call(_, arguments) => arguments.iter().for_each(|argument| argument.visit_columns(visit)),
            Self::Field(value, _) => value.visit_columns(visit),
            Self::ToJson(argument) => argument.0.visit_columns(visit),
            _ => {}
        }
    }

    /// Marks the parts of a CQL row that it looks at.
    pub fn add_to_filter(&self, column_filter: &mut ColumnFilter) {
        self.visit_columns(&mut |kind| match kind {
            ColumnKind::PartitionKey(_) => {}
            ColumnKind::Clustering(_) => column_filter.clustering = true,
            ColumnKind::Regular(index) => column_filter.columns[index] = true,
        });
    }
}

#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub session: &'a Session,
    values: &'a [Value<'a>],
    collection_format: CollectionFormat,
}

impl<'a> Env<'a> {
    /// Checks the values. Collections are checked as they are unpacked.
    #[inline]
    pub fn new(
        session: &'a Session,
        variables: &[Spec],
        values: &'a [Value<'a>],
        collection_format: CollectionFormat,
    ) -> Result<Self> {
        for (Spec { name, data_type, .. }, value) in variables.iter().zip(values) {
            if let Value::Bytes(bytes) = value
                && let Err(cause) = data_type.validate(bytes)
                && !matches!(data_type.unwrap_reversed(), Type::Frozen(_))
            {
                bail_invalid!("invalid value for {name}: {cause}");
            }
        }
        Ok(Self { session, values, collection_format })
    }

    #[inline]
    pub fn is_unset(&self, expr: &Expr) -> bool {
        let expr = if let Expr::Frozen(frozen) = expr { &frozen.1 } else { expr };
        matches!(expr, Expr::Marker(number) if self.values[*number] == Value::Unset)
    }

    #[inline]
    pub fn value(&self, expr: &'a Expr) -> Result<Option<Bytes<'a>>> {
        match expr {
            Expr::Bytes(bytes) => Ok(Some(bytes.into())),
            Expr::Null => Ok(None),
            Expr::Marker(number) => match self.values[*number] {
                Value::Bytes(bytes) => Ok(Some(bytes.into())),
                Value::Null => Ok(None),
                Value::Unset => bail_invalid!("bind marker {} is unset, but needs a value here", number + 1),
            },
            _ => self.build_value(expr),
        }
    }

    fn build_value(&self, expr: &'a Expr) -> Result<Option<Bytes<'a>>> {
        match expr {
            Expr::Call(function, arguments) => {
                self.call(function, arguments.iter().map(|argument| self.value(argument)))
            }
            Expr::Frozen(frozen) if matches!(frozen.1, Expr::Marker(_)) && self.value(&frozen.1)?.is_none() => Ok(None),
            Expr::Frozen(frozen) => {
                let items = self.items(&frozen.1, &frozen.0)?;
                let items: Vec<&[u8]> = items.iter().map(|item| &**item).collect();
                Ok(Some(frozen.0.pack_frozen(&items).map_err(DbError::Invalid)?.into()))
            }
            Expr::Tuple(fields) => {
                let mut tuple = Vec::new();
                for field in fields {
                    push_field(&mut tuple, self.value(field)?.as_deref());
                }
                Ok(Some(tuple.into()))
            }
            Expr::Field(tuple, index) => get_field(self.value(tuple)?, *index),
            Expr::ToJson(argument) => {
                Ok(Some(argument.1.format_json(self.value(&argument.0)?.as_deref()).into_bytes().into()))
            }
            Expr::Items(_) => bail_invalid!("a single value is needed here"),
            _ => bail_invalid!("a function cannot take both a column and an aggregate"),
        }
    }

    /// A value that may not be null.
    #[inline]
    pub fn required(&self, expr: &'a Expr, name: &str) -> Result<Bytes<'a>> {
        self.value(expr)?.map_or_else(|| bail_invalid!("the value for {name} cannot be null"), Ok)
    }

    /// The `N` bytes of a number. `None` if there is no such clause, or its marker is unset.
    #[inline]
    pub fn number<const N: usize>(&self, expr: Option<&'a Expr>, name: &str) -> Result<Option<[u8; N]>> {
        let bytes =
            |expr| (*self.required(expr, name)?).try_into().or_else(|_| bail_invalid!("{name} cannot be empty"));
        expr.filter(|expr| !self.is_unset(expr)).map(bytes).transpose()
    }

    /// Those of a collection, where null is an empty one.
    pub fn items(&self, expr: &'a Expr, data_type: &Type) -> Result<Vec<Bytes<'a>>> {
        if let Expr::Items(items) = expr {
            return items.iter().map(|item| self.required(item, "an element")).collect();
        }
        match self.value(expr)? {
            Some(Cow::Borrowed(packed)) => Ok(self.unpack(data_type, packed)?.into_iter().map(Cow::from).collect()),
            // From JSON.
            Some(Cow::Owned(packed)) => {
                let items = CollectionFormat::Long.unpack(data_type, &packed).map_err(DbError::Invalid)?;
                Ok(items.into_iter().map(|item| item.to_vec().into()).collect())
            }
            None => Ok(Vec::new()),
        }
    }

    /// The items of a collection that the client has packed.
    pub fn unpack<'v>(&self, data_type: &Type, packed: &'v [u8]) -> Result<Vec<&'v [u8]>> {
        self.collection_format.unpack(data_type, packed).map_err(DbError::Invalid)
    }

    pub fn replace_values(&self, values: &'a [Value<'a>]) -> Self {
        Self { values, ..*self }
    }

    /// Selects collections in the form that [`Type::format_json`] takes.
    pub fn for_json(&self) -> Self {
        Self { collection_format: CollectionFormat::Long, ..*self }
    }

    /// A selector's value in a CQL row.
    #[inline(always)]
    pub fn select<'r>(&self, expr: &Expr, table: &Layout, cql_row: &'r CqlRow) -> Result<Option<Bytes<'r>>> {
        Ok(match *expr {
            Expr::Column(ColumnKind::PartitionKey(index)) => cql_row.key_part(table, index).map(Cow::from),
            Expr::Column(ColumnKind::Clustering(index)) => cql_row.clustering(index).map(Cow::from),
            Expr::Column(ColumnKind::Regular(index)) => {
                cql_row.cells(index).first().map(|cell| cql_row.value(cell).into())
            }
            _ => return self.compute(expr, table, cql_row),
        })
    }

    fn compute<'r>(&self, expr: &Expr, table: &Layout, cql_row: &'r CqlRow) -> Result<Option<Bytes<'r>>> {
        let cell = |index: &usize| cql_row.cells(*index).first();
        Ok(match expr {
            Expr::WriteTime(index) => cell(index).map(|cell| cell.timestamp.to_be_bytes().to_vec().into()),
            Expr::Ttl(index) => {
                cell(index).and_then(|cell| cell.seconds_left).map(|left| (left as i32).to_be_bytes().to_vec().into())
            }
            Expr::Collection(index) if cell(index).is_some() => {
                let (data_type, mut packed) = (&table.regular()[*index].data_type, Vec::new());
                self.collection_format
                    .pack(data_type, stored_items(cql_row, *index, data_type), &mut packed)
                    .map_err(DbError::Invalid)?;
                Some(packed.into())
            }
            Expr::Call(function, arguments) => {
                self.call(function, arguments.iter().map(|argument| self.select(argument, table, cql_row)))?
            }
            Expr::Field(value, index) => get_field(self.select(value, table, cql_row)?, *index)?,
            Expr::ToJson(argument) => {
                let value = self.for_json().select(&argument.0, table, cql_row)?;
                Some(argument.1.format_json(value.as_deref()).into_bytes().into())
            }
            Expr::Bytes(bytes) => Some(bytes.clone().into()),
            _ => None,
        })
    }

    /// A function of null is null.
    fn call<'v>(
        &self,
        function: &Function,
        arguments: impl Iterator<Item = Result<Option<Bytes<'v>>>>,
    ) -> Result<Option<Bytes<'v>>> {
        let arguments: Option<Vec<_>> = arguments.collect::<Result<_>>()?;
        arguments.map_or(Ok(None), |arguments| function.call(self.session, arguments))
    }
}

fn get_field(tuple: Option<Bytes<'_>>, index: usize) -> Result<Option<Bytes<'static>>> {
    let fields = split_fields(tuple.as_deref().unwrap_or_default()).map_err(DbError::Invalid)?;
    Ok(fields.get(index).copied().flatten().map(|field| field.to_vec().into()))
}

/// The items of the collection in a regular column.
pub fn stored_items<'r>(cql_row: &'r CqlRow, column: usize, data_type: &Type) -> impl Iterator<Item = &'r [u8]> {
    let (has_names, has_values) = (!matches!(data_type, Type::List(_)), !matches!(data_type, Type::Set(_)));
    let items = move |cell| [has_names.then(|| cql_row.element(cell)), has_values.then(|| cql_row.value(cell))];
    cql_row.cells(column).iter().flat_map(items).flatten()
}

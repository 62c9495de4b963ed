//! The struct arguments of the data calls. They borrow their bytes, whereas the generated structs own them.
//! Field ids are those of `thrift/cassandra.thrift`.

use super::codec::{Binary, Encode, List};
use crate::db::{ExactOutput, ScanPosition};
use crate::protocol::thrift::exact::{RowsEncoder, encode_position};
use crate::protocol::thrift::generated::IndexOperator;
use crate::protocol::thrift::wire::{Writer, kind};

/// Implements [`Encode`] for a struct, from its generic parameters and `field id => value` pairs.
macro_rules! impl_encode_struct {
    ([$($generics:tt)*] $type:ty, |$this:ident| $($field_id:literal => $value:expr),+) => {
        impl<$($generics)*> Encode for $type {
            const TYPE_CODE: u8 = kind::STRUCT;

            #[inline]
            fn encode(self, out: &mut Writer) {
                let $this = self;
                $($value.encode_field($field_id, out);)+
                out.stop();
            }
        }
    };
}

#[derive(Clone, Copy)]
pub struct ColumnParent<'a> {
    pub column_family: &'a str,
    pub super_column: Option<&'a [u8]>,
}

impl<'a> ColumnParent<'a> {
    /// The parent of a row's top-level columns.
    pub fn new(column_family: &'a str) -> Self {
        Self { column_family, super_column: None }
    }
}

impl_encode_struct!([] ColumnParent<'_>, |parent| 3 => parent.column_family, 4 => parent.super_column);

#[derive(Clone, Copy)]
pub struct ColumnPath<'a> {
    pub parent: ColumnParent<'a>,
    pub column: Option<&'a [u8]>,
}

impl_encode_struct!([] ColumnPath<'_>, |path|
    3 => path.parent.column_family, 4 => path.parent.super_column, 5 => path.column);

pub struct Column<'a, V> {
    pub name: &'a [u8],
    pub value: V,
    pub timestamp: i64,
    pub ttl: Option<i32>,
}

impl_encode_struct!([V: Binary] Column<'_, V>, |column|
    1 => column.name, 2 => column.value, 3 => column.timestamp, 4 => column.ttl);

pub struct CounterColumn<'a> {
    pub name: &'a [u8],
    pub value: i64,
}

impl_encode_struct!([] CounterColumn<'_>, |column| 1 => column.name, 2 => column.value);

/// An empty `start` or `finish` is unbounded.
#[derive(Clone, Copy, Default)]
pub struct SliceRange<'a> {
    pub start: &'a [u8],
    pub finish: &'a [u8],
    pub reversed: bool,
    pub count: i32,
}

impl_encode_struct!([] SliceRange<'_>, |range|
    1 => range.start, 2 => range.finish, 3 => range.reversed, 4 => range.count);

pub enum SlicePredicate<'a, N = Vec<&'a [u8]>> {
    Names(N),
    Range(SliceRange<'a>),
}

impl<'a> SliceRange<'a> {
    pub fn into_predicate(self) -> SlicePredicate<'a> {
        SlicePredicate::Range(self)
    }
}

impl<N: IntoIterator<Item: Binary>> Encode for SlicePredicate<'_, N> {
    const TYPE_CODE: u8 = kind::STRUCT;

    #[inline]
    fn encode(self, out: &mut Writer) {
        match self {
            Self::Names(names) => List(names).encode_field(1, out),
            Self::Range(range) => range.encode_field(2, out),
        }
        out.stop();
    }
}

/// An empty `start_key` or `end_key` is unbounded.
pub struct KeyRange<'a, K> {
    pub start_key: K,
    pub end_key: &'a [u8],
    pub count: i32,
}

impl_encode_struct!([K: Binary] KeyRange<'_, K>, |range| 1 => range.start_key, 2 => range.end_key, 5 => range.count);

pub struct IndexExpression<'a, V> {
    pub column_name: &'a [u8],
    pub operator: IndexOperator,
    pub value: V,
}

impl_encode_struct!([V: Binary] IndexExpression<'_, V>, |expression|
    1 => expression.column_name, 2 => expression.operator, 3 => expression.value);

pub struct IndexClause<'a, E> {
    pub expressions: E,
    pub start_key: &'a [u8],
    pub count: i32,
}

impl_encode_struct!(['a, V: Binary, E: IntoIterator<Item = IndexExpression<'a, V>>] IndexClause<'a, E>, |clause|
    1 => List(clause.expressions), 2 => clause.start_key, 3 => clause.count);

/// Without `super_column` and `predicate`, it deletes the row.
pub struct Deletion<'a, N> {
    pub timestamp: i64,
    pub super_column: Option<&'a [u8]>,
    pub predicate: Option<SlicePredicate<'a, N>>,
}

impl_encode_struct!([N: IntoIterator<Item: Binary>] Deletion<'_, N>, |deletion|
    1 => deletion.timestamp, 2 => deletion.super_column, 3 => deletion.predicate);

pub struct AuthenticationRequest<'a> {
    pub username: &'a str,
    pub password: &'a str,
}

impl Encode for AuthenticationRequest<'_> {
    const TYPE_CODE: u8 = kind::STRUCT;

    fn encode(self, out: &mut Writer) {
        out.field(1, kind::MAP).map(kind::BINARY, kind::BINARY, 2);
        for text in ["username", self.username, "password", self.password] {
            text.encode(out);
        }
        out.stop();
    }
}

/// A [`Column`] or a [`CounterColumn`].
pub trait AnyColumn: Encode {
    /// Its field in `ColumnOrSuperColumn`. The next field holds a super column of this type.
    const FIELD_ID: i16;
}

impl<V: Binary> AnyColumn for Column<'_, V> {
    const FIELD_ID: i16 = 1;
}

impl AnyColumn for CounterColumn<'_> {
    const FIELD_ID: i16 = 3;
}

/// The argument of `batch_mutate`. Its function adds the rows, which are encoded directly into the request.
pub struct MutationMap<F>(pub F);

impl<F: FnOnce(&mut BatchEncoder<'_>)> Encode for MutationMap<F> {
    const TYPE_CODE: u8 = kind::MAP;

    #[inline]
    fn encode(self, out: &mut Writer) {
        let count_slot = out.open_map(kind::BINARY, kind::MAP);
        let mut batch = BatchEncoder { out, row_count: 0 };
        self.0(&mut batch);
        batch.out.fill(count_slot, batch.row_count);
    }
}

pub struct BatchEncoder<'a> {
    out: &'a mut Writer,
    row_count: usize,
}

impl BatchEncoder<'_> {
    /// Each `key` may be added once.
    #[inline]
    pub fn add_row(&mut self, key: impl Binary, column_family: &str, add_mutations: impl FnOnce(&mut RowEncoder<'_>)) {
        self.row_count += 1;
        key.encode(self.out);
        self.out.map(kind::BINARY, kind::LIST, 1);
        column_family.encode(self.out);
        let count_slot = self.out.open_list(kind::STRUCT);
        let mut row = RowEncoder { out: self.out, mutation_count: 0 };
        add_mutations(&mut row);
        row.out.fill(count_slot, row.mutation_count);
    }
}

/// Each method adds one `Mutation`.
pub struct RowEncoder<'a> {
    out: &'a mut Writer,
    mutation_count: usize,
}

impl RowEncoder<'_> {
    #[inline]
    pub fn add_column<C: AnyColumn>(&mut self, column: C) {
        self.mutation_count += 1;
        column.encode_field(C::FIELD_ID, self.out.field(1, kind::STRUCT));
        self.out.raw(&[kind::STOP; 2]);
    }

    #[inline]
    pub fn add_super_column<C: AnyColumn>(&mut self, name: &[u8], columns: impl IntoIterator<Item = C>) {
        self.mutation_count += 1;
        name.encode_field(1, self.out.field(1, kind::STRUCT).field(C::FIELD_ID + 1, kind::STRUCT));
        List(columns).encode_field(2, self.out);
        self.out.raw(&[kind::STOP; 3]);
    }

    #[inline]
    pub fn add_deletion(&mut self, deletion: Deletion<'_, impl IntoIterator<Item: Binary>>) {
        self.mutation_count += 1;
        deletion.encode_field(2, self.out);
        self.out.stop();
    }
}

/// The rows of `ilion_write_exact`. Its function adds them, and they are encoded directly into the request.
pub struct ExactRows<F>(pub F);

impl<F: FnOnce(&mut dyn ExactOutput)> Encode for ExactRows<F> {
    const TYPE_CODE: u8 = kind::LIST;

    fn encode(self, out: &mut Writer) {
        let mut encoder = RowsEncoder::new(out);
        self.0(&mut encoder);
        encoder.finish();
    }
}

impl Encode for &ScanPosition {
    const TYPE_CODE: u8 = kind::STRUCT;

    fn encode(self, out: &mut Writer) {
        encode_position(self, out);
    }
}

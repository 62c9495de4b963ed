//! A constructor for each method of `thrift/cassandra.thrift` and `thrift/ilion.thrift` that a tool calls.

#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use super::arguments::*;
use super::codec::{Binary, Decode, Encode, EncodedStruct, List, MapEntries};
use super::frame_call;
use crate::db::{ExactOutput, ScanPosition};
use crate::protocol::thrift::generated::{
    CfDef, ColumnOrSuperColumn, Compression, ConsistencyLevel, CqlPreparedResult, CqlResult, KeySlice, KsDef,
    TokenRange,
};
use crate::protocol::thrift::wire::Writer;

/// A method with its arguments. [`super::Client::send`] executes it.
pub trait Call: Sized {
    type Output: Decode;

    fn get_method(&self) -> &'static str;

    fn encode_arguments(self, out: &mut Writer);

    /// Replaces the contents of `out` with the framed call, and returns its method. For callers with their own I/O.
    #[inline]
    fn encode_frame(self, out: &mut Writer, sequence: i32) -> &'static str {
        let method = self.get_method();
        frame_call(out, method, sequence, |out| self.encode_arguments(out));
        method
    }
}

struct MethodCall<F, T> {
    method: &'static str,
    encode_arguments: F,
    output: PhantomData<T>,
}

impl<F: FnOnce(&mut Writer), T: Decode> Call for MethodCall<F, T> {
    type Output = T;

    #[inline]
    fn get_method(&self) -> &'static str {
        self.method
    }

    #[inline]
    fn encode_arguments(self, out: &mut Writer) {
        (self.encode_arguments)(out);
    }
}

/// Defines a function for each signature. Arguments have the field ids 1, 2 and so on.
macro_rules! define_calls {
    ($($method:ident $(<$lifetime:lifetime>)? ($($argument:ident: $type:ty),* $(,)?) -> $output:ty;)*) => {$(
        #[inline]
        pub fn $method $(<$lifetime>)? ($($argument: $type),*) -> impl Call<Output = $output> {
            let encode_arguments = move |_out: &mut Writer| {
                let _field_id = 0;
                $(
                    let _field_id = _field_id + 1;
                    $argument.encode_field(_field_id, _out);
                )*
            };
            MethodCall { method: stringify!($method), encode_arguments, output: PhantomData }
        }
    )*};
}

define_calls! {
    login(request: AuthenticationRequest<'_>) -> ();
    set_keyspace(keyspace: &str) -> ();

    get(key: impl Binary, path: ColumnPath<'_>, level: ConsistencyLevel) -> ColumnOrSuperColumn;
    get_slice(
        key: impl Binary,
        parent: ColumnParent<'_>,
        predicate: SlicePredicate<'_, impl IntoIterator<Item: Binary>>,
        level: ConsistencyLevel,
    ) -> Vec<ColumnOrSuperColumn>;
    get_count(
        key: impl Binary,
        parent: ColumnParent<'_>,
        predicate: SlicePredicate<'_, impl IntoIterator<Item: Binary>>,
        level: ConsistencyLevel,
    ) -> i32;
    multiget_slice(
        keys: List<impl IntoIterator<Item: Binary>>,
        parent: ColumnParent<'_>,
        predicate: SlicePredicate<'_, impl IntoIterator<Item: Binary>>,
        level: ConsistencyLevel,
    ) -> MapEntries<Box<[u8]>, Vec<ColumnOrSuperColumn>>;
    get_range_slices(
        parent: ColumnParent<'_>,
        predicate: SlicePredicate<'_, impl IntoIterator<Item: Binary>>,
        range: KeyRange<'_, impl Binary>,
        level: ConsistencyLevel,
    ) -> Vec<KeySlice>;
    get_paged_slice(
        column_family: &str,
        range: KeyRange<'_, impl Binary>,
        start_column: &[u8],
        level: ConsistencyLevel,
    ) -> Vec<KeySlice>;
    get_indexed_slices<'a>(
        parent: ColumnParent<'_>,
        clause: IndexClause<'a, impl IntoIterator<Item = IndexExpression<'a, impl Binary>>>,
        predicate: SlicePredicate<'_, impl IntoIterator<Item: Binary>>,
        level: ConsistencyLevel,
    ) -> Vec<KeySlice>;

    insert(key: impl Binary, parent: ColumnParent<'_>, column: Column<'_, impl Binary>, level: ConsistencyLevel) -> ();
    add(key: impl Binary, parent: ColumnParent<'_>, column: CounterColumn<'_>, level: ConsistencyLevel) -> ();
    remove(key: impl Binary, path: ColumnPath<'_>, timestamp: i64, level: ConsistencyLevel) -> ();
    remove_counter(key: impl Binary, path: ColumnPath<'_>, level: ConsistencyLevel) -> ();
    batch_mutate(mutations: MutationMap<impl FnOnce(&mut BatchEncoder<'_>)>, level: ConsistencyLevel) -> ();
    truncate(column_family: &str) -> ();

    describe_cluster_name() -> String;
    describe_keyspace(keyspace: &str) -> KsDef;
    describe_keyspaces() -> Vec<KsDef>;
    describe_local_ring(keyspace: &str) -> Vec<TokenRange>;
    describe_partitioner() -> String;
    describe_schema_versions() -> MapEntries<String, Vec<String>>;
    describe_snitch() -> String;
    describe_token_map() -> MapEntries<String, String>;
    describe_version() -> String;
    trace_next_query() -> Box<[u8]>;

    system_add_keyspace(definition: &KsDef) -> String;
    system_update_keyspace(definition: &KsDef) -> String;
    system_drop_keyspace(keyspace: &str) -> String;
    system_add_column_family(definition: &CfDef) -> String;
    system_update_column_family(definition: &CfDef) -> String;
    system_drop_column_family(column_family: &str) -> String;

    execute_cql3_query(query: &str, compression: Compression, level: ConsistencyLevel) -> CqlResult;
    prepare_cql3_query(query: &str, compression: Compression) -> CqlPreparedResult;
    execute_prepared_cql3_query(
        statement_id: i32,
        values: List<impl IntoIterator<Item: Binary>>,
        level: ConsistencyLevel,
    ) -> CqlResult;

    ilion_admin(command: &str) -> String;
    ilion_is_gateway() -> bool;
    ilion_write_exact(
        keyspace: &str,
        column_family: &str,
        rows: ExactRows<impl FnOnce(&mut dyn ExactOutput)>,
        level: ConsistencyLevel,
    ) -> ();
    ilion_scan_exact(
        keyspace: &str,
        column_family: &str,
        position: Option<&ScanPosition>,
        max_bytes: i32,
        use_view: bool,
        level: ConsistencyLevel,
    ) -> EncodedStruct;
    ilion_open_view(tables: List<impl IntoIterator<Item: Binary>>) -> String;
    ilion_checkpoint(name: &str) -> ();
    ilion_rollback(name: &str) -> ();
    ilion_advance_clock(seconds: i64) -> ();
}

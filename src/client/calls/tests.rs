//! Compares the encoding of each call with that of the generated client.

use std::io;

use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};

use super::*;
use crate::model::schema::ColumnFamilyDef;
use crate::protocol::thrift::definitions::to_cf_def;
use crate::protocol::thrift::generated::{self, CassandraSyncClient, IndexOperator, TCassandraSyncClient};

const LEVEL: ConsistencyLevel = ConsistencyLevel::QUORUM;
const PARENT: ColumnParent = ColumnParent { column_family: "Family", super_column: Some(b"super") };
const PATH: ColumnPath = ColumnPath { parent: PARENT, column: Some(b"name") };
const RANGE: SliceRange = SliceRange { start: b"z", finish: b"a", reversed: true, count: 5 };
const COLUMN: Column<&str> = Column { name: b"name", value: "value", timestamp: 7, ttl: Some(9) };
const COUNTER: CounterColumn = CounterColumn { name: b"name", value: -3 };

#[track_caller]
fn assert_same_request<T>(
    call: impl Call,
    send_generated: impl FnOnce(&mut dyn TCassandraSyncClient) -> thrift::Result<T>,
) {
    let (mut actual, mut expected) = (Writer::default(), Vec::new());
    call.encode_frame(&mut actual, 1);
    let (input, output) =
        (TBinaryInputProtocol::new(io::empty(), true), TBinaryOutputProtocol::new(&mut expected, true));
    // The input is empty, so the call fails after its request is written.
    assert!(send_generated(&mut CassandraSyncClient::new(input, output)).is_err());
    assert_eq!(actual.bytes[4..], expected);
}

fn build_parent() -> generated::ColumnParent {
    generated::ColumnParent::new("Family".into(), b"super".to_vec())
}

fn build_path() -> generated::ColumnPath {
    generated::ColumnPath::new("Family".into(), b"super".to_vec(), b"name".to_vec())
}

fn build_range() -> generated::SlicePredicate {
    generated::SlicePredicate::new(None, generated::SliceRange::new("z".into(), "a".into(), true, 5))
}

fn build_column() -> generated::Column {
    generated::Column::new("name".into(), b"value".to_vec(), 7, 9)
}

fn build_counter() -> generated::CounterColumn {
    generated::CounterColumn::new("name".into(), -3)
}

#[test]
fn reads_match_the_generated_client() {
    assert_same_request(get("key", PATH, LEVEL), |client| client.get("key".into(), build_path(), LEVEL));
    assert_same_request(get_count("key", PARENT, RANGE.into_predicate(), LEVEL), |client| {
        client.get_count("key".into(), build_parent(), build_range(), LEVEL)
    });
    assert_same_request(get_slice("key", PARENT, SlicePredicate::Names(["a", "b"]), LEVEL), |client| {
        let names = generated::SlicePredicate::new(vec!["a".into(), "b".into()], None);
        client.get_slice("key".into(), build_parent(), names, LEVEL)
    });
    assert_same_request(multiget_slice(List(["a", "b"]), PARENT, RANGE.into_predicate(), LEVEL), |client| {
        client.multiget_slice(vec!["a".into(), "b".into()], build_parent(), build_range(), LEVEL)
    });
    let keys = KeyRange { start_key: "a", end_key: b"b", count: 3 };
    assert_same_request(get_range_slices(PARENT, RANGE.into_predicate(), keys, LEVEL), |client| {
        let keys = generated::KeyRange::new(b"a".to_vec(), b"b".to_vec(), None, None, 3, None);
        client.get_range_slices(build_parent(), build_range(), keys, LEVEL)
    });
    let keys = KeyRange { start_key: "a", end_key: b"b", count: 3 };
    assert_same_request(get_paged_slice("Cf", keys, b"start", LEVEL), |client| {
        let keys = generated::KeyRange::new(b"a".to_vec(), b"b".to_vec(), None, None, 3, None);
        client.get_paged_slice("Cf".into(), keys, "start".into(), LEVEL)
    });
    let expressions = [IndexExpression { column_name: b"name", operator: IndexOperator::LT, value: "value" }];
    let clause = IndexClause { expressions, start_key: b"key", count: 3 };
    assert_same_request(get_indexed_slices(PARENT, clause, RANGE.into_predicate(), LEVEL), |client| {
        let expression = generated::IndexExpression::new("name".into(), IndexOperator::LT, "value".into());
        let clause = generated::IndexClause::new(vec![expression], "key".into(), 3);
        client.get_indexed_slices(build_parent(), clause, build_range(), LEVEL)
    });
}

#[test]
fn single_writes_match_the_generated_client() {
    assert_same_request(insert("key", PARENT, COLUMN, LEVEL), |client| {
        client.insert("key".into(), build_parent(), build_column(), LEVEL)
    });
    assert_same_request(add("key", PARENT, COUNTER, LEVEL), |client| {
        client.add("key".into(), build_parent(), build_counter(), LEVEL)
    });
    assert_same_request(remove("key", PATH, 7, LEVEL), |client| client.remove("key".into(), build_path(), 7, LEVEL));
    assert_same_request(remove_counter("key", PATH, LEVEL), |client| {
        client.remove_counter("key".into(), build_path(), LEVEL)
    });
}

#[test]
fn each_type_of_mutation_matches_the_generated_client() {
    let add_mutations = |row: &mut RowEncoder<'_>| {
        row.add_column(COLUMN);
        row.add_super_column(b"super", [COLUMN, COLUMN]);
        row.add_column(COUNTER);
        row.add_super_column(b"super", [COUNTER]);
        row.add_deletion(Deletion {
            timestamp: 7,
            super_column: Some(b"super"),
            predicate: Some(RANGE.into_predicate()),
        });
    };
    let add_rows = |batch: &mut BatchEncoder<'_>| {
        batch.add_row("a", "Family", add_mutations);
        batch.add_row("b", "Other", |_| {});
    };
    let super_column = generated::SuperColumn::new("super".into(), vec![build_column(); 2]);
    let counter_super_column = generated::CounterSuperColumn::new("super".into(), vec![build_counter()]);
    let columns = [
        ColumnOrSuperColumn::new(build_column(), None, None, None),
        ColumnOrSuperColumn::new(None, super_column, None, None),
        ColumnOrSuperColumn::new(None, None, build_counter(), None),
        ColumnOrSuperColumn::new(None, None, None, counter_super_column),
    ];
    let mut mutations = Vec::from(columns.map(|column| generated::Mutation::new(column, None)));
    mutations.push(generated::Mutation::new(None, generated::Deletion::new(7, b"super".to_vec(), build_range())));
    let rows =
        [("a".into(), [("Family".into(), mutations)].into()), ("b".into(), [("Other".into(), Vec::new())].into())];
    assert_same_request(batch_mutate(MutationMap(add_rows), LEVEL), |client| client.batch_mutate(rows.into(), LEVEL));
}

#[test]
fn schema_and_cql_calls_match_the_generated_client() {
    let definition = to_cf_def(&ColumnFamilyDef::new("Keyspace", "Family"));
    assert_same_request(system_add_column_family(&definition), |client| {
        client.system_add_column_family(definition.clone())
    });
    assert_same_request(describe_keyspaces(), |client| client.describe_keyspaces());
    assert_same_request(execute_cql3_query("USE k", Compression::NONE, LEVEL), |client| {
        client.execute_cql3_query("USE k".into(), Compression::NONE, LEVEL)
    });
}

//! Random operations on the `Store` trait, checked against maps. Every store must pass the same suite.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use ilion::model::cell::Stamp;
use ilion::model::clock::{Clock, SystemClock};
use ilion::model::consistency::Consistency;
use ilion::model::ordered::{self, ByteRange, SmallBytes};
use ilion::model::partitioner::Partitioner;
use ilion::model::schema::{ColumnFamilyDef, KeyspaceDef, Strategy};
use ilion::model::types::Type;
use ilion::store::lsm::{self, EmbeddedStore};
use ilion::store::*;

use crate::cql_database::create_memory_directory;

const LEVEL: Consistency = Consistency::Quorum;
const ROW_COUNT: u8 = 6;
const NAME_COUNT: u8 = 24;

type Cells = Vec<(Vec<u8>, Vec<u8>)>;

/// The live cells of a table, by decorated key and name. Each write has a higher timestamp than those before it.
#[derive(Default, Clone)]
struct TableModel(BTreeMap<SmallBytes, BTreeMap<Vec<u8>, Vec<u8>>>);

impl TableModel {
    fn get_row_mut(&mut self, decorated_key: &SmallBytes) -> &mut BTreeMap<Vec<u8>, Vec<u8>> {
        self.0.entry(decorated_key.clone()).or_default()
    }

    fn delete_range(&mut self, decorated_key: &SmallBytes, byte_range: &ByteRange) {
        self.get_row_mut(decorated_key).retain(|name, _| !is_in_range(name, byte_range));
    }

    fn get_slice(&self, decorated_key: &SmallBytes, byte_range: &ByteRange, reversed: bool, limit: usize) -> Cells {
        let mut cells: Cells = self.0.get(decorated_key).cloned().into_iter().flatten().collect();
        cells.retain(|(name, _)| is_in_range(name, byte_range));
        if reversed {
            cells.reverse();
        }
        cells.truncate(limit);
        cells
    }
}

fn is_in_range(name: &[u8], byte_range: &ByteRange) -> bool {
    byte_range.start[..] <= *name && byte_range.ends_after(name)
}

fn generate_decorated_key(rng: &mut Rng) -> SmallBytes {
    Partitioner::Murmur3.decorated_key(&[rng.u8(..ROW_COUNT)])
}

fn generate_name(rng: &mut Rng) -> SmallBytes {
    ordered::to_small_bytes(&[rng.u8(1..NAME_COUNT)])
}

fn generate_range(rng: &mut Rng) -> ByteRange {
    let start = rng.u8(1..NAME_COUNT);
    match rng.u8(..6) {
        0 => ByteRange::all(),
        1 => ByteRange::only(&[start]),
        _ => ByteRange {
            start: ordered::to_small_bytes(&[start]),
            end: Some(ordered::to_small_bytes(&[start + rng.u8(1..6)])),
        },
    }
}

/// Returns puts or a range deletion, which it also applies to `model`.
fn generate_mutation(rng: &mut Rng, model: &mut TableModel, decorated_key: &SmallBytes, timestamp: i64) -> RowMutation {
    let (stamp, value) = (Stamp { timestamp, local_write_time: SystemClock.second() }, rng.u32(..).to_be_bytes());
    let mut builder = RowBuilder::default();
    if rng.u8(..4) == 0 {
        let byte_range = generate_range(rng);
        model.delete_range(decorated_key, &byte_range);
        builder.delete(byte_range, stamp);
    } else {
        let ttl = if rng.bool() { 0 } else { 86_400 };
        for _ in 0..rng.usize(1..8) {
            let name = generate_name(rng);
            model.get_row_mut(decorated_key).insert(name.to_vec(), value.into());
            builder.put([&[], &name], &[], stamp, ttl, Some(&value));
        }
    }
    builder.finish().unwrap()
}

async fn read_slice(cursor: &mut impl RowCursor, byte_range: &ByteRange, reversed: bool, limit: usize) -> Cells {
    let mut cells = Cells::new();
    let visit = |name: &[u8], cell: &ilion::model::cell::Cell<'_>| {
        cells.push((name.into(), cell.value.unwrap().into()));
        cells.len() < limit
    };
    cursor.slice(byte_range, reversed, visit).await.unwrap();
    cells
}

fn create_read_options() -> ReadOptions {
    ReadOptions { now: SystemClock.second(), level: LEVEL }
}

/// Compares a random slice under a random hint, which must not change the result.
async fn check_slice(
    store: &impl Store,
    table: &TableHandle,
    model: &TableModel,
    decorated_key: &SmallBytes,
    rng: &mut Rng,
) {
    let snapshot = store.pin_table(table);
    let mut cursor = store.open_cursor(&snapshot, create_read_options());
    let hint = ReadHint {
        byte_ranges: vec![generate_range(rng)],
        reversed: rng.bool(),
        cells_per_row: rng.usize(1..8),
        row_count: 1,
    };
    cursor.set_hint(|| hint);
    cursor.seek(decorated_key, &[]).await.unwrap();
    let (byte_range, reversed, limit) = (generate_range(rng), rng.bool(), rng.usize(1..30));
    let expected = model.get_slice(decorated_key, &byte_range, reversed, limit);
    assert_eq!(
        read_slice(&mut cursor, &byte_range, reversed, limit).await,
        expected,
        "{byte_range:?}, reversed: {reversed}"
    );
    assert!(expected.is_empty() || cursor.may_have_cells(&byte_range).await.unwrap());
}

async fn check_overlay(store: &impl Store, table: &TableHandle, model: &TableModel, timestamp: i64, rng: &mut Rng) {
    let (decorated_key, mut overlaid_model) = (generate_decorated_key(rng), model.clone());
    let mutation = generate_mutation(rng, &mut overlaid_model, &decorated_key, timestamp);
    let snapshot = store.pin_table(table);
    let mut cursor = store.open_cursor(&snapshot, create_read_options());
    cursor.seek(&decorated_key, &[]).await.unwrap();
    for (overlay, model) in [(Some(&mutation), &overlaid_model), (None, model)] {
        cursor.set_overlay(overlay).unwrap();
        let cells = read_slice(&mut cursor, &ByteRange::all(), false, usize::MAX).await;
        assert_eq!(cells, model.get_slice(&decorated_key, &ByteRange::all(), false, usize::MAX));
    }
}

async fn check_scan(store: &impl Store, table: &TableHandle, model: &TableModel, rng: &mut Rng) {
    let (snapshot, start) =
        (store.pin_table(table), if rng.bool() { SmallBytes::new() } else { generate_decorated_key(rng) });
    let mut cursor = store.open_cursor(&snapshot, create_read_options());
    let hint = ReadHint::for_first_cells(rng.usize(1..8), rng.usize(1..4));
    cursor.set_hint(|| hint);
    cursor.start_scan(&start).unwrap();
    let mut rows = Vec::new();
    while cursor.next_row().await.unwrap() {
        let cells = read_slice(&mut cursor, &ByteRange::all(), false, usize::MAX).await;
        rows.extend((!cells.is_empty()).then(|| (ordered::to_small_bytes(cursor.get_decorated_key()), cells)));
    }
    let expected = model.0.range(start..).filter(|(_, row)| !row.is_empty());
    assert_eq!(
        rows,
        expected.map(|(decorated_key, row)| (decorated_key.clone(), Vec::from_iter(row.clone()))).collect::<Vec<_>>()
    );
}

/// Commits a catalog with a table of cells, one of counters and an index, and returns them with its revision.
async fn create_tables(store: &impl Store) -> ([TableHandle; 3], i64) {
    let strategy_options = [("replication_factor".into(), "1".into())].into();
    let keyspace = KeyspaceDef {
        name: "Model".into(),
        strategy: Strategy::Simple,
        strategy_options,
        durable_writes: true,
        user_types: [].into(),
    };
    let cells = ColumnFamilyDef::new("Model", "Cells");
    let counters = ColumnFamilyDef { default_validator: Type::Counter, ..ColumnFamilyDef::new("Model", "Counters") };
    let definitions = [(&cells, false), (&counters, false), (&cells, true)];
    let definitions = definitions.map(|(family, is_index)| TableDefinition { family, is_index });
    let tables = [(); 3].map(|()| store.create_table());
    assert!(store.load_catalog(0).await.unwrap().is_none());
    let json = CatalogJson::from(serde_json::value::to_raw_value("opaque").unwrap());
    let change = CatalogChange {
        json,
        base_revision: 0,
        keyspaces: vec![&keyspace],
        tables: tables.iter().zip(definitions).collect(),
    };
    store.commit_catalog(change).await.unwrap();

    let stored = store.load_catalog(0).await.unwrap().unwrap();
    assert_eq!((stored.revision, stored.json.get()), (1, "\"opaque\""));
    assert!(store.load_catalog(1).await.unwrap().is_none() && store.is_catalog_current(1));
    (
        std::array::from_fn(|index| store.open_table(tables[index].get_id(), definitions[index]).unwrap()),
        stored.revision,
    )
}

async fn check_store(store: &impl Store, seed: u64, step_count: usize) {
    let ([cells, counters, index], catalog_revision) = create_tables(store).await;
    let [mut cell_model, mut counter_model, mut index_model] = [(); 3].map(|()| TableModel::default());
    let (rng, mut last_timestamp) = (&mut Rng::with_seed(seed), 0);
    let mut entry_versions = BTreeMap::<_, Vec<CellVersion>>::new();
    for _ in 0..step_count {
        let options = WriteOptions { level: LEVEL, is_atomic: rng.bool(), catalog_revision, now: SystemClock.second() };
        let (mut batch, decorated_key) = (WriteBatch::default(), generate_decorated_key(rng));
        // A cluster gives a conditional write its own time, so the other timestamps follow the clock too.
        let mut next_timestamp = || {
            last_timestamp = SystemClock.micros().max(last_timestamp + 2);
            last_timestamp
        };
        let token = if rng.u8(..8) == 0 {
            let precondition =
                store.begin_conditional_write(&cells, &decorated_key, Consistency::Serial).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
            let timestamp = next_timestamp().max(precondition.min_timestamp);
            let mutation = generate_mutation(rng, &mut cell_model, &decorated_key, timestamp);
            batch.rows.push(TableWrite { table: &cells, decorated_key: decorated_key.clone(), mutation });
            let token = store.apply_if(&precondition, &mut batch, options).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
            token
        } else {
            for decorated_key in [decorated_key.clone(), generate_decorated_key(rng), generate_decorated_key(rng)] {
                let mutation = generate_mutation(rng, &mut cell_model, &decorated_key, next_timestamp());
                batch.rows.push(TableWrite { table: &cells, decorated_key: decorated_key.clone(), mutation });

                let (mut mutation, name, amount) = (CounterMutation::default(), generate_name(rng), rng.i64(-9..9));
                if rng.u8(..4) == 0 {
                    let byte_range = generate_range(rng);
                    counter_model.delete_range(&decorated_key, &byte_range);
                    mutation.delete(byte_range);
                }
                let total = counter_model.get_row_mut(&decorated_key).entry(name.to_vec()).or_insert(vec![0; 8]);
                *total = (i64::from_be_bytes(total[..].try_into().unwrap()) + amount).to_be_bytes().into();
                mutation.add(name, &[], amount);
                batch.counters.push(TableWrite { table: &counters, decorated_key, mutation });
            }
            let (name, operation) =
                (generate_name(rng), *rng.choice(&[IndexOperation::Insert, IndexOperation::Remove]).unwrap());
            match operation {
                IndexOperation::Remove => index_model.get_row_mut(&decorated_key).remove(&name[..]),
                _ => index_model.get_row_mut(&decorated_key).insert(name.to_vec(), Vec::new()),
            };
            let cell_timestamp = next_timestamp();
            let versions = entry_versions.entry((decorated_key.clone(), name.clone())).or_default();
            let versions = match operation {
                IndexOperation::Remove => std::mem::take(versions),
                _ => vec![*versions.push_mut(CellVersion(cell_timestamp))],
            };
            batch.index_writes.extend(versions.into_iter().map(|cell_version| IndexWrite {
                table: index.clone(),
                decorated_key: decorated_key.clone(),
                name: name.clone(),
                cell_timestamp,
                cell_version,
                expiry: None,
                operation,
            }));
            batch.merge_duplicate_rows().unwrap();
            store.apply(&mut batch, options).await.unwrap()
        };
        store.wait_durable(token).await.unwrap();

        for (table, model) in [(&cells, &cell_model), (&counters, &counter_model), (&index, &index_model)] {
            check_slice(store, table, model, &decorated_key, rng).await;
        }
        match rng.u8(..4) {
            0 => check_scan(store, &cells, &cell_model, rng).await,
            1 => check_scan(store, &counters, &counter_model, rng).await,
            _ => check_overlay(store, &cells, &cell_model, next_timestamp(), rng).await,
        }
    }

    store.wait_for_in_flight_writes(catalog_revision).await.unwrap();
    let (decorated_key, mut batch) = (generate_decorated_key(rng), WriteBatch::default());
    let mutation = generate_mutation(rng, &mut cell_model.clone(), &decorated_key, i64::MAX);
    batch.rows.push(TableWrite { table: &cells, decorated_key, mutation });
    let stale_options = WriteOptions { level: LEVEL, is_atomic: false, catalog_revision: catalog_revision - 1, now: 0 };
    assert!(matches!(store.apply(&mut batch, stale_options).await, Err(StoreError::StaleCatalog)));
    check_scan(store, &cells, &cell_model, rng).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_embedded_store_matches_the_model() {
    for seed in crate::seeds(3) {
        let options = lsm::LsmOptions { memtable_bytes: 8 << 10, ..lsm::LsmOptions::default() };
        check_store(&EmbeddedStore::open(create_memory_directory(), options).unwrap(), seed, 400).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Cassandra node at the address in ILION_TEST_NODE"]
async fn the_cluster_store_matches_the_model() {
    for seed in crate::seeds(1) {
        let options = cluster::ClusterOptions {
            nodes: vec![std::env::var("ILION_TEST_NODE").unwrap()],
            datacenter: "datacenter1".into(),
            keyspace: format!("model_{:x}", fastrand::u64(..)),
            credentials: None,
            tls: None,
        };
        check_store(&cluster::Cluster::connect(&options, Arc::new(SystemClock)).await.unwrap(), seed, 400).await;
    }
}

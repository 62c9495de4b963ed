//! Runs the model's operations on a real database.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::executor::block_on;
use ilion::db::*;
use ilion::model::cell::Cell;
use ilion::model::clock::{Clock, ManualClock};
use ilion::model::schema::{ColumnDef, ColumnFamilyDef};
use ilion::model::types::Type;
use ilion::store::lsm::fs::Directory;
use ilion::store::lsm::{self, ColumnFamilyStore, EmbeddedStore};
use ilion::store::{CommitToken, ReadOptions, RowCursor, Store};

use crate::model::{Contents, Live};
use crate::operations::{Action, GRACE_SECONDS, INDEXED_COLUMN, Mutation, Operation, Query, TestFamily};

pub const KEYSPACE: &str = "Ks";

pub struct TestDatabase {
    pub session: Session,
    clock: Arc<ManualClock>,
}

/// How to open a database again and again.
#[derive(Clone)]
pub struct Setup {
    pub clock: Arc<ManualClock>,
    pub config: Config,
    pub store_options: lsm::LsmOptions,
}

impl Setup {
    pub fn new(memtable_bytes: usize) -> Self {
        let clock = Arc::new(ManualClock::at_second(1_800_000_000));
        let store_options = lsm::LsmOptions {
            memtable_bytes,
            cache_bytes: 64 << 10,
            background_threads: false,
            clock: clock.clone(),
            ..lsm::LsmOptions::default()
        };
        Self { config: Config { clock: clock.clone(), ..Config::default() }, clock, store_options }
    }

    pub fn now(&self) -> i64 {
        self.clock.second()
    }

    /// Another session on a database that is open.
    pub fn join(&self, db: &Arc<Db>) -> TestDatabase {
        let mut session = Session::new(db.clone());
        session.set_keyspace(KEYSPACE).unwrap();
        TestDatabase { session, clock: self.clock.clone() }
    }

    pub fn open_session(&self, directory: &Directory) -> Result<Session> {
        let store = EmbeddedStore::open(directory.clone(), self.store_options.clone())?;
        block_on(Db::open(store.into(), self.config.clone())).map(Session::new)
    }

    /// Creates the schema if it is not there.
    pub fn open(&self, directory: &Directory) -> Result<TestDatabase> {
        let session = self.open_session(directory)?;
        if session.catalog()?.keyspace(KEYSPACE).is_err() {
            block_on(session.add_keyspace(
                KeyspaceRequest::simple(KEYSPACE),
                TestFamily::ALL.map(|family| define(family, true)).into(),
                CreatorGrants::None,
            ))?;
        }
        Ok(self.join(session.db()))
    }
}

fn define(family: TestFamily, indexed: bool) -> ColumnFamilyDef {
    let mut def = ColumnFamilyDef {
        comparator: Type::Long,
        gc_grace_seconds: GRACE_SECONDS,
        ..ColumnFamilyDef::new(KEYSPACE, family.name())
    };
    match family {
        TestFamily::Standard => {}
        TestFamily::Super => (def.comparator, def.subcomparator) = (Type::Bytes, Some(Type::Long)),
        TestFamily::Counters => def.default_validator = Type::Counter,
        TestFamily::Indexed => {
            let name = INDEXED_COLUMN.to_be_bytes();
            def.columns.push(ColumnDef { indexed, ..ColumnDef::new(&name, Type::Bytes) });
        }
    }
    def
}

/// A mutation's names as bytes, which the write borrows.
fn encode_mutation(mutation: &Mutation) -> Vec<Vec<u8>> {
    let long = |name: &i64| name.to_be_bytes().to_vec();
    match &mutation.action {
        Action::Put { cells, .. } => cells.iter().map(|(name, _)| long(name)).collect(),
        Action::Add(name, _) | Action::DeleteColumn(name) => vec![long(name)],
        Action::DeleteRange(low, high) => [low, high].map(|bound| bound.as_ref().map_or(Vec::new(), long)).into(),
        Action::DeleteAll => Vec::new(),
    }
}

fn mutate<'a>(row: &mut RowWrite<'_, '_, 'a>, mutation: &'a Mutation, names: &'a [Vec<u8>]) -> Result<()> {
    let (outer, timestamp) = (mutation.super_column.as_ref().map(std::slice::from_ref), Some(mutation.timestamp));
    let predicate = match mutation.action {
        Action::Put { ref cells, ttl } => {
            let column = |(name, (_, value)): (&'a Vec<u8>, &'a (_, Vec<u8>))| Column {
                name,
                value: Some(value),
                timestamp,
                ttl,
            };
            return row.put(outer, &names.iter().zip(cells).map(column).collect::<Vec<_>>());
        }
        Action::Add(_, amount) => return row.add(outer, &[(&names[0], amount)]),
        Action::DeleteAll => None,
        Action::DeleteColumn(_) => Some(Predicate { names: Some(vec![&names[0]]), slice: None }),
        Action::DeleteRange(..) => {
            Some(Slice { bounds: Bounds { start: &names[0], finish: &names[1] }, ..Slice::all() }.into())
        }
    };
    row.delete(outer, predicate.as_ref(), timestamp)
}

impl TestDatabase {
    pub fn store(&self) -> &lsm::Lsm {
        self.session.db().store().get_lsm().unwrap()
    }

    /// Returns the family's [`ColumnFamilyStore`], then those of its indexes.
    pub fn get_cf_stores(&self, family: TestFamily) -> Result<Vec<Arc<ColumnFamilyStore>>> {
        let (catalog, cf_stores) = (self.session.catalog()?, self.store().cf_stores());
        let tables = catalog.keyspace(KEYSPACE)?.family(family.name())?.get_tables();
        Ok(tables.filter_map(|table| cf_stores.get(&table.get_id()).cloned()).collect())
    }

    /// Makes a write visible, but not yet durable.
    pub fn begin(&self, mutations: &[Mutation]) -> Result<CommitToken> {
        let names: Vec<_> = mutations.iter().map(encode_mutation).collect();
        block_on(self.session.write(|write| {
            for (mutation, names) in mutations.iter().zip(&names) {
                write.row(mutation.family.name(), &mutation.key, |row| mutate(row, mutation, names))?;
            }
            Ok(Consistency::One)
        }))
    }

    pub fn sync_commit_log(&self) -> Result<()> {
        Ok(self.session.db().store().sync_commit_log()?)
    }

    /// Returns once the operation is acknowledged.
    pub fn apply(&self, operation: &Operation) -> Result<()> {
        match *operation {
            Operation::Batch(ref mutations) => self.begin(mutations).and_then(|_| self.sync_commit_log())?,
            Operation::Truncate(family) => block_on(self.session.truncate(None, family.name()))?,
            Operation::Drop(family) => _ = block_on(self.session.drop_family(None, family.name()))?,
            Operation::Create(family) => _ = block_on(self.session.add_family(define(family, true)))?,
            Operation::SetIndex(on) => _ = block_on(self.session.update_family(define(TestFamily::Indexed, on)))?,
            Operation::Flush => self.store().flush()?,
            Operation::Compact(family) => {
                self.get_cf_stores(family)?.iter().try_for_each(|cf_store| self.store().compact(cf_store))?
            }
            Operation::CompactAsNeeded => self.store().run_pending_compactions()?,
            Operation::Wait(seconds) => self.clock.advance(seconds),
        }
        Ok(())
    }

    /// Returns a write of one cell with `value_bytes` incompressible bytes.
    pub fn create_put(family: TestFamily, key: u32, value_bytes: usize) -> Mutation {
        let mut value = vec![0; value_bytes];
        fastrand::Rng::with_seed(key.into()).fill(&mut value);
        let action = Action::Put { cells: vec![(INDEXED_COLUMN + 1, value)], ttl: None };
        Mutation { family, key: key.to_be_bytes().into(), super_column: None, timestamp: 1, action }
    }

    pub fn put_row(&self, family: TestFamily, key: u32, value_bytes: usize) -> Result<()> {
        self.apply(&Operation::Batch(vec![Self::create_put(family, key, value_bytes)]))
    }

    pub fn count_rows(&self, family: TestFamily) -> usize {
        self.contents().unwrap().families[&family].len()
    }

    pub fn answer(&self, query: &Query) -> Result<Vec<Live>> {
        let outer = query.family == TestFamily::Super && query.super_column.is_none();
        let bytes = |name: i64| if outer { vec![name as u8] } else { name.to_be_bytes().to_vec() };
        let names: Vec<_> = query.names.iter().flatten().map(|&name| bytes(name)).collect();
        let [low, high] = [query.low, query.high].map(|bound| bound.map_or(Vec::new(), bytes));
        let (start, finish) = if query.reversed { (&high, &low) } else { (&low, &high) };
        let predicate = match query.names {
            Some(_) => Predicate { names: Some(names.iter().map(Vec::as_slice).collect()), slice: None },
            None => {
                Slice { bounds: Bounds { start, finish }, reversed: query.reversed, count: query.count as i32 }.into()
            }
        };
        let super_column = query.super_column.as_ref().map(std::slice::from_ref);
        let read = self.session.read(
            Path { family: query.family.name(), super_column, ..Path::default() },
            &predicate,
            Consistency::One,
        )?;
        let mut output = Collect { counters: read.is_counter(), super_column: query.super_column, rows: Vec::new() };
        block_on(read.keys(&[&query.key], &mut output))?;
        Ok(output.rows.remove(0).1)
    }

    fn rows(
        &self,
        family: TestFamily,
        run: impl FnOnce(&Read<'_>, &mut Collect) -> Result<usize>,
    ) -> Result<BTreeMap<Vec<u8>, Vec<Live>>> {
        let read = self.session.read(
            Path { family: family.name(), ..Path::default() },
            &Slice::all().into(),
            Consistency::One,
        )?;
        let mut output = Collect { counters: read.is_counter(), super_column: None, rows: Vec::new() };
        run(&read, &mut output)?;
        let partitioner = self.session.db().partitioner;
        assert!(output.rows.is_sorted_by(|a, b| partitioner.decorated_key(&a.0) < partitioner.decorated_key(&b.0)));
        Ok(output.rows.into_iter().filter(|(_, cells)| !cells.is_empty()).collect())
    }

    /// Scans everything, and checks that the index agrees with its family.
    pub fn contents(&self) -> Result<Contents> {
        let catalog = self.session.catalog()?;
        let mut contents = Contents { families: BTreeMap::new(), has_index: false };
        for family in TestFamily::ALL {
            let Ok(stored) = catalog.keyspace(KEYSPACE)?.family(family.name()) else { continue };
            let rows = self.rows(family, |read, output| block_on(read.range(&KeyRange::all(), output)))?;
            if stored.def.columns.iter().any(|column| column.indexed) {
                contents.has_index = true;
                self.check_index(&rows, stored)?;
            }
            contents.families.insert(family, rows);
        }
        Ok(contents)
    }

    fn check_index(&self, rows: &BTreeMap<Vec<u8>, Vec<Live>>, stored: &ilion::db::ColumnFamily) -> Result<()> {
        let indexed_value =
            |cells: &[Live]| cells.iter().find(|cell| cell.name.1 == INDEXED_COLUMN).map(|cell| cell.value.clone());
        let values: Vec<_> = rows.values().filter_map(|cells| indexed_value(cells)).collect();
        for value in values.iter().collect::<BTreeSet<_>>() {
            let expression = Expression { column: &INDEXED_COLUMN.to_be_bytes(), operator: Operator::Equal, value };
            let found = self.rows(TestFamily::Indexed, |read, output| {
                block_on(read.indexed(&[expression], &[], i32::MAX, output))
            })?;
            let mut expected = rows.clone();
            expected.retain(|_, cells| indexed_value(cells).as_ref() == Some(value));
            assert_eq!(found, expected, "the index misses rows");
        }
        // Queries check each entry against its row, so only a count shows entries that are left over.
        let entries = count_live_cells(self.session.db(), stored.get_tables().nth(1).unwrap(), self.clock.second())?;
        assert_eq!(entries, values.len(), "the index has stale entries");
        Ok(())
    }
}

pub fn count_live_cells(db: &Db, table: &ilion::store::TableHandle, now: i64) -> Result<usize> {
    let snapshot = db.store().pin_table(table);
    let (mut cursor, mut cell_count) =
        (db.store().open_cursor(&snapshot, ReadOptions { now, level: Consistency::One }), 0);
    cursor.start_scan(&[])?;
    while block_on(cursor.next_row())? {
        block_on(cursor.slice(&Default::default(), false, |_, _| {
            cell_count += 1;
            true
        }))?;
    }
    Ok(cell_count)
}

struct Collect {
    counters: bool,
    super_column: Option<u8>,
    rows: Vec<(Vec<u8>, Vec<Live>)>,
}

impl Output for Collect {
    fn start_row(&mut self, key: &[u8]) {
        self.rows.push((key.to_vec(), Vec::new()));
    }

    fn start_super(&mut self, name: &[u8]) {
        self.super_column = Some(name[0]);
    }

    fn column(&mut self, name: &[u8], cell: &Cell<'_>) -> bool {
        self.rows.last_mut().unwrap().1.push(Live {
            name: (self.super_column, i64::from_be_bytes(name.try_into().unwrap())),
            value: cell.value.unwrap().to_vec(),
            timestamp: if self.counters { 0 } else { cell.stamp.timestamp },
            ttl: cell.ttl,
        });
        true
    }
}

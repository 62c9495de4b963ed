//! A small database for the fuzz targets to work on.
//!
//! Under `cfg(fuzzing)` every checksum passes, so edited files reach the parsers behind them.

use std::path::Path as FilePath;
use std::sync::{Arc, LazyLock};

use futures::executor::block_on;
use ilion::cql::{Dialect, run_script};
use ilion::db::*;
use ilion::model::cell::Cell;
use ilion::model::clock::ManualClock;
use ilion::model::schema::{ColumnDef, ColumnFamilyDef};
use ilion::model::types::Type;
use ilion::store::Store;
use ilion::store::lsm;
use ilion::store::lsm::fs::{Directory, FileSystem, Memory};

const FAMILIES: [&str; 4] = ["Std", "Sup", "Ctr", "Idx"];
const DATA: &str = "/data";

/// Names and contents.
type Files = Vec<(String, Vec<u8>)>;

/// The files of a database with tables and a log, and of one that was stopped cleanly.
static SAMPLES: LazyLock<[Files; 2]> = LazyLock::new(|| [false, true].map(sample));

pub fn open(fs: Arc<Memory>) -> Result<Session> {
    let clock = Arc::new(ManualClock::at_second(1_800_000_000));
    let options =
        lsm::LsmOptions { cache_bytes: 1 << 16, background_threads: false, clock: clock.clone(), ..Default::default() };
    let store = lsm::EmbeddedStore::open(Directory::new(fs, DATA), options)?;
    block_on(Db::open(store.into(), Config { clock, ..Config::default() })).map(Session::new)
}

fn sample(is_stopped: bool) -> Files {
    let fs = Arc::new(Memory::default());
    let mut session = open(fs.clone()).unwrap();
    let [mut plain, mut outer, mut counters, mut indexed] = FAMILIES.map(|name| ColumnFamilyDef::new("Ks", name));
    plain.comparator = "CompositeType(IntegerType, ReversedType(UUIDType))".parse().unwrap();
    outer.subcomparator = Some(Type::Integer);
    counters.default_validator = Type::Counter;
    indexed.columns.push(ColumnDef { indexed: true, ..ColumnDef::new(b"k", Type::Bytes) });
    block_on(session.add_keyspace(
        KeyspaceRequest::simple("Ks"),
        vec![plain, outer, counters, indexed],
        CreatorGrants::None,
    ))
    .unwrap();
    session.set_keyspace("Ks").unwrap();

    for (timestamp, width) in [(1, 250u16), (2, 3)] {
        let names: Vec<_> = (0..width).map(|name| (name * 131).to_be_bytes()).collect();
        let composite = [&[0, 1, 5, 0, 0, 16][..], b"012345\x1789abcdefg", &[0]].concat();
        let cell = |name, value| Column { name, value: Some(value), timestamp: Some(timestamp), ttl: Some(100) };
        let wide: Vec<_> = names.iter().map(|name| cell(&name[..], &composite[usize::from(name[1] % 20)..])).collect();
        let middle = Slice { bounds: Bounds { start: &[0x10, 0], finish: &[0x70, 0] }, ..Slice::all() }.into();
        let written = block_on(session.write(|write| {
            write.row("Std", b"k", |row| row.put(None, &[cell(&composite, b"v")]))?;
            write.row("Sup", b"k", |row| {
                row.put(Some(b"s"), &wide).and(row.delete(Some(b"s"), Some(&middle), Some(0)))
            })?;
            write.row("Sup", b"l", |row| row.delete(None, None, Some(1)).and(row.put(Some(b"t"), &wide[..2])))?;
            write.row("Ctr", b"k", |row| row.add(None, &[(b"k", 1)]))?;
            write
                .row("Idx", b"k", |row| row.put(None, &[cell(b"k", &names[timestamp as usize])]))
                .map(|()| Consistency::One)
        }));
        let store = session.db().store();
        written
            .and_then(|_| {
                Ok(if timestamp == 1 || is_stopped {
                    store.get_lsm().unwrap().flush()
                } else {
                    store.sync_commit_log()
                }?)
            })
            .unwrap();
    }
    if is_stopped {
        session.db().close().unwrap();
    }
    files_of(fs)
}

fn files_of(fs: Arc<Memory>) -> Files {
    let directory = Directory::new(fs, DATA);
    let read = |name: String| (name.clone(), directory.open(&name).unwrap().read_all().unwrap());
    directory.list().unwrap().into_iter().map(read).collect()
}

/// A copy of a sample, after `edit` has seen each file.
pub fn copy_sample(is_stopped: bool, edit: impl FnMut(&str, &mut Vec<u8>)) -> Arc<Memory> {
    copy(&SAMPLES[usize::from(is_stopped)], edit)
}

/// A session in a new copy of the sample, which also has the tables of schema.cql.
pub fn session_with_tables() -> Session {
    static FILES: LazyLock<Files> = LazyLock::new(|| {
        let fs = copy_sample(true, |_, _| {});
        let mut session = open(fs.clone()).unwrap();
        block_on(run_script(&mut session, Dialect::Three, include_str!("../schema.cql"))).unwrap();
        session.db().close().unwrap();
        files_of(fs)
    });
    let mut session = open(copy(&FILES, |_, _| {})).unwrap();
    session.set_keyspace("Ks").unwrap();
    session
}

fn copy(files: &Files, mut edit: impl FnMut(&str, &mut Vec<u8>)) -> Arc<Memory> {
    let fs = Memory::default();
    for (name, mut bytes) in files.clone() {
        edit(&name, &mut bytes);
        fs.create(&FilePath::new(DATA).join(name)).unwrap().write_at(&bytes, 0).unwrap();
    }
    fs.into()
}

/// Takes `edits` as offsets, each with a length and that many bytes to put there.
pub fn overwrite(file: &mut [u8], mut edits: &[u8]) {
    while let [high, low, length, rest @ ..] = edits {
        let (bytes, rest) = rest.split_at(rest.len().min(usize::from(length % 32)));
        let offset = usize::from(u16::from_be_bytes([*high, *low])) % file.len();
        file[offset..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        edits = rest;
    }
}

struct Discard;

impl Output for Discard {
    fn column(&mut self, _: &[u8], _: &Cell<'_>) -> bool {
        true
    }
}

/// Salvages, or else verifies, opens, reads and compacts. Each may fail, but none may panic or hang.
pub fn use_damaged(fs: Arc<Memory>, salvages: bool) {
    let directory = Directory::new(fs.clone(), DATA);
    if salvages {
        _ = ilion::tools::verify::salvage(&directory, &Directory::new(fs, "/salvaged"));
        return;
    }
    _ = lsm::verify(&directory);
    let Ok(mut session) = open(fs) else { return };
    _ = session.set_keyspace("Ks");
    let named = Predicate { names: Some(vec![&[0x20, 0x3d], b"k", b"s"]), slice: None };
    for predicate in [Slice::all().into(), Slice { reversed: true, ..Slice::all() }.into(), named] {
        for (family, super_column) in
            FAMILIES.map(|family| (family, None)).into_iter().chain([("Sup", Some(&b"s"[..]))])
        {
            let Ok(read) = session.read(Path { family, super_column, ..Path::default() }, &predicate, Consistency::One)
            else {
                continue;
            };
            _ = block_on(read.keys(&[b"k", b"l", b"m"], &mut Discard));
            _ = block_on(read.range(&KeyRange::all(), &mut Discard));
            _ = block_on(read.indexed(
                &[Expression { column: b"k", operator: Operator::Equal, value: &[1, 6] }],
                &[],
                10,
                &mut Discard,
            ));
        }
    }
    let store = session.db().store().get_lsm().unwrap();
    store.cf_stores().values().for_each(|cf_store| _ = store.compact(cf_store));
}

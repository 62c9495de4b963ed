//! Logs that are cut short, bits that are flipped, and files that are missing.

use std::path::Path;
use std::sync::Arc;

use ilion::store::lsm;
use ilion::store::lsm::fs::{Directory, FileSystem};

use crate::faulty_disk::FaultyDisk;
use crate::get_iteration_count;
use crate::model::{Contents, Live, Model};
use crate::operations::{Action, Generator, Mutation, Operation, TestFamily};
use crate::test_database::Setup;

/// Writes batches, with a flush after each of the first few tens, and leaves the rest in the log.
/// Returns the contents before the first batch and after each.
fn write_batches(disk: &FaultyDisk, setup: &Setup, count: usize, flushes: usize) -> Vec<Contents> {
    let (database, mut generator, mut model) =
        (setup.open(&disk.directory()).unwrap(), Generator::new(5, 3, 6), Model::new());
    let mut history = vec![model.contents(setup.now())];
    let batches =
        std::iter::repeat_with(|| generator.operation(|_| true)).filter(|next| matches!(next, Operation::Batch(_)));
    for (done, batch) in (1..=count).zip(batches) {
        database.apply(&batch).unwrap();
        model.apply(&batch, setup.now());
        history.push(model.contents(setup.now()));
        if done % 10 == 0 && done / 10 <= flushes {
            database.store().flush().unwrap();
        }
    }
    history
}

fn salvaged(disk: &FaultyDisk, setup: &Setup) -> Contents {
    let target = Directory::new(Arc::new(disk.clone()), "/salvaged");
    ilion::tools::verify::salvage(&disk.directory(), &target).unwrap();
    assert!(lsm::verify(&target).unwrap().problems.is_empty());
    setup.open(&target).unwrap().contents().unwrap()
}

fn is_log(path: &Path) -> bool {
    path.extension() == Some("log".as_ref())
}

/// A log's length without the zeros that were written ahead.
fn used(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1
}

#[test]
fn a_log_cut_at_any_byte_gives_whole_batches_in_order() {
    let (disk, setup) = (FaultyDisk::new(0), Setup::new(1 << 20));
    let history = write_batches(&disk, &setup, 20, 0);
    let (path, log) = disk.files().into_iter().find(|(path, _)| is_log(path)).unwrap();
    let mut reached = 0;
    for length in 0..=used(&log) {
        let cut = disk.copy();
        cut.edit(&path, |bytes| bytes.truncate(length));
        match setup.open(&cut.directory()) {
            // The header was synced before the manifest named the file.
            Err(error) => {
                assert!(length < 24 && error.to_string().contains(path.to_str().unwrap()), "{length}: {error}")
            }
            Ok(database) => {
                let found = database.contents().unwrap();
                reached += history[reached..].iter().position(|contents| *contents == found).expect("a later prefix");
            }
        }
    }
    assert_eq!(history[reached], history[20]);
}

#[test]
fn a_flipped_bit_is_reported_with_its_file_and_never_served() {
    let (disk, setup) = (FaultyDisk::new(0), Setup::new(1 << 20));
    let intact = write_batches(&disk, &setup, 25, 2).pop().unwrap();
    let (mut rng, mut flips) = (fastrand::Rng::with_seed(0), 0);
    for (path, bytes) in disk.files() {
        let name = path.to_str().unwrap();
        // The log ends in an empty frame, whose loss loses nothing and is no different from a tear.
        let end = if is_log(&path) { used(&bytes) - 25 } else { bytes.len() };
        for bit in (0..end * 8).filter(|_| rng.u64(..get_iteration_count("ONE_BIT_IN", 32)) == 0) {
            let damaged = disk.copy();
            damaged.edit(&path, |bytes| bytes[bit / 8] ^= 1 << (bit % 8));
            let before = damaged.files();
            let problems = lsm::verify(&damaged.directory()).unwrap().problems;
            assert!(
                matches!(&problems[..], [only] if only.to_string().contains(name)),
                "{name}, bit {bit}: {problems:?}"
            );
            assert!(damaged.files() == before);

            let rescued = salvaged(&damaged.copy(), &setup);
            assert!(rescued == intact || !name.ends_with("MANIFEST"), "{name}, bit {bit}");
            match setup.open(&damaged.directory()).and_then(|database| database.contents()) {
                Ok(found) => assert!(found == intact && !is_log(&path), "{name}, bit {bit}"),
                Err(error) => assert!(error.to_string().contains(name), "{name}, bit {bit}: {error}"),
            }
            flips += 1;
        }
    }
    println!("{flips} flipped bits");
}

#[test]
fn a_missing_file_is_reported_and_nothing_is_swept() {
    let (disk, setup) = (FaultyDisk::new(0), Setup::new(1 << 20));
    write_batches(&disk, &setup, 25, 2);
    for path in disk.files().keys() {
        let damaged = disk.copy();
        damaged.remove(path).unwrap();
        let before = damaged.files();
        let error = setup.open(&damaged.directory()).err().unwrap().to_string();
        assert!(error.contains(path.to_str().unwrap()), "{error}");
        assert!(damaged.files() == before);
    }
}

#[test]
fn salvage_loses_only_the_damaged_block_and_spreads_no_deletion() {
    let (disk, setup) = (FaultyDisk::new(0), Setup::new(1 << 20));
    let database = setup.open(&disk.directory()).unwrap();
    let mutation = |timestamp, action| Mutation {
        family: TestFamily::Standard,
        key: vec![1],
        super_column: None,
        timestamp,
        action,
    };
    let put = |names: Vec<i64>, timestamp| {
        let cells = names
            .into_iter()
            .map(|name| (name, std::iter::repeat_with(|| fastrand::u8(..)).take(50).collect()))
            .collect();
        mutation(timestamp, Action::Put { cells, ttl: None })
    };
    // An older table has cells beyond the end of a deletion, which a newer table has in its middle.
    for batch in [
        vec![put(vec![2000, 2001], 1)],
        vec![mutation(2, Action::DeleteRange(None, Some(500))), put((0..600).collect(), 3)],
    ] {
        [Operation::Batch(batch), Operation::Flush].iter().for_each(|operation| database.apply(operation).unwrap());
    }
    let cells = |contents: Contents| -> Vec<Live> { contents.families[&TestFamily::Standard][&vec![1]].clone() };
    let intact = cells(database.contents().unwrap());
    drop(database);

    let (path, bytes) = disk.files().into_iter().max_by_key(|(path, bytes)| (!is_log(path), bytes.len())).unwrap();
    let salvage_after = |edit: &dyn Fn(&mut Vec<u8>)| {
        let damaged = disk.copy();
        damaged.edit(&path, edit);
        let kept = cells(salvaged(&damaged, &setup));
        assert!(kept.iter().all(|cell| intact.contains(cell)) && kept.ends_with(&intact[600..]));
        intact.len() - kept.len()
    };
    assert_eq!(salvage_after(&|bytes| *bytes.last_mut().unwrap() ^= 1), 0);
    assert!((1..100).contains(&salvage_after(&|bytes| bytes[12] ^= 1)));
    assert!((250..400).contains(&salvage_after(&|cut| cut.truncate(bytes.len() / 2))));
}

//! Seeded histories of writes and reads, across flushes, compactions and reopening.

use std::sync::Arc;

use ilion::model::partitioner::Partitioner;
use ilion::store::lsm::fs::{Directory, Disk, Memory};

use crate::model::Model;
use crate::operations::Generator;
use crate::test_database::Setup;
use crate::{get_iteration_count, seeds};

fn check_history(seed: u64, directory: &Directory, steps: usize, adjust: impl FnOnce(&mut Setup)) {
    let (keys, names) = [(2, 6), (40, 6), (2, 600), (6, 80)][seed as usize % 4];
    let mut generator = Generator::new(seed, keys, names);
    let mut setup = Setup::new([2 << 10, 64 << 10, 4 << 20][generator.rng.usize(..3)]);
    setup.config.partitioner = Some(Partitioner::ALL[generator.rng.usize(..4)]);
    setup.store_options.is_ephemeral = generator.rng.bool();
    adjust(&mut setup);
    let (mut database, mut model) = (setup.open(directory).unwrap(), Model::new());

    for step in 0..steps {
        let operation = generator.operation(|family| model.exists(family));
        database.apply(&operation).unwrap();
        model.apply(&operation, setup.now());
        for query in [(); 3].map(|()| generator.query()).iter().filter(|query| model.exists(query.family)) {
            let (got, expected) = (database.answer(query).unwrap(), model.answer(query, setup.now()));
            assert!(got == expected, "SEED={seed}, step {step}: {query:?}\n{got:?}\nis not\n{expected:?}");
        }
        if generator.rng.u8(..40) == 0 || step + 1 == steps {
            if generator.rng.bool() {
                database.store().close().unwrap();
            }
            drop(database);
            database = setup.open(directory).unwrap();
            assert!(database.contents().unwrap() == model.contents(setup.now()), "SEED={seed}, step {step}");
        }
    }
}

#[test]
fn reads_agree_with_the_model() {
    for seed in seeds(get_iteration_count("HISTORIES", 48)) {
        check_history(seed, &Directory::new(Arc::new(Memory::default()), "/data"), 400, |_| {});
    }
}

#[test]
fn reads_agree_with_the_model_on_disk_with_background_threads() {
    for seed in seeds(4) {
        let scratch = tempfile::tempdir().unwrap();
        check_history(seed, &Directory::new(Arc::new(Disk), scratch.path()), 300, |setup| {
            setup.store_options.background_threads = true;
        });
    }
}

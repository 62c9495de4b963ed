//! Cuts the power at a random file call, in writes, flushes, compactions, schema changes, stops and
//! recoveries, and checks each recovery against the model. The disk also fills up, at a start or
//! later, and gets free space again. `SEED` replays one history.

use std::sync::Arc;

use ilion::db::DbError;
use ilion::store::lsm;

use crate::faulty_disk::{Fault, FaultyDisk};
use crate::operations::{Action, Generator, Mutation, Operation, TestFamily};
use crate::outcomes::Outcomes;
use crate::test_database::{Setup, TestDatabase};
use crate::{get_iteration_count, seeds};

const LOSSES_PER_SEED: u64 = 10;

#[derive(Debug, Default, PartialEq)]
struct Trace {
    /// The number of file calls before each crash.
    call_counts: Vec<u64>,
    full_disk_start_count: u64,
    resume_count: u64,
}

struct Simulation<'a> {
    disk: &'a FaultyDisk,
    setup: Setup,
    generator: Generator,
    outcomes: Outcomes,
    trace: Trace,
}

fn simulate(seed: u64, disk: &FaultyDisk) -> Result<Trace, String> {
    let mut generator = Generator::new(seed, 3, 6);
    let mut setup = Setup::new([512, 4 << 10, 1 << 20][generator.rng.usize(..3)]);
    setup.config.auto_snapshot = generator.rng.bool();
    setup.store_options.max_open_sstables = generator.rng.bool().then_some(3);
    let mut simulation = Simulation { disk, setup, generator, outcomes: Outcomes::new(), trace: Trace::default() };
    let mut losses = 0;
    while losses < LOSSES_PER_SEED {
        simulation.run_process().map_err(|error| format!("after {losses} losses: {error}"))?;
        simulation.trace.call_counts.push(disk.calls());
        // Otherwise it was a kill, and what is unsynced is still there to be lost by the next cut.
        if simulation.generator.rng.u8(..5) > 0 {
            disk.lose_power();
            losses += 1;
        }
    }
    disk.set_fault(None);
    disk.set_capacity(None);
    let database = simulation.setup.open(&disk.directory()).map_err(|error| error.to_string())?;
    simulation.check_contents(&database)?;
    check_snapshots(disk).map(|()| simulation.trace)
}

fn is_out_of_space(error: &DbError) -> bool {
    matches!(error, DbError::Store(error) if error.is_out_of_space())
}

impl Simulation<'_> {
    /// Starts the database and runs it until it crashes or stops.
    fn run_process(&mut self) -> Result<(), String> {
        let rng = &mut self.generator.rng;
        let max_call_count = if rng.u8(..4) == 0 { 60 } else { 400 };
        self.disk.set_fault(Some(Fault::StopAt(rng.u64(..max_call_count))));
        let has_run = !self.trace.call_counts.is_empty();
        self.disk.set_capacity((has_run && rng.u8(..4) == 0).then(|| self.disk.get_used_bytes() + rng.u64(..3000)));
        let database = match self.setup.open(&self.disk.directory()) {
            Ok(database) => database,
            // Creating the schema needs free space.
            Err(error) if error.to_string().ends_with("stopped") || is_out_of_space(&error) => return Ok(()),
            Err(error) => return Err(error.to_string()),
        };
        self.check_contents(&database)?;
        let mut is_full = database.store().check_writable().is_err();
        self.trace.full_disk_start_count += u64::from(is_full);
        while !is_full || self.resume_writes(&database)? {
            if self.generator.rng.u8(..3) == 0 {
                self.disk.set_capacity(Some(self.disk.get_used_bytes() + self.generator.rng.u64(..6000)));
            }
            is_full = self.run_operations(&database).is_err_and(|error| is_out_of_space(&error));
            if !is_full {
                break;
            }
        }
        Ok(())
    }

    /// While writes are suspended, what is readable may not be durable, so it rules out no state.
    fn check_contents(&mut self, database: &TestDatabase) -> Result<(), String> {
        let (found, now) = (database.contents().map_err(|error| error.to_string())?, self.setup.now());
        self.outcomes.record_unknown_outcome();
        let is_durable = database.store().check_writable().is_ok();
        let is_allowed =
            if is_durable { self.outcomes.resolve_to(&found, now) } else { self.outcomes.allow(&found, now) };
        if is_allowed { Ok(()) } else { Err(format!("no allowed state is {found:?}")) }
    }

    /// Runs on a full disk, then frees space. Returns false if the process ended before writes resumed.
    fn resume_writes(&mut self, database: &TestDatabase) -> Result<bool, String> {
        self.outcomes.record_unknown_outcome();
        let family = TestFamily::ALL[self.generator.rng.usize(..4)];
        if self.generator.rng.bool()
            && self.outcomes.exists(family)
            && self.apply(database, &Operation::Truncate(family)).is_err()
        {
            return Ok(false);
        }
        // This may fail for lack of space, and must then leave the directory consistent.
        _ = database.store().run_periodic_tasks();
        if self.generator.rng.u8(..4) == 0 {
            _ = database.store().close();
            return Ok(false);
        }
        self.disk.set_capacity(None);
        if database.store().run_periodic_tasks().is_err() {
            return Ok(false);
        }
        self.trace.resume_count += 1;
        self.check_contents(database).map(|()| true)
    }

    fn apply(&mut self, database: &TestDatabase, operation: &Operation) -> ilion::db::Result<()> {
        self.outcomes.begin(operation, self.setup.now());
        self.outcomes.record_result(database.apply(operation))
    }

    /// Returns the first error, or the result of a clean stop.
    fn run_operations(&mut self, database: &TestDatabase) -> ilion::db::Result<()> {
        let mut is_unsynced = false;
        while self.generator.rng.u8(..100) > 0 {
            let operation = self.generator.operation(|family| self.outcomes.exists(family));
            if let Operation::Batch(mutations) = &operation
                && self.generator.rng.u8(..3) == 0
            {
                // This one shares the next one's group commit.
                self.outcomes.begin(&operation, self.setup.now());
                is_unsynced = true;
                _ = database.begin(mutations)?;
                continue;
            }
            let joins_the_group = matches!(operation, Operation::Batch(_));
            if std::mem::take(&mut is_unsynced) && !joins_the_group {
                self.outcomes.record_result(database.sync_commit_log())?;
            }
            self.apply(database, &operation)?;
            if matches!(operation, Operation::Wait(_)) {
                database.store().run_periodic_tasks()?;
            }
        }
        // On a full disk, a stop keeps only the writes that were acknowledged.
        if is_unsynced {
            self.outcomes.record_result(database.sync_commit_log())?;
        }
        Ok(database.store().close()?)
    }
}

/// A snapshot that is listed is whole.
fn check_snapshots(disk: &FaultyDisk) -> Result<(), String> {
    let snapshots = lsm::snapshots_in(&disk.directory()).unwrap();
    let mut problems = snapshots.values().flat_map(|snapshot| lsm::verify(snapshot).unwrap().problems);
    problems.next().map_or(Ok(()), |problem| Err(problem.to_string()))
}

#[test]
fn no_acknowledged_write_is_lost() {
    let seeds = seeds(get_iteration_count("POWER_LOSSES", 2000) / LOSSES_PER_SEED);
    let (mut full_disk_start_count, mut resume_count) = (0, 0);
    for seed in seeds.clone() {
        let trace = simulate(seed, &FaultyDisk::new(seed)).unwrap_or_else(|fault| panic!("SEED={seed}: {fault}"));
        full_disk_start_count += trace.full_disk_start_count;
        resume_count += trace.resume_count;
    }
    let loss_count = seeds.count() as u64 * LOSSES_PER_SEED;
    println!("{loss_count} power losses, {full_disk_start_count} starts on a full disk, {resume_count} resumes");
    assert!(full_disk_start_count >= loss_count / 20 && resume_count >= loss_count / 20);
}

#[test]
fn a_seed_replays() {
    let trace = |seed| simulate(seed, &FaultyDisk::new(seed)).unwrap();
    assert!((0..10).all(|seed| trace(seed) == trace(seed) && trace(seed) != trace(seed + 1)));
}

#[test]
fn the_simulation_notices_any_kind_of_sync_that_is_missing() {
    for ending in [".log", ".table", "MANIFEST.new", "/data"] {
        let fails = |seed| {
            let disk = FaultyDisk::new(seed);
            disk.forget_syncs_of(ending);
            simulate(seed, &disk).is_err()
        };
        assert!((0..20).any(fails), "{ending}");
    }
}

/// The simulation does without threads, to be repeatable. This takes the server's own path.
#[test]
fn group_commit_acknowledges_only_what_is_synced() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for seed in seeds(get_iteration_count("POWER_LOSSES", 2000) / 50) {
        let (disk, mut setup) = (FaultyDisk::new(seed), Setup::new(4 << 10));
        setup.store_options.background_threads = true;
        disk.slow_down_tables();
        let db = Arc::clone(setup.open(&disk.directory()).unwrap().session.db());
        disk.set_fault(Some(Fault::StopAt(fastrand::Rng::with_seed(seed).u64(..1500))));
        let writers = [0, 1, 2, 3].map(|key| runtime.spawn(count_until_crash(setup.join(&db), key)));
        let acknowledged = writers.map(|writer| runtime.block_on(writer).unwrap());
        drop(db);
        disk.lose_power();
        disk.set_fault(None);

        let counters =
            setup.open(&disk.directory()).unwrap().contents().unwrap().families.remove(&TestFamily::Counters).unwrap();
        for (key, acknowledged) in (0..).zip(acknowledged) {
            let total =
                counters.get(&vec![key]).map_or(0, |cells| i64::from_be_bytes(cells[0].value[..].try_into().unwrap()));
            assert!((acknowledged..=acknowledged + 1).contains(&total), "SEED={seed}: {total} of {acknowledged}");
        }
    }
}

async fn count_until_crash(database: TestDatabase, key: u8) -> i64 {
    let add = [Mutation {
        family: TestFamily::Counters,
        key: vec![key],
        super_column: None,
        timestamp: 0,
        action: Action::Add(0, 1),
    }];
    let mut acknowledged = 0;
    while let Ok(commit_token) = database.begin(&add)
        && database.session.db().acknowledge(commit_token).await.is_ok()
    {
        acknowledged += 1;
    }
    acknowledged
}

//! The Nth file call fails, or the disk is full from then on, for every N in a workload.

use crate::faulty_disk::{Fault, FaultyDisk};
use crate::operations::{Generator, Operation};
use crate::outcomes::Outcomes;
use crate::test_database::Setup;
use crate::{get_iteration_count, seeds};

/// Returns how many file calls the workload made. With `frees_space`, the fault ends after the first
/// failed operation, and the workload must continue without a restart.
fn run(seed: u64, fault: Option<Fault>, frees_space: bool) -> u64 {
    let (disk, mut generator, mut outcomes) = (FaultyDisk::new(seed), Generator::new(seed, 3, 6), Outcomes::new());
    let mut setup = Setup::new(2 << 10);
    setup.config.auto_snapshot = true;
    setup.store_options.max_open_sstables = Some(3);
    disk.set_fault(fault);

    let mut has_schema = false;
    // The second start has a log to replay, and ends in a clean stop.
    'workload: for stops_cleanly in [false, true] {
        let Ok(database) = setup.open(&disk.directory()) else { break };
        has_schema = true;
        let (mut failures, mut has_resumed) = (0, false);
        for _ in 0..40 {
            let operation = generator.operation(|family| outcomes.exists(family));
            if failures > 0 && !matches!(operation, Operation::Batch(_) | Operation::Wait(_)) {
                continue;
            }
            outcomes.begin(&operation, setup.now());
            if !outcomes.conclude(database.apply(&operation)) {
                outcomes.record_unknown_outcome();
                failures += 1;
                let read = database
                    .contents()
                    .unwrap_or_else(|error| panic!("SEED={seed}, {fault:?}: reads stopped: {error}"));
                assert!(outcomes.allow(&read, setup.now()), "SEED={seed}, {fault:?}: a wrong read");
                if frees_space {
                    assert!(!has_resumed, "SEED={seed}, {fault:?}: an operation failed after the resume");
                    disk.set_fault(None);
                    database.store().run_periodic_tasks().unwrap();
                    assert!(outcomes.resolve_to(&read, setup.now()));
                    (failures, has_resumed) = (0, true);
                }
            }
            if failures == 3 {
                break 'workload;
            }
        }
        if failures > 0 || (stops_cleanly && database.store().close().is_err()) {
            break;
        }
    }

    let calls = disk.calls();
    disk.set_fault(None);
    for loses_power in [false, true] {
        let disk = disk.copy();
        if loses_power {
            disk.lose_power();
        }
        // A start on a full disk, and then one with free space.
        for restart_fault in [Some(Fault::FullFrom(0)), None].into_iter().skip(usize::from(!has_schema)) {
            disk.set_fault(restart_fault);
            let found = setup.open(&disk.directory()).and_then(|database| database.contents());
            let found = found.unwrap_or_else(|error| panic!("SEED={seed}, {fault:?}: {error}"));
            assert!(outcomes.allow(&found, setup.now()), "SEED={seed}, {fault:?}: an acknowledged write is lost");
        }
    }
    calls
}

#[test]
fn no_failed_call_loses_a_write_or_stops_reads() {
    let mut faults = 0;
    for seed in seeds(get_iteration_count("IO_WORKLOADS", 2)) {
        for fault in (0..run(seed, None, false)).flat_map(|call| [Fault::FailOnly(call), Fault::FullFrom(call)]) {
            run(seed, Some(fault), false);
            faults += 1;
        }
    }
    println!("{faults} faults");
}

#[test]
fn writes_resume_after_the_disk_fills_at_any_call() {
    let mut faults = 0;
    for seed in seeds(get_iteration_count("IO_WORKLOADS", 1)) {
        let (call_count, sync_count) = (run(seed, None, true), run(seed, Some(Fault::FullAtSync(u64::MAX)), true));
        for fault in (0..call_count).map(Fault::FullFrom).chain((0..sync_count).map(Fault::FullAtSync)) {
            run(seed, Some(fault), true);
            faults += 1;
        }
    }
    println!("{faults} faults");
}

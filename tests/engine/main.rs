//! The database and its engine, without a network, against a simple model.

mod clock_steps;
mod compaction;
mod compaction_space;
mod corruption;
mod covered_reads;
mod cql_database;
mod faulty_disk;
mod full_disk;
mod index_concurrency;
mod io_errors;
mod many_families;
mod model;
mod observed_disk;
mod operations;
mod orders;
mod outcomes;
mod power_loss;
mod purge;
mod random_histories;
mod sstable_files;
mod standard_family;
mod store_model;
mod test_database;

/// A count that an environment variable can raise for a long run.
fn get_iteration_count(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |count| count.parse().expect("a number"))
}

/// `SEED` replays one seed; otherwise the first `count` are run.
fn seeds(count: u64) -> std::ops::Range<u64> {
    if std::env::var("SEED").is_ok() {
        get_iteration_count("SEED", 0)..get_iteration_count("SEED", 0) + 1
    } else {
        0..count
    }
}

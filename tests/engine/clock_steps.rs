//! The clock is set a day ahead, and then corrected.

use ilion::model::clock::Clock;

use crate::cql_database::{CqlDatabase, create_memory_directory};
use crate::test_database::Setup;

const DAY_SECONDS: i64 = 86_400;

/// Runs `statements` while the clock is ahead, and then `check`, with and without a restart between them.
fn check_after_clock_step(statements: &[&str], check: impl Fn(&CqlDatabase, i64)) {
    for should_restart in [false, true] {
        let (setup, directory) = (Setup::new(1 << 20), create_memory_directory());
        let mut database = CqlDatabase::open(&setup, &directory);
        database.execute("CREATE TABLE t (k int PRIMARY KEY, v bigint)");
        database.execute("CREATE TABLE hits (k int PRIMARY KEY, n counter)");
        database.execute("CREATE INDEX ON t (v)");
        setup.clock.advance(DAY_SECONDS);
        statements.iter().for_each(|statement| _ = database.execute(statement));
        setup.clock.advance(-DAY_SECONDS);
        if should_restart {
            drop(database);
            database = CqlDatabase::open(&setup, &directory);
        }
        check(&database, setup.clock.micros());
    }
}

#[test]
fn write_times_and_now_follow_the_corrected_clock() {
    check_after_clock_step(&["UPDATE hits SET n = n + 1 WHERE k = 1"], |database, now_micros| {
        database.execute("INSERT INTO t (k, v) VALUES (1, 1)");
        database.execute("INSERT INTO t (k, v) VALUES (2, 1) IF NOT EXISTS");
        for key in [1, 2] {
            let write_time = database.query_i64(&format!("SELECT writetime(v) FROM t WHERE k = {key}"));
            assert!((now_micros..now_micros + 100).contains(&write_time), "{write_time} at {now_micros}");
        }
        assert_eq!(database.query_i64("SELECT unixTimestampOf(now()) FROM t WHERE k = 1"), now_micros / 1000);

        database.execute(&format!("DELETE FROM t USING TIMESTAMP {} WHERE k IN (1, 2)", now_micros + 100));
        assert_eq!(database.query_i64("SELECT count(*) FROM t"), 0);
    });
}

#[test]
fn counters_go_on_counting() {
    let statements = ["UPDATE hits SET n = n + 5 WHERE k IN (1, 2)", "DELETE FROM hits WHERE k = 2"];
    check_after_clock_step(&statements, |database, _| {
        database.execute("UPDATE hits SET n = n + 1 WHERE k IN (1, 2)");
        assert_eq!(database.query_i64("SELECT n FROM hits WHERE k = 1"), 6);
        assert_eq!(database.query_i64("SELECT n FROM hits WHERE k = 2"), 1);
    });
}

#[test]
fn a_conditional_write_wins_over_those_made_while_the_clock_was_ahead() {
    let statements = [
        "INSERT INTO t (k, v) VALUES (1, 9) IF NOT EXISTS",
        "INSERT INTO t (k, v) VALUES (2, 9) IF NOT EXISTS",
        "DELETE FROM t WHERE k = 2 IF EXISTS",
    ];
    check_after_clock_step(&statements, |database, _| {
        assert_eq!(database.execute("UPDATE t SET v = 1 WHERE k = 1 IF v = 9"), [[1]]);
        assert_eq!(database.execute("INSERT INTO t (k, v) VALUES (2, 1) IF NOT EXISTS"), [[1]]);
        assert_eq!(database.query_i64("SELECT count(*) FROM t WHERE v = 1"), 2);
    });
}

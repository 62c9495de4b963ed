//! Conditional writes are linearizable.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::*;

const WORKERS: usize = 9;

#[derive(Clone, Copy)]
enum Way {
    Native,
    ThriftCql,
    Cas,
}

struct Worker {
    way: Way,
    native: Native,
    thrift: Client,
}

impl Worker {
    /// Replaces `old`, or creates the row. A failure gives the value that it found.
    fn swap(&mut self, key: &str, old: Option<usize>, new: usize) -> Result<(), usize> {
        let connection: &mut dyn Cql = match self.way {
            Way::Native => &mut self.native,
            Way::ThriftCql => &mut self.thrift,
            Way::Cas => return self.cas(key, old, new),
        };
        let report = connection.ok(&match old {
            Some(old) => format!("UPDATE t SET n = '{new}' WHERE k = '{key}' IF n = '{old}'"),
            None => format!("INSERT INTO t (k, n) VALUES ('{key}', '{new}') IF NOT EXISTS"),
        });
        report[0].rsplit_once(' ').map_or(Ok(()), |(_, found)| Err(found.parse().unwrap()))
    }

    fn cas(&mut self, key: &str, old: Option<usize>, new: usize) -> Result<(), usize> {
        let [old, new] = [old, Some(new)].map(|n| Vec::from_iter(n.map(|n| column("n", n.to_string(), 0))));
        let result = self.thrift.cas(key.into(), "t".into(), old, new, ConsistencyLevel::SERIAL, ONE).unwrap();
        if result.success {
            return Ok(());
        }
        Err(String::from_utf8(result.current_values.unwrap().remove(0).value.unwrap()).unwrap().parse().unwrap())
    }
}

fn race<T: Send>(server: &Server, work: impl Fn(usize, &mut Worker) -> T + Sync) -> Vec<T> {
    let ways = [Way::Native, Way::ThriftCql, Way::Cas].into_iter().cycle().take(WORKERS);
    let workers: Vec<_> =
        ways.map(|way| Worker { way, native: server.cql(&[]), thrift: server.thrift_in_ks() }).collect();
    thread::scope(|scope| {
        let work = &work;
        let running =
            workers.into_iter().enumerate().map(|(number, mut one)| scope.spawn(move || work(number, &mut one)));
        running.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

const TABLE: &str = "CREATE TABLE t (k text PRIMARY KEY, n text) WITH COMPACT STORAGE";

#[test]
fn each_step_of_a_count_is_taken_once_and_none_is_seen_late() {
    const STEPS: usize = 150;
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[TABLE, "INSERT INTO t (k, n) VALUES ('k', '0')"]);
    let acknowledged = AtomicUsize::new(0);
    let taken = race(&server, |_, worker| {
        let (mut taken, mut seen) = (Vec::new(), 0);
        while taken.len() < STEPS {
            let at_least = acknowledged.load(SeqCst);
            let found = worker.swap("k", Some(seen), seen + 1).err();
            assert!(found != Some(seen) && found.unwrap_or(seen) >= at_least);
            taken.extend(found.is_none().then_some(seen));
            seen = found.unwrap_or(seen + 1);
            acknowledged.fetch_max(seen, SeqCst);
        }
        taken
    });
    let mut taken = taken.concat();
    taken.sort();
    assert!(taken.into_iter().eq(0..WORKERS * STEPS));
    assert_eq!(native.ok("SELECT n FROM t"), [(WORKERS * STEPS).to_string()]);
}

#[test]
fn of_those_who_create_a_row_one_wins_and_all_learn_which() {
    const ROWS: usize = 200;
    let server = Server::ephemeral(&[]);
    server.cql(&[TABLE]);
    let winners = race(&server, |me, worker| {
        (0..ROWS).map(|row| worker.swap(&row.to_string(), None, me).err().unwrap_or(me)).collect::<Vec<_>>()
    });
    assert!(winners.iter().all(|seen| *seen == winners[0]));
}

#[test]
fn a_batch_applies_only_if_all_its_conditions_hold() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[
        "CREATE TABLE t (k int, c int, m map<int, text>, l list<int>, PRIMARY KEY (k, c))",
        "INSERT INTO t (k, c, m, l) VALUES (1, 1, {-1: 'a', 0: 'b', 7: 'c'}, [5])",
    ]);
    let batch = |test: &str| {
        format!(
            "BEGIN BATCH INSERT INTO t (k, c) VALUES (1, 2) IF NOT EXISTS DELETE FROM t WHERE k = 1 AND c = 1 IF {test} APPLY BATCH"
        )
    };
    native.assert_rejects(&batch("l[-1] = 5"), "cannot be negative");
    assert!(native.ok(&batch("m[-1] = 'a' AND m[7] = 'b'"))[0].starts_with("0 1 1 "));
    assert_eq!(native.ok("SELECT c FROM t"), ["1"]);
    assert_eq!(native.ok(&batch("m[-1] = 'a' AND m[7] > 'b' AND m[3] = null AND l[0] IN (4, 5)")), ["1"]);
    assert_eq!(native.ok("SELECT c FROM t"), ["2"]);
}

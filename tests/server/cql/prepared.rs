//! Prepared statements, when the server or the schema changes under them.

use rustix::process::Signal;

use super::*;

const TABLE: &str = "CREATE TABLE t (k text PRIMARY KEY, v int)";
const INSERT: &str = "INSERT INTO t (k, v) VALUES ('k', ?)";
const SEVEN: &[u8] = &[0, 0, 0, 7];

#[test]
fn after_a_restart_a_statement_is_prepared_again_under_its_id() {
    let directory = tempfile::tempdir().unwrap();
    let mut server = Server::on(directory.path(), &[]);
    let id = server.cql(&[TABLE]).prepare(INSERT).unwrap();
    server.signal(Signal::TERM);

    let server = Server::on(directory.path(), &[]);
    let mut native = server.cql(&[]);
    assert_eq!(native.execute(&id, &[SEVEN]).unwrap_err().code, 0x2500);
    assert_eq!(native.prepare(INSERT).unwrap(), id);
    // It keeps the keyspace that it was prepared in.
    server.speak(4).execute(&id, &[SEVEN]).unwrap();
    assert_eq!(native.ok("SELECT * FROM t"), ["k 7"]);
}

#[test]
fn a_statement_follows_its_table() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[TABLE]);
    let [insert, select] = [INSERT, "SELECT * FROM t"].map(|text| native.prepare(text).unwrap());
    native.ok("ALTER TABLE t ADD a text");
    native.execute(&insert, &[SEVEN]).unwrap();
    assert_eq!(lines(&native.execute(&select, &[]).unwrap()), ["k null 7"]);

    native.ok("DROP TABLE t");
    assert_has(&native.execute(&select, &[]).unwrap_err().why, "unconfigured columnfamily t");
    native.ok(TABLE);
    assert!(native.execute(&select, &[]).unwrap().is_empty());
    native.execute(&insert, &[SEVEN]).unwrap();
    assert_eq!(lines(&native.execute(&select, &[]).unwrap()), ["k 7"]);
}

#[test]
fn values_for_an_old_type_are_never_stored_as_a_new_one() {
    let server = Server::ephemeral(&[]);
    let (mut native, mut thrift) = (server.cql(&[TABLE]), server.thrift_in_ks());
    let mut prepare = |native: &mut Native| {
        (native.prepare(INSERT).unwrap(), thrift.prepare_cql3_query(INSERT.into(), Compression::NONE).unwrap().item_id)
    };
    let old = prepare(&mut native);
    native.ok("DROP TABLE t");
    native.ok(&TABLE.replace("int", "text"));
    let new = prepare(&mut native);

    assert_has(&native.execute(&old.0, &[SEVEN]).unwrap_err().why, "prepare it again");
    assert_has(&get_rejection(thrift.execute_prepared_cql3_query(old.1, vec![SEVEN.into()], ONE)), "prepare it again");
    native.execute(&new.0, &[b"a"]).unwrap();
    thrift.execute_prepared_cql3_query(new.1, vec![b"b".into()], ONE).unwrap();
    assert_eq!(native.ok("SELECT v FROM t"), ["b"]);
}

#[test]
fn statements_outlive_their_cached_plans() {
    let server = Server::ephemeral(&[]);
    let (mut native, mut thrift) = (server.cql(&[TABLE]), server.thrift_in_ks());
    // Their plans count as three times the capacity of the plan cache.
    let texts = (0..24).map(|number| format!("INSERT INTO t (k, v) VALUES ('k{number}', ?) --{}", " ".repeat(250_000)));
    let prepare = |text: String| {
        (native.prepare(&text).unwrap(), thrift.prepare_cql3_query(text.into(), Compression::NONE).unwrap().item_id)
    };
    let ids: Vec<_> = texts.map(prepare).collect();

    // These connections have no keyspace.
    let (mut other_native, mut other_thrift) = (server.speak(4), server.connect());
    for (native_id, thrift_id) in &ids {
        other_thrift.execute_prepared_cql3_query(*thrift_id, vec![SEVEN.into()], ONE).unwrap();
        other_native.execute(native_id, &[SEVEN]).unwrap();
    }
    assert_eq!(native.ok("SELECT count(*) FROM t"), ["24"]);

    native.ok("DROP TABLE t");
    native.ok(&TABLE.replace("int", "text"));
    for (native_id, _) in &ids {
        assert_has(&native.execute(native_id, &[SEVEN]).unwrap_err().why, "v was int when this statement was prepared");
    }
}

#[test]
fn sources_are_evicted_only_above_their_capacity() {
    use ilion::cql::{Caller, Dialect, Prepared, Release};

    let (session, reserve_reply_bytes) = (&mut create_session(), &mut |_| Ok(()));
    let caller = Caller {
        session,
        address: ([127, 0, 0, 1], 0).into(),
        release: Release::V1_2,
        is_limited_to_1_2: false,
        reserve_reply_bytes,
    };
    let prepare = |prepared: &Prepared, number: usize| {
        prepared.prepare_thrift(&caller, Dialect::Three, &format!("USE k{number}")).unwrap().0
    };
    let count_retained = |prepared: &Prepared, statement_count| {
        let ids: Vec<_> = (0..statement_count).map(|number| prepare(prepared, number)).collect();
        assert_eq!(prepare(prepared, 0), ids[0]);
        ids.into_iter().filter(|&id| prepared.find_thrift(Dialect::Three, id).is_ok()).count()
    };
    assert_eq!(count_retained(&Prepared::default(), 60_000), 60_000);
    assert!((90..=100).contains(&count_retained(&Prepared::with_capacity(100 * 520, 10_000), 1000)));
}

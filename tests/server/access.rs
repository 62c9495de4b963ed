//! Logins and rights.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Stdio;

use tempfile::{NamedTempFile, TempDir};

use crate::client::*;
use crate::process::{Server, ilion, run};

const PASSWORDS: &str = "admin=a\nwriter=w\nreader=r\nnobody=n\n";
const RIGHTS: &str = "<modify-keyspaces>=admin\nKs.<rw>=admin, writer\nKs.<ro>=reader,writer\n";

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

fn guarded(passwords: &str, rights: &str, flags: &[&str]) -> Server {
    let files = [file(passwords), file(rights)];
    let [passwords, rights] = files.each_ref().map(|file| file.path().to_str().unwrap());
    Server::ephemeral(&[&["--passwd-file", passwords, "--access-file", rights], flags].concat())
}

pub fn log_in(client: &mut Client, user: &str, password: &str) -> thrift::Result<()> {
    let credentials = [("username", user), ("password", password)].map(|(key, value)| (key.into(), value.into()));
    client.login(AuthenticationRequest::new(credentials.into()))
}

/// Each user's password is the first letter of the name.
fn client_of(server: &Server, user: &str) -> Client {
    let mut client = server.connect();
    client.set_keyspace("Ks".into()).unwrap();
    if !user.is_empty() {
        log_in(&mut client, user, &user[..1]).unwrap();
    }
    client
}

/// The least user who may make a call.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Least {
    Anyone,
    Nobody,
    Reader,
    Writer,
    Admin,
}

type Call = fn(&mut Client) -> thrift::Result<()>;

macro_rules! calls {
    ($($least:ident: $($method:ident($($argument:expr),*)),*;)*) => {
        [$($((stringify!($method), (Least::$least, (|client| client.$method($($argument),*).map(drop)) as Call)),)*)*]
    };
}

fn every_call() -> BTreeMap<&'static str, (Least, Call)> {
    fn k() -> Vec<u8> {
        b"k".into()
    }
    fn ks() -> String {
        "Ks".into()
    }
    fn one_put() -> BTreeMap<Vec<u8>, BTreeMap<String, Vec<Mutation>>> {
        [(k(), [("Std".into(), vec![put(column("c", "v", 1))])].into())].into()
    }
    const SCHEMA_QUERY: &[u8] = b"SELECT comparator FROM system.schema_columnfamilies";
    const PLAIN: Compression = Compression::NONE;
    BTreeMap::from(calls! {
        Anyone: login(AuthenticationRequest::new([].into())), set_keyspace(ks()), describe_cluster_name(),
            describe_version(), describe_partitioner(), describe_snitch(), describe_schema_versions(),
            describe_ring(ks()), describe_local_ring(ks()), describe_token_map(), trace_next_query(),
            set_cql_version("3.0.0".into());
        Nobody: describe_keyspaces(), describe_keyspace(ks()), execute_cql_query(SCHEMA_QUERY.into(), PLAIN),
            execute_cql3_query(SCHEMA_QUERY.into(), PLAIN, ONE), prepare_cql_query(k(), PLAIN),
            prepare_cql3_query(k(), PLAIN), execute_prepared_cql_query(0, vec![]),
            execute_prepared_cql3_query(0, vec![], ONE);
        Reader: get(k(), path("Std", "c"), ONE), get_slice(k(), parent("Std"), all(), ONE),
            get_multi_slice(MultiSliceRequest::new(k(), parent("Std"), vec![], false, 1, ONE)),
            get_count(k(), parent("Std"), all(), ONE), multiget_slice(vec![k()], parent("Std"), all(), ONE),
            multiget_count(vec![k()], parent("Std"), all(), ONE), get_range_slices(parent("Std"), all(), all_keys(), ONE),
            get_paged_slice("Std".into(), all_keys(), k(), ONE),
            get_indexed_slices(parent("Idx"), IndexClause::new(vec![], k(), 1), all(), ONE),
            describe_splits("Std".into(), "0".into(), "0".into(), 1),
            describe_splits_ex("Std".into(), "0".into(), "0".into(), 1);
        Writer: insert(k(), parent("Std"), column("c", "v", 1), ONE), add(k(), parent("Ctr"), CounterColumn::new(k(), 1), ONE),
            cas(k(), "Std".into(), vec![], vec![], ConsistencyLevel::SERIAL, ONE), remove(k(), path("Std", "c"), 1, ONE),
            remove_counter(k(), path("Ctr", "c"), ONE), batch_mutate(one_put(), ONE), atomic_batch_mutate(one_put(), ONE),
            truncate("Std".into()), system_add_column_family(family("New")), system_update_column_family(family("Std")),
            system_drop_column_family("New".into());
        Admin: system_add_keyspace(keyspace("Other", 1, vec![])), system_update_keyspace(keyspace("Ks", 1, vec![])),
            system_drop_keyspace("Other".into());
    })
}

#[test]
fn no_call_of_the_idl_misses_the_check() {
    let declared: BTreeSet<_> = crate::idl::methods().collect();
    let calls = every_call();
    assert_eq!(declared, calls.keys().copied().collect());

    let server = guarded(PASSWORDS, RIGHTS, &[]);
    let mut admin = server.connect();
    log_in(&mut admin, "admin", "a").unwrap();
    use_schema(&mut admin);
    use Least::*;
    for (user, level) in [("", Anyone), ("nobody", Nobody), ("reader", Reader), ("writer", Writer), ("admin", Admin)] {
        let mut client = client_of(&server, user);
        for (method, (least, call)) in &calls {
            let outcome = format!("{:?}", call(&mut client));
            let is_denied = outcome.contains(if level == Anyone { "not logged in" } else { "has no permission" });
            assert_eq!(is_denied, level < *least, "{method} as {user:?}: {outcome}");
        }
    }
}

#[test]
fn nodetool_needs_an_administrator() {
    let server = guarded(PASSWORDS, RIGHTS, &["--test-controls"]);
    for command in ["flush", "info", "checkpoint a", "rollback a", "advanceclock 1", "drain"] {
        let run = |login: &[&str]| server.nodetool(&[login, &command.split(' ').collect::<Vec<_>>()].concat());
        assert_has(&run(&[]).1, "not logged in");
        assert_has(&run(&["--username", "writer", "--password", "w"]).1, "has no permission");
        assert!(run(&["-u", "admin", "--pw", "a"]).0, "{command}");
    }
}

#[test]
fn a_name_cannot_forge_a_line_of_the_log() {
    let server = guarded(PASSWORDS, RIGHTS, &[]);
    assert!(log_in(&mut server.connect(), "eve\nERROR forged\x1b[2J", "").is_err());
    assert_has(&server.log(), "a login as \"eve\\nERROR forged\\u{1b}[2J\" failed");
}

#[test]
fn a_line_for_one_family_leaves_the_others_closed() {
    let server = guarded(PASSWORDS, &format!("{RIGHTS}Ks.Std.<rw>=reader\n"), &[]);
    let mut admin = server.connect();
    log_in(&mut admin, "admin", "a").unwrap();
    use_schema(&mut admin);
    let mut reader = client_of(&server, "reader");
    reader.set("Std", "k", column("c", "v", 1)).unwrap();
    assert_has(&get_rejection(reader.in_city("Oslo")), "no permission to read Ks.Idx");

    let mixed = [("Std", "k".into(), put(column("c", "new", 2))), ("Ctr", "k".into(), increment("c", 1))];
    assert_has(&get_rejection(reader.batch(mixed)), "no permission to write to Ks.Ctr");
    assert_eq!(reader.value("Std", "k", "c").unwrap(), "v");
}

#[test]
fn passwords_are_bcrypt_md5_or_plain_and_none_is_built_in() {
    let mut hasher = ilion().arg("hash-password").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    hasher.stdin.take().unwrap().write_all("sésame\r\n".as_bytes()).unwrap();
    let hash = String::from_utf8(hasher.wait_with_output().unwrap().stdout).unwrap();
    let md5_of_abc = "900150983cd24fb0d6963f7d28e17f72";

    let passwords = format!("\u{feff}Ann\\ Lee = {}\r\n# saved on Windows\r\nbob:{md5_of_abc}", hash.trim());
    for (mode, of_bob, not_of_bob) in [("MD5", "abc", md5_of_abc), ("plain", md5_of_abc, "abc")] {
        let server = guarded(&passwords, "", &["--passwd-mode", mode]);
        let mut client = server.connect();
        let wrong =
            [("Ann Lee", "sesame"), ("bob", not_of_bob), ("eve\n[ERROR] forged", "sésame"), ("cassandra", "cassandra")];
        for (user, password) in wrong {
            assert_has(&thrown::<AuthenticationException>(log_in(&mut client, user, password)).why, "incorrect");
            assert_has(&get_rejection(client.describe_keyspaces()), "not logged in");
        }
        for (user, password) in [("Ann Lee", "sésame"), ("Ann Lee", "sésame"), ("bob", of_bob)] {
            log_in(&mut server.connect(), user, password).unwrap();
        }
        assert!(log_in(&mut client, "Ann Lee", "sesame").is_err());
        log_in(&mut client, "bob", of_bob).unwrap();
        assert!(client.describe_keyspaces().unwrap().iter().any(|keyspace| keyspace.name == "system_auth"));
    }
}

#[test]
fn a_file_that_cannot_be_honoured_stops_the_start() {
    let cases: [(&[u8], &str, &str); 5] = [
        (b"# nobody", "", "names no user"),
        (b"ann=a\nbob=", "", "line 2: the password of \"bob\" is empty"),
        (b"ann=s\xe9same", "", "line 1: it is not UTF-8"),
        (b"ann=$2b$10$short", "", "not a whole bcrypt hash"),
        (b"ann=a", "\nKs.<wr>=ann", "line 2: \"Ks.<wr>\" is not"),
    ];
    for (passwords, rights, cause) in cases {
        let (files, data) = ([file(passwords), file(rights)], TempDir::new().unwrap());
        let [passwords, rights, data] =
            [files[0].path(), files[1].path(), data.path()].map(|path| path.to_str().unwrap());
        let (output, text) =
            run(&["serve", "--port", "0", "--data-dir", data, "--passwd-file", passwords, "--access-file", rights]);
        assert!(!output.status.success());
        assert_has(&text, cause);
    }
}

#[test]
fn failed_logins_wait_only_for_one_another() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    let failed_login_count = 60 * std::thread::available_parallelism().unwrap().get();
    let mut server = guarded(&format!("admin={}", ilion::db::auth::hash_password("a").unwrap()), RIGHTS, &[]);
    let mut admin = server.connect();
    log_in(&mut admin, "admin", "a").unwrap();
    use_schema(&mut admin);

    let (sent_count, answered_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for mut client in (0..failed_login_count).map(|_| server.connect()).collect::<Vec<_>>() {
            let (sent_count, answered_count) = (&sent_count, &answered_count);
            scope.spawn(move || {
                sent_count.fetch_add(1, Relaxed);
                assert!(log_in(&mut client, "admin", "wrong").is_err());
                answered_count.fetch_add(1, Relaxed);
            });
        }
        while sent_count.load(Relaxed) < failed_login_count || answered_count.load(Relaxed) == 0 {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        admin.set("Std", "k", column("c", vec![b'v'; 600_000], 1)).unwrap();
        admin.system_add_column_family(family("New")).unwrap();
        log_in(&mut server.connect(), "admin", "a").unwrap();
        let answered_count = answered_count.load(Relaxed);
        assert!(answered_count < failed_login_count / 2, "{answered_count} of {failed_login_count}");
        assert!(server.signal(rustix::process::Signal::TERM).success());
    });
    assert_has(&server.log(), "the server stopped before it checked the login");
}

#[test]
fn a_login_request_has_a_size_limit() {
    let (server, password) = (guarded(PASSWORDS, RIGHTS, &[]), "a".repeat(9000));
    assert_has(&thrown::<AuthenticationException>(log_in(&mut server.connect(), "admin", &password)).why, "8 KiB");
    let mut native = crate::cql::native::Native::over(server.native_socket(), 4);
    native.start(&[]).unwrap();
    assert_has(&native.log_in("admin", &password).unwrap_err().why, "8 KiB");
}

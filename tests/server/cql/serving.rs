//! Which port the native protocol takes, and `--schema` scripts.

use super::*;

#[test]
fn the_native_port_follows_flags_then_the_file_then_the_thrift_port() {
    // On an address of this test's own, the usual ports are free.
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let address = format!("rpc_address: 127.{}.{middle}.{low}\nrpc_port: 9160\n", 128 + high);
    let start = |setting: &str, flags: &[&str]| {
        Site::new(&format!("{address}{setting}")).start(&[&["--ephemeral"], flags].concat())
    };
    let port = |server: &Server| {
        server.native_address.map(|native| {
            assert_eq!(server.speak(4).ok("SELECT key FROM system.local"), ["local"]);
            if native.port() < 10_000 { native.port().to_string() } else { "free".into() }
        })
    };
    let (set, off) = ("native_transport_port: 9043", "start_native_transport: false");
    let on = "start_native_transport: true";
    for (setting, flags, expected) in [
        ("", &[][..], None),
        (on, &[], Some("9042")),
        (on, &["--port=9161"], Some("free")),
        (on, &["--no-native"], None),
        (set, &[], Some("9043")),
        (set, &["--port=9161"], Some("9043")),
        (set, &["--port=0"], Some("free")),
        (set, &["--port=0", "--native-port=9044"], Some("9044")),
        (set, &["-Dcassandra.native_transport_port=9045"], Some("9045")),
        (off, &[], None),
        (off, &["--native-port=9044"], Some("9044")),
    ] {
        assert_eq!(port(&start(setting, flags)).as_deref(), expected, "{setting} {flags:?}");
    }
    let _first = start("", &["--port=0", "--native-port=9042"]);
    assert_eq!(port(&start(on, &[])).unwrap(), "free");
    assert_has(&Site::new(&address).get_start_error(&["--ephemeral", "--native-port=9042"]), "9042");
}

#[test]
fn schema_scripts_of_both_dialects_run_however_they_were_saved() {
    let script = format!(
        "{CREATE_KEYSPACE};\nUSE ks; -- a comment; with 'a quote\nCREATE TABLE t (k text PRIMARY KEY, v text);\n\
         BEGIN BATCH\n INSERT INTO t (k, v) VALUES ('k', 'é;\nb');\nAPPLY BATCH"
    );
    let windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [script.into_bytes(), windows.into_bytes(), utf16] {
        let site = site_with_native("");
        site.write("a.CQL", bytes);
        site.write(
            "b.cql2",
            "USE ks; CREATE COLUMNFAMILY Old (KEY text PRIMARY KEY); UPDATE Old SET a = b WHERE KEY = c;",
        );
        let server = site.start(&["--schema=a.CQL", "--schema=b.cql2"]);
        assert_eq!(server.cql(&[]).run("SELECT v FROM t").unwrap(), [[Some("é;\nb".into())]]);
        assert_eq!(server.thrift_in_ks().value("Old", "c", "a").unwrap(), "b");
    }
}

#[test]
fn a_script_that_fails_names_its_line_and_leaves_nothing() {
    let site = site_with_native("");
    for (statement, cause) in [("CREATE TABLE (", "line 3:13 expected a name"), ("TRUNCATE ks.t;", "line 3: ")] {
        site.write("a.cql", format!("{CREATE_KEYSPACE};\n\n{statement}"));
        assert_has(&site.get_start_error(&["--schema=a.cql"]), &format!("a.cql: {cause}"));
    }
    site.start(&[]).speak(4).assert_rejects("USE ks", "ks");
}

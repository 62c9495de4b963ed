//! Each limit is refused by name, and leaves the connection usable.

use std::io::Write;

use super::native::QUERY;
use super::*;

const TABLE: &str = "CREATE TABLE t (k text, c text, v blob, s set<int>, PRIMARY KEY (k, c))";

fn repeated(item: &str, count: usize) -> String {
    vec![item; count].join(",")
}

#[test]
fn statements_have_limits_of_size_nesting_markers_and_columns() {
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[TABLE]);
    let padded = |bytes: usize| format!("USE ks --{}", " ".repeat(bytes - 9));
    let nested = |depth: usize| format!("SELECT * FROM t WHERE {}k = 'k'{}", "(".repeat(depth), ")".repeat(depth));
    let selecting = |count| format!("SELECT {} FROM t", repeated("k", count));
    let cases: [(&dyn Fn(usize) -> String, _, _); _] =
        [(&padded, 8 << 20, "at most 8 MiB"), (&nested, 32, "limit of 32"), (&selecting, 65_535, "limit of 65535")];
    for (statement, limit, cause) in cases {
        native.assert_rejects(&statement(limit + 1), cause);
        native.ok(&statement(limit));
    }
    for opening in ["[", "{", "(int)", "blobAsInt("] {
        native.assert_rejects(&format!("SELECT * FROM t WHERE k = {}", opening.repeat(100_000)), "limit of 32");
    }
    Cql2(server.thrift_in_ks()).assert_rejects(&padded((8 << 20) + 1), "at most 8 MiB");

    let markers = |count| format!("SELECT * FROM t WHERE k IN ({})", repeated("?", count));
    native.assert_rejects(&markers(65_536), "limit of 65535");
    native.query(&markers(65_535), &vec![&b"k"[..]; 65_535]).unwrap();
    native.assert_rejects("INSERT INTO t (k, c) VALUES ('k', 'c') USING TTL ? AND TTL 1", "bind marker 1");
}

#[test]
fn a_short_statement_cannot_ask_for_unbounded_memory() {
    let server = Server::ephemeral(&["--max-reply", "4MiB"]);
    let mut native = server.cql(&[TABLE]);
    native.query("INSERT INTO t (k, c, v) VALUES ('k', 'c', ?)", &[&vec![0; 1 << 20]]).unwrap();
    for filter in ["", "WHERE k IN ('k', 'l') ORDER BY c"] {
        native.assert_rejects(&format!("SELECT c, {} FROM t {filter}", repeated("v", 1000)), "--max-reply");
    }
    let long = "c".repeat(60_000);
    let operations = repeated(&format!("s = s + {{{}}}", repeated("1", 100)), 200);
    native.assert_rejects(&format!("UPDATE t SET {operations} WHERE k = 'k' AND c = '{long}'"), "limit of 128 MiB");
    assert_eq!(native.ok("SELECT c FROM t"), ["c"]);

    // Either would take a gigabyte if it were only checked at its end.
    server.assert_peak_memory_below(600);
}

#[test]
fn the_native_port_keeps_to_the_limits_of_frames_and_replies() {
    let server = Server::ephemeral(&["--max-frame", "64KiB", "--max-reply", "128KiB"]);
    let mut native = server.cql(&[TABLE]);
    let mut insert =
        |c: &str, bytes| native.query("INSERT INTO t (k, c, v) VALUES ('k', ?, ?)", &[c.as_bytes(), &vec![0; bytes]]);
    assert_has(&insert("a", 1 << 20).unwrap_err().why, "--max-frame");
    ["a", "b", "c"].into_iter().for_each(|c| _ = insert(c, 60_000).unwrap());
    native.assert_rejects("SELECT * FROM t", "--max-reply");
    assert_eq!(native.in_pages("SELECT * FROM t", 2).concat().len(), 3);
}

#[test]
fn compressed_requests_are_limited_by_what_they_hold() {
    let server = Server::ephemeral(&["--max-frame", "1MiB"]);
    let lz4: fn(&[u8]) -> Vec<u8> =
        |body| [&(body.len() as u32).to_be_bytes()[..], &lz4_flex::block::compress(body)].concat();
    let snappy: fn(&[u8]) -> Vec<u8> = |body| snap::raw::Encoder::new().compress_vec(body).unwrap();
    for (name, compress) in [("lz4", lz4), ("snappy", snappy)] {
        let mut native = Native::over(server.native_socket(), 4);
        native.start(&["COMPRESSION", name]).unwrap();
        let [fits, bomb] = [1 << 19, 1 << 21].map(|bytes| {
            compress(&native.query_body(&format!("SELECT key FROM system.local --{}", " ".repeat(bytes)), &[]))
        });
        assert_has(&native.request(1, QUERY, &bomb).unwrap_err().why, "--max-frame");
        assert_has(&native.request(1, QUERY, b"\xff\xff\xff\xff\x07").unwrap_err().why, "not valid");
        assert_eq!(lines(&native.request(1, QUERY, &fits).unwrap().page().0), ["local"]);
    }

    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&vec![b' '; 9 << 20]).unwrap();
    let answer = server.connect().execute_cql3_query(zlib.finish().unwrap(), Compression::GZIP, ONE);
    assert_has(&get_rejection(answer), "at most 8 MiB");
}

#[test]
fn prepared_statements_have_size_limits_alone_and_in_a_batch() {
    const BATCH: u8 = 13;
    let server = Server::ephemeral(&[]);
    let mut native = server.cql(&[TABLE]);
    let format_text = |number: usize, bytes| format!("DELETE FROM t WHERE k = '{number}' --{}", " ".repeat(bytes));
    assert_has(&native.prepare(&format_text(0, 1 << 20)).unwrap_err().why, "at most 1 MiB");
    let ids: Vec<_> = (0..9).map(|number| native.prepare(&format_text(number, 1_000_000)).unwrap()).collect();
    let mut execute_batch = |ids: &[Vec<u8>]| {
        let entries = ids.iter().flat_map(|id| [vec![1], super::native::short(id), vec![0, 0]].concat());
        native.request(
            0,
            BATCH,
            &[0, 0, ids.len() as u8].into_iter().chain(entries).chain([0, 1, 0]).collect::<Vec<_>>(),
        )
    };
    assert_has(&execute_batch(&ids).unwrap_err().why, "at most 8 MiB");
    execute_batch(&[&ids[..8], &ids[..8]].concat()).unwrap();
}

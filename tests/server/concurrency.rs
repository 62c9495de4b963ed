//! Readers, writers, truncates, schema changes and compactions, all at once. A deadlock shows as a
//! read that times out.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::client::*;
use crate::get_iteration_count;
use crate::process::Server;

const WRITERS: usize = 3;
const COLUMNS: [&str; 4] = ["a", "b", "city", "z"];

type Job<'a> = Box<dyn Fn(&mut Client) + Send + 'a>;

#[derive(Default)]
struct Progress {
    /// Each writer's last acknowledged version of its row.
    written: [AtomicI64; WRITERS],
    /// Versions up to this were written before a truncate that has returned.
    truncated: [AtomicI64; WRITERS],
    /// Versions above this were written after every truncate that has begun. `MAX` during one.
    at_risk: [AtomicI64; WRITERS],
}

fn write(client: &mut Client, progress: &Progress, writer: usize) {
    let version = progress.written[writer].load(SeqCst) + 1;
    let row = COLUMNS.map(|name| ("Idx", writer.to_string(), put(column(name, (version % 2).to_string(), version))));
    client.batch(row.into_iter().chain([("Ctr", "shared".into(), increment("writes", 1))])).unwrap();
    progress.written[writer].store(version, SeqCst);
}

/// The version of a row, which must be all of one write.
fn version_of(row: &[ColumnOrSuperColumn]) -> Option<i64> {
    let version = row.first()?.column.as_ref().unwrap().timestamp.unwrap();
    let expected = COLUMNS.map(|name| Some(column(name, (version % 2).to_string(), version)));
    assert_eq!(row.iter().map(|item| item.column.clone()).collect::<Vec<_>>(), expected);
    Some(version)
}

fn read(client: &mut Client, progress: &Progress) {
    let writer = fastrand::usize(..WRITERS);
    let [written, truncated] = [&progress.written, &progress.truncated].map(|marks| marks[writer].load(SeqCst));
    match version_of(&client.get_slice(writer.to_string().into(), parent("Idx"), all(), ONE).unwrap()) {
        Some(version) => assert!(version >= written && version > truncated, "{version} is stale"),
        None => assert!(written <= progress.at_risk[writer].load(SeqCst), "{written} is lost"),
    }
    for row in client.in_city("1").unwrap() {
        assert_eq!(version_of(&row.columns).unwrap() % 2, 1);
    }
    client
        .get_range_slices(parent("Idx"), all(), all_keys(), ONE)
        .unwrap()
        .iter()
        .for_each(|row| _ = version_of(&row.columns));
}

fn truncate(client: &mut Client, progress: &Progress) {
    let before = progress.written.each_ref().map(|written| written.load(SeqCst));
    progress.at_risk.iter().for_each(|mark| mark.store(i64::MAX, SeqCst));
    client.truncate("Idx".into()).unwrap();
    for (writer, before) in before.into_iter().enumerate() {
        progress.truncated[writer].store(before, SeqCst);
        progress.at_risk[writer].store(progress.written[writer].load(SeqCst) + 1, SeqCst);
    }
    thread::sleep(Duration::from_millis(50));
}

/// Adds and removes a second index of the busy family, and a whole other family.
fn change_schema(client: &mut Client) {
    for indexed in [&["city", "a"][..], &["city"]] {
        let index =
            |name: &&str| ColumnDef::new(name.as_bytes().into(), "UTF8Type".into(), IndexType::KEYS, None, None);
        client
            .system_update_column_family(CfDef {
                column_metadata: Some(indexed.iter().map(index).collect()),
                ..family("Idx")
            })
            .unwrap();
    }
    client.system_add_column_family(family("Passing")).unwrap();
    assert_eq!(client.value("Passing", "k", "c"), None);
    client.set("Passing", "k", column("c", "v", 1)).unwrap();
    client.system_drop_column_family("Passing".into()).unwrap();
}

#[test]
fn nothing_is_torn_stale_lost_or_stuck() {
    for mode in ["batch", "periodic"] {
        let directory = tempfile::tempdir().unwrap();
        let server = Server::on(directory.path(), &["--memtable-size", "8KiB", "--commitlog-sync", mode]);
        let (progress, end) =
            (&Progress::default(), Instant::now() + Duration::from_secs(get_iteration_count("CONCURRENT_SECONDS", 2)));
        let mut jobs: Vec<Job<'_>> = vec![
            Box::new(|client| read(client, progress)),
            Box::new(|client| read(client, progress)),
            Box::new(|client| truncate(client, progress)),
            Box::new(change_schema),
            Box::new(|_| assert!(server.nodetool(&["compact"]).0 && server.nodetool(&["clearsnapshot"]).0)),
        ];
        jobs.extend(
            (0..WRITERS).map(|writer| Box::new(move |client: &mut Client| write(client, progress, writer)) as _),
        );
        thread::scope(|scope| {
            for job in jobs {
                let mut client = server.client();
                scope.spawn(move || {
                    while Instant::now() < end {
                        job(&mut client);
                    }
                });
            }
        });
        let writes: i64 = progress.written.iter().map(|written| written.load(SeqCst)).sum();
        assert_eq!(server.client().value("Ctr", "shared", "writes"), Some(writes.to_string()));
        assert!(!server.log().contains("ERROR") && !server.log().contains("panicked"), "{}", server.log());
        println!("{mode}: {writes} writes");
    }
}

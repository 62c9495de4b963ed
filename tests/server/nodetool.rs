//! nodetool's reports. The layouts are those of Cassandra 1.2.19's.

use rustix::process::Signal;

use crate::client::*;
use crate::process::Server;

#[track_caller]
fn report(server: &Server, arguments: &[&str]) -> String {
    let (succeeded, text) = server.nodetool(arguments);
    assert!(succeeded, "{text}");
    text
}

/// What follows the label on the last line that has it.
#[track_caller]
fn field<'a>(report: &'a str, label: &str) -> &'a str {
    let line = report.lines().rev().find_map(|line| line.trim_start().strip_prefix(label));
    line.unwrap_or_else(|| panic!("no {label} in {report}")).trim_start_matches([' ', ':'])
}

fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

/// Each row has two columns with 100 bytes of values.
fn write_rows(client: &mut Client, rows: std::ops::Range<u32>) {
    let row = |row: u32| ["a", "b"].map(|name| ("Std", row.to_string(), put(column(name, [b'v'; 50], 1))));
    client.batch(rows.flat_map(row)).unwrap();
}

#[test]
fn cfstats_follows_writes_reads_flushes_and_compactions() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    let stats = |labels: &[&str]| {
        let text = report(&server, &["cfstats", "Ks.Std"]);
        labels.iter().map(|label| field(&text, label).to_owned()).collect::<Vec<_>>()
    };
    let storage = ["SSTable count", "Number of Keys (estimate)", "Memtable Columns Count", "Memtable Switch Count"];
    assert_eq!(stats(&["Read Latency", "Write Count", "Memtable Data Size"]), ["NaN ms.", "0", "0"]);

    write_rows(&mut client, 0..30);
    assert_eq!(stats(&storage), ["0", "30", "60", "0"]);
    assert!((3000..6000).contains(&stats(&["Memtable Data Size"])[0].parse::<u64>().unwrap()));
    report(&server, &["flush"]);
    write_rows(&mut client, 20..40);
    report(&server, &["flush", "Ks", "Std"]);
    assert_eq!(stats(&storage), ["2", "50", "0", "2"]);
    report(&server, &["compact"]);
    assert_eq!(stats(&storage), ["1", "40", "0", "2"]);
    let files = directory.path().read_dir().unwrap().map(|file| file.unwrap().path());
    let table = files.into_iter().find(|file| file.extension() == Some("table".as_ref())).unwrap();
    assert_eq!(stats(&["Space used (live)"]), [table.metadata().unwrap().len().to_string()]);

    client.multiget_slice(vec![b"1".into(), b"2".into(), b"none".into()], parent("Std"), all(), ONE).unwrap();
    client.set("Idx", "k", column("city", "Oslo", 1)).unwrap();
    client.set("Std", "k", Column::new(b"no value".into(), None, 1, None)).unwrap_err();
    client.truncate("Std".into()).unwrap();
    assert_eq!(stats(&["Read Count", "Write Count", "Number of Keys (estimate)"]), ["3", "50", "0"]);
    assert!(stats(&["Write Latency"])[0].strip_suffix(" ms.").unwrap().parse::<f64>().unwrap().is_finite());
    assert_has(&report(&server, &["cfstats"]), "\tWrite Count: 51\n");
}

#[test]
fn cfstats_shows_or_leaves_out_what_is_named() {
    let server = Server::ephemeral(&[]);
    server.client();
    let families = |arguments: &[&str]| {
        let text = report(&server, &[&["cfstats"], arguments].concat());
        let headings = text.lines().filter(|line| line.starts_with("\t\tColumn Family"));
        headings.map(|line| line.split_once(": ").unwrap().1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(families(&["Ks"]), "Ctr Idx.Idx_63697479_idx Idx Std Sup");
    assert_eq!(families(&["Ks.Sup", "Ks.Ctr"]), "Ctr Sup");
    assert_eq!(families(&["-i", "Ks.Idx"]), "Ctr Std Sup");
    assert_has(&server.nodetool(&["cfstats", "Ks.Gone"]).1, "no keyspace or column family Ks.Gone");
}

#[test]
fn cfhistograms_counts_tables_latencies_and_row_sizes() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    for rows in [0..5, 4..7] {
        write_rows(&mut client, rows);
        report(&server, &["flush"]);
    }
    client.remove(b"6".into(), ColumnPath::new("Std".into(), None, None), 2, ONE).unwrap();
    ["0", "1", "4"].iter().for_each(|key| _ = client.value("Std", key, "a"));

    let text = report(&server, &["cfhistograms", "Ks", "Std"]);
    let rows: Vec<_> = text.lines().skip(2).map(numbers).collect();
    let column =
        |index: usize| rows.iter().filter(|row| row[index] > 0).map(|row| (row[0], row[index])).collect::<Vec<_>>();
    let total = |index: usize| rows.iter().map(|row| row[index]).sum::<u64>();
    assert_eq!((column(1), total(2), total(3)), (vec![(1, 2), (2, 1)], 9, 3));
    assert_eq!((column(4), column(5), rows.len()), (vec![(103, 6)], vec![(2, 6)], 90));
    assert_has(
        &text,
        "\n25109160           0                 0                 0                 0                 0\n",
    );
}

#[test]
fn tpstats_and_info_count_calls() {
    let server = Server::ephemeral(&[]);
    let mut client = server.client();
    (0..3).for_each(|row| write_rows(&mut client, row..row + 1));
    (0..2).for_each(|_| _ = client.value("Std", "0", "missing"));
    report(&server, &["flush"]);
    let pools = report(&server, &["tpstats"]);
    assert_has(&pools, "\nMutationStage                     0         0              3         0                 0\n");
    let completed = ["ReadStage", "MigrationStage", "FlushWriter"].map(|pool| numbers(field(&pools, pool))[2]);
    assert_eq!(completed, [2, 1, 1]);
    assert!(numbers(field(&pools, "MiscStage"))[0] >= 1, "nodetool's own call is active");

    assert_eq!(field(&report(&server, &["info"]), "Exceptions"), "0");
    report(&server, &["drain"]);
    client.set("Std", "k", column("c", "v", 1)).unwrap_err();
    let info = report(&server, &["info"]);
    assert_eq!((field(&info, "Exceptions"), field(&info, "Thrift active")), ("1", "true"));
    let (used, all) = field(&info, "Heap Memory (MB)").split_once(" / ").unwrap();
    assert!((1.0..all.parse().unwrap()).contains(&used.parse::<f64>().unwrap()));
}

#[test]
fn the_ring_is_the_one_that_clients_are_told() {
    let server = Server::ephemeral(&["--datacenter", "dc\x1b", "--broadcast-address", "10.0.0.17"]);
    let mut client = server.client();
    let token = client.describe_ring("Ks".into()).unwrap().remove(0).start_token;
    let info = report(&server, &["info"]);
    let id = field(&info, "ID");
    assert_eq!((field(&info, "Token"), field(&info, "Data Center")), (&*token, "dc\\u{1b}"));

    let row = format!("\n10.0.0.17  rack1       Up     Normal  0 bytes         100.00%             {token:44}\n");
    assert_has(&report(&server, &["ring"]), &row);
    let row = format!("\nUN  10.0.0.17  0 bytes    100.0%            {id}  {token:39}  rack1\n");
    assert_has(&report(&server, &["status", "Ks"]), &row);
    assert_has(&report(&server, &["describering", "Ks"]), &format!("end_token:{token}, endpoints:[10.0.0.17]"));
    let version = client.describe_schema_versions().unwrap().pop_first().unwrap().0;
    assert_has(&report(&server, &["describecluster"]), &format!("\t\t{version}: [10.0.0.17]\n"));
    assert_eq!(report(&server, &["getendpoints", "Ks", "Std", "k"]), "10.0.0.17\n");
    assert_has(&server.nodetool(&["ring", "Gone"]).1, "does not exist");
}

#[test]
fn drain_flushes_and_refuses_writes_until_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let mut server = Server::on(directory.path(), &[]);
    let mut client = server.client();
    write_rows(&mut client, 0..1);
    assert_eq!(report(&server, &["drain"]), "");
    assert_eq!(field(&report(&server, &["cfstats", "Ks.Std"]), "SSTable count"), "1");
    assert_has(&report(&server, &["netstats"]), "Mode: DRAINED");
    assert_has(&internal_error(client.set("Std", "late", column("a", "v", 1))), "drained");
    assert_has(&internal_error(client.truncate("Std".into())), "drained");
    assert!(client.value("Std", "0", "a").is_some());
    report(&server, &["snapshot"]);
    assert!(server.signal(Signal::TERM).success());

    let server = Server::on(directory.path(), &[]);
    write_rows(&mut server.client(), 1..2);
    assert_eq!(server.client().get_range_slices(parent("Std"), all(), all_keys(), ONE).unwrap().len(), 2);
}

#[test]
fn old_scripts_run_or_are_told_why_not() {
    let server = Server::ephemeral(&[]);
    server.client();
    for (command, printed) in [
        ("statusthrift", "running\n"),
        ("version", "ReleaseVersion: 1.2.19-ilion."),
        ("compactionstats", "pending tasks: 0\n"),
        ("--pr repair Ks Std --st -5 --et 5", "Nothing to repair"),
        ("cleanup", "Nothing to clean up"),
        ("upgradesstables -a", "Nothing to upgrade"),
        ("disablehandoff", "Nothing to do"),
        ("clearsnapshot -t nightly", "Requested clearing snapshot for: all keyspaces \nNo snapshot matches.\n"),
        ("-t nightly snapshot Ks --cf Std", "Requested creating snapshot for: Ks and column family: Std\nSnapshot d"),
    ] {
        let text = report(&server, &command.split(' ').collect::<Vec<_>>());
        assert!(text.starts_with(printed), "{command}: {text}");
    }
    for (command, why) in [
        ("repair Gone", "does not exist"),
        ("decommission", "it is one node"),
        ("flsuh", "--help"),
        ("snapshot --cf Std", "needs its keyspace"),
        ("clearsnapshot Ks --cf Sup", "only snapshot takes"),
    ] {
        let (succeeded, text) = server.nodetool(&command.split(' ').collect::<Vec<_>>());
        assert!(!succeeded && text.contains(why), "{command}: {text}");
    }
    assert_has(&report(&server, &["listsnapshots"]), "nightly  0 B  Ks.Std\n");
}

//! SIGKILL under concurrent writers, checked against a record kept outside the server.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::client::*;
use crate::get_iteration_count;
use crate::process::{Server, ilion};

const WRITERS: usize = 4;
/// Each batch deletes the column that was written this many batches before.
const WINDOW: i64 = 20;

fn city(writer: usize, batch: i64) -> String {
    format!("{writer}-{}", batch % 3)
}

fn write_batch(client: &mut Client, writer: usize, number: i64) -> thrift::Result<()> {
    let key = || writer.to_string();
    let expired = SlicePredicate::new(vec![format!("{:012}", number - WINDOW).into_bytes()], None);
    client.batch([
        ("Std", key(), put(column(&format!("{number:012}"), [b'v'; 200], number))),
        ("Std", key(), Mutation::new(None, Deletion::new(number, None, expired))),
        ("Std", format!("all {writer}"), put(column(&format!("{number:012}"), "", number))),
        ("Ctr", key(), increment("batches", 1)),
        ("Idx", key(), put(column("city", city(writer, number), number))),
    ])
}

/// Returns how many batches are there, having checked that each is whole and counted once.
fn recovered(client: &mut Client, writer: usize) -> i64 {
    let key = writer.to_string();
    let count = client.value("Ctr", &key, "batches").map_or(0, |total| total.parse().unwrap());
    let window: Vec<_> = ((count - WINDOW).max(0) + 1..=count).map(|number| format!("{number:012}")).collect();
    assert_eq!(names(&client.get_slice(key.into(), parent("Std"), all(), ONE).unwrap()), window);
    assert_eq!(i64::from(client.get_count(format!("all {writer}").into(), parent("Std"), all(), ONE).unwrap()), count);
    for batch in count..count + 3 {
        assert_eq!(client.in_city(&city(writer, batch)).unwrap().len(), usize::from(batch == count && count > 0));
    }
    count
}

#[test]
fn no_acknowledged_write_is_lost() {
    let (directory, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(0));
    let mut acknowledged = [0; WRITERS];
    let kills = get_iteration_count("KILLS", 20);
    for kill in 0..=kills {
        if rng.u8(..4) == 0 {
            // One more, in the middle of recovery.
            let mut command = ilion();
            command.args(["serve", "--port", "0", "--data-dir"]).arg(directory.path());
            let mut starting = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            thread::sleep(Duration::from_micros(rng.u64(..10_000)));
            starting.kill().and_then(|()| starting.wait()).unwrap();
        }
        let mode = ["batch", "batch", "periodic"][rng.usize(..3)];
        let mut server = Server::on(directory.path(), &["--commitlog-sync", mode, "--memtable-size", "32KiB"]);
        let mut clients = [(); WRITERS].map(|()| server.client());
        for (writer, (client, acknowledged)) in clients.iter_mut().zip(&mut acknowledged).enumerate() {
            let found = recovered(client, writer);
            assert!((*acknowledged..=*acknowledged + 1).contains(&found), "kill {kill}: {found} of {acknowledged}");
            *acknowledged = found;
        }
        if kill == kills {
            break;
        }
        thread::scope(|scope| {
            for (writer, (mut client, acknowledged)) in clients.into_iter().zip(&mut acknowledged).enumerate() {
                scope.spawn(move || {
                    while write_batch(&mut client, writer, *acknowledged + 1).is_ok() {
                        *acknowledged += 1;
                    }
                });
            }
            thread::sleep(Duration::from_millis(rng.u64(2..60)));
            server.signal(Signal::KILL);
        });
        assert!(!server.log().contains("ERROR"), "{}", server.log());
    }
    assert!(acknowledged.iter().all(|&batches| batches > 0));
    println!("{kills} kills, {} acknowledged batches, none lost", acknowledged.iter().sum::<i64>());
}

//! `ilion stress`, at a small scale.

use crate::client::*;
use crate::process::{Server, run};

#[test]
fn the_native_workloads_run_and_notice_wrong_data() {
    let server = Server::ephemeral(&[]);
    let port = server.native_address.unwrap().port().to_string();
    let stress = |arguments: &[&str], should_succeed| {
        let (output, text) = run(&[&["stress"], arguments, &["--native-port", &port, "--scale", "0.0105"]].concat());
        assert_eq!(output.status.success(), should_succeed, "{text}");
        text
    };
    let time = |name, should_succeed| stress(&["run", name, "--warm-up", "0", "--duration", "0"], should_succeed);
    assert_has(&stress(&["load", "native"], true), "Rows: 5250 rows");
    assert_eq!(time("native", true).lines().filter(|line| line.starts_with("cql-")).count(), 6);

    let deletion = r#"DELETE FROM ilion_stress_native."Counted" WHERE key = '00000000'"#;
    server.connect().execute_cql3_query(deletion.into(), Compression::NONE, ONE).unwrap();
    assert_has(&time("cql-count", false), "the count is 1049, not 1050");
    stress(&["drop", "native"], true);
    assert_has(&time("cql-read", false), "the data is not as `ilion stress load` leaves it");
}

#[test]
fn with_several_replicas_calls_ask_for_a_quorum() {
    let load = |server: &Server| {
        run(&["stress", "load", "--port", &server.address.port().to_string(), "--scale", "0.001", "--replicas", "3"])
    };
    let (output, text) = load(&Server::ephemeral(&["--stand-in-for-cluster"]));
    assert!(output.status.success(), "{text}");
    assert_has(&load(&Server::ephemeral(&[])).1.to_lowercase(), "unavailable");
}

#[test]
fn server_pid_reports_the_memory_of_a_running_process() {
    let (server, result_file) = (Server::ephemeral(&[]), tempfile::NamedTempFile::new().unwrap());
    let target = ["--native-port", &server.native_address.unwrap().port().to_string(), "--scale", "0.001"];
    let run_workload = |server_pid: u32| {
        let flags = ["--server-pid", &server_pid.to_string(), "--json", result_file.path().to_str().unwrap()];
        run(&[&["stress", "run", "cql-read", "--warm-up", "0", "--duration", "0"][..], &target, &flags].concat())
    };
    assert!(run(&[&["stress", "load", "native"][..], &target].concat()).0.status.success());

    let (output, text) = run_workload(server.child.id());
    assert!(output.status.success(), "{text}");
    let report: serde_json::Value = serde_json::from_reader(result_file.reopen().unwrap()).unwrap();
    let usage = &report["results"][0]["server"];
    let resident_bytes = usage["peak_resident_bytes"].as_u64().unwrap();
    assert!((1 << 20..1 << 30).contains(&resident_bytes), "{usage}");
    if cfg!(target_os = "linux") {
        assert!((1 << 16..resident_bytes).contains(&usage["peak_anonymous_bytes"].as_u64().unwrap()), "{usage}");
    }
    assert_has(&run_workload(i32::MAX as u32).1, "process 2147483647 is not running");
}

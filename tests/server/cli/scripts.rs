use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::{USERS, feed, file, path, shell, succeed};
use crate::process::Server;

#[test]
fn a_script_runs_however_it_was_saved() {
    let server = Server::ephemeral(&[]);
    succeed(&server, USERS);
    let script = "\u{feff}-- Zoë's\r\nuse App; /* one;\r\n two */ truncate Users;\r\nset Users[k][c] =\r\n'é;'; get Users[k] -- end";
    let utf16 = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = [b"-- Zo\xeb\n", &script.as_bytes()[3..]].concat();
    for bytes in [script.into(), utf16, latin1_comment] {
        for command_output in [feed(&server, &["-f", path(&file(&bytes))], ""), feed(&server, &[], &bytes)] {
            assert_eq!(
                (command_output.status, command_output.cells()),
                (Some(0), vec!["=> (name=c, value=é;)".into()]),
                "{command_output:?}"
            );
        }
    }
    let command_output = feed(&server, &[], b"use App;\nset Users[k][c] = 'Zo\xeb'; get Users[k];");
    assert!(command_output.errors.starts_with("Line 2 => The statement is not valid text"), "{command_output:?}");
    assert_eq!(command_output.cells(), ["=> (name=c, value=é;)"]);
}

#[test]
fn a_failure_gives_its_line_and_only_plain_stdin_goes_on() {
    let server = Server::ephemeral(&[]);
    let script = "show api version;\n\n/* a\n comment */ drop\n keyspace Gone;\nshow cluster name; exit; nonsense;";
    let saved = file(script);
    for (flags, shown) in [
        (&[][..], "19.36.2\nTest Cluster\n"),
        (&["-f", path(&saved)], "19.36.2\n"),
        (&["-B"], ""),
        (&["-B", "-v", "--debug", "--jmxport", "1"], "19.36.2\n"),
    ] {
        let command_output = feed(&server, flags, script);
        assert_eq!(
            (command_output.status, &*command_output.errors),
            (Some(4), "Line 4 => Keyspace 'Gone' not found.\n"),
            "{flags:?}"
        );
        assert_eq!(command_output.out.split_once('\n').unwrap().1, shown, "{flags:?}");
    }
}

#[test]
fn a_statement_on_a_pipe_is_answered_before_the_next_is_sent() {
    let server = Server::ephemeral(&[]);
    let mut child = shell(&server).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "show cluster name;").unwrap();
    let answer = BufReader::new(child.stdout.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
    assert_eq!(answer, "Test Cluster");
    assert!(child.wait().unwrap().success());
}

#[test]
fn help_lists_the_statements_and_explains_each() {
    let out = succeed(&Server::ephemeral(&[]), "?\nhelp drop;").out;
    assert!(out.contains("\n  truncate FAMILY;\n") && out.contains("\nRemoves an index.") && !out.contains("Deletes"));
}

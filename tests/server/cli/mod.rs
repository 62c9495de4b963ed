//! `ilion cli` and `ilion serve --schema`.

mod connections;
mod schema;
mod schema_files;
mod scripts;
mod statements;

use std::io::{Seek, Write};
use std::process::Command;

use tempfile::NamedTempFile;

use crate::process::{Server, ilion};

/// `Users` is all text.
const USERS: &str = "create keyspace App; use App; create column family Users \
    with comparator = UTF8Type and key_validation_class = UTF8Type and default_validation_class = UTF8Type;\n";

#[derive(Debug)]
struct CommandOutput {
    status: Option<i32>,
    out: String,
    errors: String,
}

impl CommandOutput {
    /// The lines that show data, without timestamps.
    fn cells(&self) -> Vec<String> {
        let lines =
            self.out.lines().filter(|line| ["=> ", "     (", "RowKey"].iter().any(|start| line.starts_with(start)));
        let unstamped = |line: &str| match line.split_once(", timestamp=") {
            Some((before, after)) => before.to_owned() + after.trim_start_matches(char::is_numeric),
            None => line.to_owned(),
        };
        lines.map(unstamped).collect()
    }
}

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file.rewind().unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

fn shell(server: &Server) -> Command {
    let mut command = ilion();
    command.args(["cli", "-p", &server.address.port().to_string()]);
    command
}

fn feed(server: &Server, flags: &[&str], stdin: impl AsRef<[u8]>) -> CommandOutput {
    let output = shell(server).args(flags).stdin(file(stdin).into_file()).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    CommandOutput { status: output.status.code(), out, errors }
}

#[track_caller]
fn succeed(server: &Server, script: &str) -> CommandOutput {
    let command_output = feed(server, &[], script);
    assert_eq!(command_output.status, Some(0), "{command_output:#?}");
    command_output
}

//! `ilion cli`: the shell of `cassandra-cli`, for any server of the Thrift API.

mod attributes;
mod calls;
mod describe;
mod family;
mod help;
mod keyspace;
mod options;
mod output;
mod parse;
mod reads;
mod schema;
mod script;
mod shell;
mod show_schema;
mod statement;
mod syntax;
#[cfg(feature = "tools")]
mod terminal;
mod writes;

use std::fs::File;
use std::io;
#[cfg(feature = "tools")]
use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result};

pub use self::options::CliOptions;
use self::output::Output;
use self::script::Script;
use self::shell::Shell;
use self::statement::{CliStatement, Definition};
use crate::client::Client;
use crate::cql::ForeignStatement;
use crate::logging::Printable;

/// The stock shell's exit status after a statement fails.
const STATEMENT_FAILED: i32 = 4;

pub fn run(options: CliOptions) -> Result<()> {
    options.check_tls()?;
    let CliOptions { endpoint, keyspace, file, batch, verbose, .. } = options;
    let script = file.as_deref().map(|path| open(path).with_context(|| path.display().to_string())).transpose()?;
    let mut shell = Shell::remote(endpoint, keyspace);
    // As in the stock shell, this is not the end: a script may say `connect`, or create the keyspace.
    let connected = shell.connect().inspect_err(|error| eprintln!("{}", Printable(format_args!("{error:#}"))));

    let mut has_failed = false;
    let stops_at_failure = batch || script.is_some();
    let report = |line, error: anyhow::Error| {
        eprintln!("Line {line} => {}", Printable(format_args!("{error:#}")));
        has_failed = true;
        Ok(if stops_at_failure { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    };
    match script {
        Some(script) => run_script(&mut shell, script, report)?,
        #[cfg(feature = "tools")]
        None if io::stdin().is_terminal() && !batch => return terminal::run(&mut shell),
        None => {
            if batch && !verbose {
                shell.out = Output::silent();
            }
            run_script(&mut shell, Script::new(io::stdin()), report)?;
        }
    }
    if has_failed {
        std::process::exit(STATEMENT_FAILED);
    }
    connected.or_else(|_| shell.server.get().map(drop))
}

/// Runs schema scripts inside a server. It prints nothing, and a script starts in the keyspace that the last one used.
pub struct SchemaLoader(Shell);

impl SchemaLoader {
    pub fn new(client: Client) -> Self {
        Self(Shell::inside_server(client))
    }

    /// Returns `None` if all statements are the shell's.
    pub fn find_foreign_statement(path: &Path) -> Result<Option<ForeignStatement>> {
        let mut script = open(path)?;
        while let Some(source) = script.next_statement().context("reading the script")? {
            let is_valid = match parse::parse(&source.text) {
                Ok(CliStatement::CreateKeyspace(Definition { attributes, .. })) => {
                    attributes.iter().all(|(name, _)| schema::KEYSPACE_ATTRIBUTES.contains(&name.as_str()))
                }
                result => result.is_ok(),
            };
            if !is_valid {
                return Ok(Some(ForeignStatement {
                    line: source.line,
                    is_recognized: parse::is_recognized(&source.text),
                }));
            }
        }
        Ok(None)
    }

    /// Stops at the first statement that fails.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        run_script(&mut self.0, open(path)?, |line, error| Err(error.context(format!("line {line}"))))
    }
}

fn open(path: &Path) -> io::Result<Script> {
    File::open(path).map(Script::new)
}

/// `on_failure` gets the line of each statement that fails, and says whether to go on.
fn run_script(
    shell: &mut Shell,
    mut script: Script,
    mut on_failure: impl FnMut(usize, anyhow::Error) -> Result<ControlFlow<()>>,
) -> Result<()> {
    while let Some(source) = script.next_statement().context("reading the script")? {
        let outcome = parse::parse(&source.text).and_then(|statement| shell.execute(statement));
        if outcome.or_else(|error| on_failure(source.line, error))?.is_break() {
            break;
        }
    }
    Ok(())
}

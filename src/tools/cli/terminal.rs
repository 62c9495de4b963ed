//! The shell at a terminal: prompts, history and completion.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{CompletionType, Config, Editor};

use super::attributes::get_attributes;
use super::family::FUNCTIONS;
use super::keyspace::all_keyspaces;
use super::output::say;
use super::parse::{RULES, parse};
use super::schema::KEYSPACE_ATTRIBUTES;
use super::script::Splitter;
use super::shell::Shell;
use super::statement::CliStatement;
use super::syntax::is_word_letter;
use crate::logging::Printable;

const HISTORY_FILE: &str = ".ilion_cli_history";
const HISTORY_LENGTH: usize = 1000;

pub fn run(shell: &mut Shell) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_LENGTH)?.build();
    let mut history = SavedHistory::new(&config);
    let mut editor = Editor::<Completion, FileHistory>::with_config(config)?;
    if let Some(path) = &history.path {
        let _none_yet = editor.load_history(path);
    }
    say!(shell.out, "ilion {}. Type 'help;' or '?' for help, and 'quit;' to leave.", env!("CARGO_PKG_VERSION"));
    shell.out.flush()?;
    editor.set_helper(Some(Completion::new(shell)));
    let mut splitter = Splitter::default();
    loop {
        let prompt =
            if splitter.is_inside_statement() { "...\t".into() } else { Printable(shell.prompt()).to_string() };
        match editor.readline(&prompt) {
            Ok(line) => splitter.push(&(line + "\n")),
            Err(ReadlineError::Interrupted) => splitter = Splitter::default(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        while let Some(source) = splitter.pop() {
            let entry = format!("{};", source.text);
            editor.add_history_entry(&entry)?;
            let statement = parse(&source.text);
            // A mistyped statement may have a password in it too.
            if statement.as_ref().is_ok_and(|statement| !statement.has_password()) {
                history.save(&entry);
            }
            let changes_names = statement.as_ref().is_ok_and(changes_names);
            match statement.and_then(|statement| shell.execute(statement)) {
                Ok(ControlFlow::Break(())) => return Ok(()),
                Ok(ControlFlow::Continue(())) if changes_names => editor.set_helper(Some(Completion::new(shell))),
                Ok(ControlFlow::Continue(())) => {}
                Err(error) => eprintln!("{}", Printable(format_args!("{error:#}"))),
            }
        }
    }
}

fn changes_names(statement: &CliStatement) -> bool {
    use CliStatement::*;
    matches!(
        statement,
        Connect { .. } | Use { .. } | CreateKeyspace(_) | DropKeyspace(_) | CreateFamily(_) | DropFamily(_)
    )
}

/// The part of the history that goes to the file.
struct SavedHistory {
    path: Option<PathBuf>,
    entries: FileHistory,
}

impl SavedHistory {
    fn new(config: &Config) -> Self {
        Self {
            path: std::env::home_dir().map(|home| home.join(HISTORY_FILE)),
            entries: FileHistory::with_config(config),
        }
    }

    fn save(&mut self, entry: &str) {
        let Some(path) = &self.path else { return };
        if let Err(error) = self.entries.add(entry).and_then(|_| self.entries.append(path)) {
            log::warn!("the history is not kept in {}: {error}", path.display());
            self.path = None;
        }
    }
}

/// Completes the first words of a statement, and after them names, attributes and functions.
struct Completion {
    words: BTreeSet<String>,
}

impl Completion {
    fn new(shell: &mut Shell) -> Self {
        let attributes = get_attributes().map(|(name, _)| name);
        let functions = FUNCTIONS.iter().map(|(name, _)| *name);
        let mut words: BTreeSet<_> = functions.chain(attributes).chain(KEYSPACE_ATTRIBUTES).map(String::from).collect();
        for keyspace in shell.server.get().and_then(all_keyspaces).unwrap_or_default() {
            if shell.keyspaces.current().is_ok_and(|current| current == keyspace.name) {
                words.extend(keyspace.cf_defs.into_iter().map(|family| family.name));
            }
            words.insert(keyspace.name);
        }
        words.retain(|word| word.chars().all(is_word_letter));
        Self { words }
    }

    /// Where the completed text starts, and what it may be.
    fn candidates(&self, typed: &str) -> (usize, Vec<String>) {
        let starting = |start: &str, all: &mut dyn Iterator<Item = &str>| {
            let fits = |word: &&str| word.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
            (typed.len() - start.len(), all.filter(fits).map(String::from).collect::<Vec<_>>())
        };
        let statement = typed.rsplit(';').next().unwrap_or_default().trim_start();
        let statement = statement.strip_prefix("help ").unwrap_or(statement);
        let word = typed.rsplit(|letter| !is_word_letter(letter)).next().unwrap_or_default();
        match starting(statement, &mut RULES.iter().map(|(phrase, _)| *phrase)) {
            (_, phrases) if phrases.is_empty() => starting(word, &mut self.words.iter().map(String::as_str)),
            found => found,
        }
    }
}

impl Completer for Completion {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(self.candidates(&line[..cursor]))
    }
}

impl rustyline::Helper for Completion {}
impl rustyline::highlight::Highlighter for Completion {}
impl rustyline::validate::Validator for Completion {}
impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_complete_first_and_names_after_them() {
        let completion = Completion { words: ["Users".into(), "utf8".into(), "long".into()].into() };
        for (typed, start, expected) in [
            ("CREATE c", 0, &["create column family"][..]),
            ("exit; help tru", 11, &["truncate"]),
            ("get u", 4, &["Users", "utf8"]),
            ("set é[lo", 7, &["long"]),
        ] {
            assert_eq!(completion.candidates(typed), (start, expected.iter().map(|word| word.to_string()).collect()));
        }
    }
}

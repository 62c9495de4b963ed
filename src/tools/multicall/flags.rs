//! The stock tools take long flags after one dash, as in `-host`. Clap would read those as letters.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command};

pub struct Flags(Vec<Item>);

/// An argument, with the next one if that is its value.
struct Item {
    /// The flag's own long name, whichever spelling was used.
    long: Option<String>,
    word: OsString,
    value: Option<OsString>,
}

impl Flags {
    pub fn read(command: &Command, arguments: Vec<OsString>) -> Self {
        let mut commands = vec![command];
        let mut items = Vec::new();
        let mut arguments = arguments.into_iter();
        let plain = |word| Item { long: None, word, value: None };
        while let Some(word) = arguments.next() {
            let text = word.to_str().unwrap_or_default();
            if text == "--" {
                items.extend([word].into_iter().chain(arguments.by_ref()).map(plain));
                break;
            }
            let (name, attached) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
            let Some((flag, long_name)) = find(command, &commands, name) else {
                commands.extend(command.find_subcommand(&word).filter(|_| commands.len() == 1));
                items.push(plain(word));
                continue;
            };
            let takes_value = flag.get_action().takes_values();
            let value = attached.map(Into::into).or_else(|| arguments.by_ref().take(takes_value.into()).next());
            items.push(Item { long: flag.get_long().map(Into::into), word: long_name.into(), value });
        }
        Self(items)
    }

    pub fn value(&self, long: &str) -> Option<&OsStr> {
        self.0.iter().find(|item| item.long.as_deref() == Some(long))?.value.as_deref()
    }

    pub fn set(&mut self, long: &str, value: String) {
        self.0.retain(|item| item.long.as_deref() != Some(long));
        self.0.insert(0, Item { long: Some(long.into()), word: format!("--{long}").into(), value: Some(value.into()) });
    }

    /// A value is joined to its flag, so that it may start with a dash.
    pub fn into_arguments(self) -> impl Iterator<Item = OsString> {
        self.0.into_iter().map(|item| [item.word].into_iter().chain(item.value).collect::<Vec<_>>().join("=".as_ref()))
    }
}

/// The flag that a word names, and how clap spells it. Those of the subcommand so far come first.
fn find<'a>(top: &'a Command, chosen: &[&'a Command], word: &str) -> Option<(&'a Arg, String)> {
    let name = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let mut flags = chosen.iter().copied().rev().chain(top.get_subcommands()).flat_map(Command::get_arguments);
    if let Ok(letter) = word[1..].parse::<char>() {
        let has_letter = |flag: &&Arg| {
            flag.get_short() == Some(letter) || flag.get_all_short_aliases().is_some_and(|all| all.contains(&letter))
        };
        return Some((flags.find(has_letter)?, word.into()));
    }
    let has_name =
        |flag: &&Arg| flag.get_long() == Some(name) || flag.get_all_aliases().is_some_and(|all| all.contains(&name));
    Some((flags.find(has_name)?, format!("--{name}")))
}

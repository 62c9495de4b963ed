//! `help`. In `help.txt`, each statement has a section under `# ` and its first words.

use std::sync::LazyLock;

use anyhow::{Result, ensure};

use super::output::{Output, say};
use crate::model::table_options::TABLE_OPTIONS;

const TEMPLATE: &str = include_str!("help.txt");
const LINE_WIDTH: usize = 78;

/// Inserts the table options into the template: a row for each with a help text, and a list of those that neither have
/// one nor occur in the template.
fn render_template() -> String {
    let (mut rows, mut list_lines) = (Vec::new(), Vec::<String>::new());
    for option in TABLE_OPTIONS {
        let Some((_, name)) = option.cli_attribute else { continue };
        match (option.help_text, list_lines.last_mut()) {
            (Some(text), _) => rows.push(format!("  {name:<27} {text}")),
            _ if TEMPLATE.split([' ', ',', '\n']).any(|word| word == name) => {}
            (None, Some(line)) if line.len() + name.len() + 2 < LINE_WIDTH => *line += &format!(", {name}"),
            (None, _) => list_lines.push(format!("  {name}")),
        }
    }
    TEMPLATE.replace("{described_options}", &rows.join("\n")).replace("{other_options}", &list_lines.join(",\n"))
}

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    static TEXT: LazyLock<String> = LazyLock::new(render_template);
    TEXT.split("# ").filter_map(|section| section.split_once('\n'))
}

/// Prints the sections whose titles start with the words of `topic`, or else the first line of each.
pub fn print(out: &mut Output, topic: &str) -> Result<()> {
    let topic = topic.split_whitespace().map(|word| word.to_ascii_lowercase() + " ").collect::<String>();
    if topic.is_empty() {
        say!(out, "A statement ends with a semicolon. `help set;` and the like tell more.");
        say!(out);
        for syntax in sections().filter_map(|(_, text)| text.lines().next()) {
            say!(out, "  {syntax}");
        }
        return Ok(());
    }
    let found: Vec<_> = sections().filter(|(title, _)| format!("{title} ").starts_with(&topic)).collect();
    ensure!(!found.is_empty(), "There is no statement `{:.50}`. `help;` lists them.", topic.trim_end());
    for line in found.into_iter().flat_map(|(_, text)| text.lines().chain([""])) {
        say!(out, "{line}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::attributes::get_attributes;
    use super::super::parse::RULES;
    use super::*;

    #[test]
    fn every_statement_and_attribute_has_help() {
        let help_on = |requested| sections().find(|(title, _)| *title == requested).map(|(_, text)| text);
        for (phrase, _) in RULES {
            assert!(help_on(*phrase).is_some(), "{phrase}");
        }
        for (attribute, _) in get_attributes() {
            assert!(help_on("create column family").unwrap().contains(attribute), "{attribute}");
        }
    }
}

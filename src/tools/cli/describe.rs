//! `describe` and `show keyspaces`, in the layout of 1.2.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeBounds;

use anyhow::{Context, Result};

use super::attributes::{AttributeMap, INDEX_TYPES};
use super::family::{CliColumnFamily, is_super};
use super::keyspace::{all_keyspaces, find_keyspace};
use super::output::{Output, say};
use super::shell::Shell;
use crate::client::calls;
use crate::model::table_options::{COLUMN_METADATA_POSITION, OptionValue, TABLE_OPTIONS, TableOption};
use crate::model::types::Type;
use crate::protocol::thrift::generated::{CfDef, ColumnDef, KsDef};
use crate::protocol::thrift::table_options::get_option;

impl Shell {
    pub fn show_keyspaces(&mut self) -> Result<()> {
        all_keyspaces(self.server.get()?)?.into_iter().try_for_each(|def| print_keyspace(&mut self.out, def))
    }

    pub fn describe(&mut self, name: Option<&str>) -> Result<()> {
        let server = self.server.get()?;
        let name = name.map_or_else(|| self.keyspaces.current(), Ok)?;
        if let Some(def) = find_keyspace(server, name)? {
            return print_keyspace(&mut self.out, def);
        }
        let family = self.keyspaces.current().is_ok().then(|| self.keyspaces.find_definition(server, name));
        let family = family.transpose()?.flatten();
        print_family(
            &mut self.out,
            &family.with_context(|| format!("No keyspace or column family is named {name:.100}."))?,
        )
    }

    pub fn describe_cluster(&mut self) -> Result<()> {
        let server = self.server.get()?;
        say!(self.out, "Cluster Information:");
        say!(self.out, "   Name: {}", server.send(calls::describe_cluster_name())?);
        say!(self.out, "   Snitch: {}", server.send(calls::describe_snitch())?);
        say!(self.out, "   Partitioner: {}", server.send(calls::describe_partitioner())?);
        say!(self.out, "   Schema versions: ");
        for (version, hosts) in server.send(calls::describe_schema_versions())?.0 {
            self.out.line("\t", format_args!("{version}: [{}]", hosts.join(", ")))?;
            say!(self.out);
        }
        Ok(())
    }
}

/// Formats a double as Java does.
pub fn format_option(value: &OptionValue) -> String {
    match value {
        OptionValue::Double(number) => Type::Double.text(&number.to_be_bytes()),
        other => other.to_string(),
    }
}

fn joined(options: &AttributeMap, between: &str) -> String {
    options.iter().map(|(key, value)| format!("{key}{between}{value}")).collect::<Vec<_>>().join(", ")
}

/// A server of another version may leave any of these out.
fn print_if_set(out: &mut Output, label: &str, value: Option<impl Display>) -> Result<()> {
    if let Some(value) = value {
        say!(out, "      {label}: {value}");
    }
    Ok(())
}

fn print_keyspace(out: &mut Output, mut def: KsDef) -> Result<()> {
    say!(out, "Keyspace: {}:", def.name);
    say!(out, "  Replication Strategy: {}", def.strategy_class);
    say!(out, "  Durable Writes: {}", def.durable_writes.unwrap_or(true));
    say!(out, "    Options: [{}]", joined(&def.strategy_options.unwrap_or_default(), ":"));
    say!(out, "  Column Families:");
    def.cf_defs.sort_by(|a, b| a.name.cmp(&b.name));
    def.cf_defs.iter().try_for_each(|family| print_family(out, family))
}

fn print_family(out: &mut Output, def: &CfDef) -> Result<()> {
    say!(out, "    ColumnFamily: {}{}", def.name, if is_super(def) { " (Super)" } else { "" });
    if let Some(comment) = def.comment.as_ref().filter(|comment| !comment.is_empty()) {
        say!(out, "    \"{comment}\"");
    }
    let comparators: Vec<_> = [&def.comparator_type, &def.subcomparator_type].into_iter().flatten().cloned().collect();
    print_if_set(out, "Key Validation Class", def.key_validation_class.as_ref())?;
    print_if_set(out, "Default column value validator", def.default_validation_class.as_ref())?;
    say!(out, "      Cells sorted by: {}", comparators.join("/"));
    print_options(out, def, ..COLUMN_METADATA_POSITION)?;
    if let Some(columns) = def.column_metadata.as_ref().filter(|columns| !columns.is_empty()) {
        say!(out, "      Column Metadata:");
        let family = CliColumnFamily::new(def);
        columns.iter().try_for_each(|column| print_column(out, column, family.column_comparator()))?;
    }
    print_options(out, def, COLUMN_METADATA_POSITION..)
}

fn print_options(out: &mut Output, def: &CfDef, positions: impl RangeBounds<u8>) -> Result<()> {
    let labelled = TABLE_OPTIONS.iter().filter_map(|option| Some((option.describe_label?, option)));
    let sorted: BTreeMap<_, _> = labelled.filter(|((position, _), _)| positions.contains(position)).collect();
    sorted.into_iter().try_for_each(|((_, label), option)| print_option(out, def, option, label))
}

fn print_option(out: &mut Output, def: &CfDef, option: &TableOption, label: &str) -> Result<()> {
    let text = match (option.name, get_option(def, option)) {
        ("min_compaction_threshold", Some(min)) => def.max_compaction_threshold.map(|max| format!("{min}/{max}")),
        ("bloom_filter_fp_chance", None) => Some("default".into()),
        (_, Some(OptionValue::Map(entries))) => {
            if !entries.is_empty() {
                say!(out, "      {label}:");
            }
            for (key, value) in entries {
                say!(out, "        {key}: {value}");
            }
            return Ok(());
        }
        (_, value) => value.as_ref().map(format_option),
    };
    print_if_set(out, label, text)
}

fn print_column(out: &mut Output, def: &ColumnDef, comparator: &Type) -> Result<()> {
    match (comparator, str::from_utf8(&def.name)) {
        (Type::Bytes, Ok(text)) => say!(out, "        Column Name: {text} ({})", comparator.text(&def.name)),
        _ => say!(out, "        Column Name: {}", comparator.text(&def.name)),
    }
    let index_type = INDEX_TYPES.into_iter().find(|(_, known)| Some(*known) == def.index_type);
    let options = def.index_options.as_ref().map(|options| format!("{{{}}}", joined(options, "=")));
    say!(out, "          Validation Class: {}", def.validation_class);
    print_if_set(out, "    Index Name", def.index_name.as_ref())?;
    print_if_set(out, "    Index Type", index_type.map(|(name, _)| name))?;
    print_if_set(out, "    Index Options", options)
}

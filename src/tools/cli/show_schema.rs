//! `show schema`, whose output is a script that makes the same schema again.

use anyhow::Result;

use super::attributes::{Attribute, AttributeMap, get_attributes};
use super::describe;
use super::family::{CliColumnFamily, bytes};
use super::keyspace::{all_keyspaces, new_definition, require_keyspace};
use super::output::{Output, say};
use super::shell::Shell;
use super::statement::Term;
use super::syntax::{quote, quote_if_needed};
use crate::db::SYSTEM_KEYSPACES;
use crate::model::schema::Strategy;
use crate::model::simple_class_name;
use crate::model::table_options::OptionValue;
use crate::model::types::Type;
use crate::protocol::thrift::generated::{CfDef, ColumnDef, KsDef};
use crate::protocol::thrift::table_options::get_option;

const TYPE_PACKAGE: &str = "org.apache.cassandra.db.marshal.";

impl Shell {
    pub fn show_schema(&mut self, name: Option<&str>) -> Result<()> {
        let server = self.server.get()?;
        let keyspaces = match name.or(self.keyspaces.current().ok()) {
            Some(name) => vec![require_keyspace(server, name)?],
            // Every server has its own keyspaces already, so they would not load.
            None => all_keyspaces(server)?.into_iter().filter(|def| !SYSTEM_KEYSPACES.contains(&&*def.name)).collect(),
        };
        keyspaces.into_iter().try_for_each(|def| print_keyspace(&mut self.out, def))
    }
}

fn print_keyspace(out: &mut Output, mut def: KsDef) -> Result<()> {
    let strategy = quote(simple_class_name(&def.strategy_class, Strategy::PACKAGE));
    let options = def.strategy_options.filter(|options| !options.is_empty());
    let attributes = [
        ("placement_strategy", Some(strategy)),
        ("strategy_options", options.map(|options| map(&options, quote_if_needed, ", "))),
        ("durable_writes", Some(def.durable_writes.unwrap_or(true).to_string())),
    ];
    print_statement(out, "keyspace", &def.name, attributes)?;
    say!(out, "use {};", name(&def.name));
    say!(out);
    def.cf_defs.sort_by(|a, b| a.name.cmp(&b.name));
    def.cf_defs.into_iter().try_for_each(|family| print_family(out, family))?;
    say!(out);
    say!(out);
    Ok(())
}

fn print_family(out: &mut Output, mut def: CfDef) -> Result<()> {
    let family = CliColumnFamily::new(&def);
    // The server fills it in for old clients, but the shell of 1.2 would refuse it.
    let usual_provider = new_definition(&def.keyspace, &def.name).row_cache_provider;
    def.row_cache_provider.take_if(|provider| Some(&*provider) == usual_provider.as_ref());
    // To leave the options out would turn compression on.
    if let Some(options) = def.compression_options.as_mut().filter(|options| options.is_empty()) {
        options.insert("sstable_compression".into(), String::new());
    }
    let attributes = get_attributes().map(|(name, attribute)| (name, format_attribute(&mut def, attribute, &family)));
    print_statement(out, "column family", &family.name, attributes)
}

fn print_statement(
    out: &mut Output,
    kind: &str,
    object_name: &str,
    attributes: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Result<()> {
    let given = attributes.into_iter().filter_map(|(attribute, value)| Some(format!("{attribute} = {}", value?)));
    let statement =
        format!("create {kind} {}\n  with {};", name(object_name), given.collect::<Vec<_>>().join("\n  and "));
    for line in statement.lines() {
        say!(out, "{line}");
    }
    say!(out);
    Ok(())
}

fn name(name: &str) -> String {
    if name.starts_with(char::is_alphabetic) { quote_if_needed(name) } else { quote(name) }
}

fn format_attribute(def: &mut CfDef, attribute: Attribute, family: &CliColumnFamily) -> Option<String> {
    match attribute {
        Attribute::Text(get_field) => get_field(def).as_deref().filter(|text| !text.is_empty()).map(quote),
        Attribute::Type(get_field) => {
            get_field(def).as_deref().map(|class| quote(simple_class_name(class, TYPE_PACKAGE)))
        }
        Attribute::KeyAlias => def.key_alias.as_deref().map(|text| quote(&String::from_utf8_lossy(text))),
        Attribute::TableOption(option) => match get_option(def, option)? {
            OptionValue::Text(text) => (!text.is_empty()).then(|| quote(&text)),
            OptionValue::Map(entries) => (!entries.is_empty()).then(|| map(&entries, quote, ", ")),
            value => Some(describe::format_option(&value)),
        },
        Attribute::ColumnMetadata => {
            let columns = def.column_metadata.iter().flatten();
            let columns: Vec<_> = columns.map(|def| column(def, family.column_comparator())).collect();
            (!columns.is_empty()).then(|| format!("[{}]", columns.join(",")))
        }
    }
}

fn map(options: &AttributeMap, format_item: fn(&str) -> String, separator: &str) -> String {
    let entries: Vec<_> =
        options.iter().map(|(key, value)| format!("{} : {}", format_item(key), format_item(value))).collect();
    format!("{{{}}}", entries.join(separator))
}

fn column(def: &ColumnDef, comparator: &Type) -> String {
    let options = def.index_options.as_ref().filter(|options| !options.is_empty());
    let entries = [
        ("column_name", Some(column_name(&def.name, comparator))),
        ("validation_class", Some(quote_if_needed(simple_class_name(&def.validation_class, TYPE_PACKAGE)))),
        ("index_name", def.index_name.as_deref().map(quote)),
        ("index_type", def.index_type.map(|index| index.0.to_string())),
        ("index_options", options.map(|options| map(options, quote, ",\n      ").replacen('{', "{\n      ", 1))),
    ];
    let given: Vec<_> = entries.into_iter().filter_map(|(key, value)| Some(format!("{key} : {}", value?))).collect();
    format!("\n    {{{}}}", given.join(",\n    "))
}

/// In hex where text would lose something, as it does the milliseconds of a date.
fn column_name(name: &[u8], comparator: &Type) -> String {
    let text = comparator.text(name);
    let reads_back = bytes(&Term::Literal(text.clone()), comparator).is_ok_and(|read| read == name);
    if reads_back { quote(&text) } else { format!("bytes('{}')", hex::encode(name)) }
}

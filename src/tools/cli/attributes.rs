//! The attributes of a column family in every version of the shell, and the fields that they stand for.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::family::{CliColumnFamily, bytes};
use super::statement::{Setting, Term};
use crate::model::table_options::{COLUMN_METADATA_POSITION, OptionType, OptionValue, TABLE_OPTIONS, TableOption};
use crate::protocol::thrift::generated::{CfDef, ColumnDef, IndexType};
use crate::protocol::thrift::table_options::set_options;

pub type AttributeMap = BTreeMap<String, String>;

pub const INDEX_TYPES: [(&str, IndexType); 3] =
    [("KEYS", IndexType::KEYS), ("CUSTOM", IndexType::CUSTOM), ("COMPOSITES", IndexType::COMPOSITES)];

pub enum Attribute {
    Text(fn(&mut CfDef) -> &mut Option<String>),
    Type(fn(&mut CfDef) -> &mut Option<String>),
    KeyAlias,
    ColumnMetadata,
    TableOption(&'static TableOption),
}

/// Returns the attributes and their names, in the order of `show schema`.
pub fn get_attributes() -> impl Iterator<Item = (&'static str, Attribute)> {
    let mut attributes = vec![
        ((0, "column_type"), Attribute::Text(|def| &mut def.column_type)),
        ((0, "comparator"), Attribute::Type(|def| &mut def.comparator_type)),
        ((0, "subcomparator"), Attribute::Type(|def| &mut def.subcomparator_type)),
        ((0, "default_validation_class"), Attribute::Type(|def| &mut def.default_validation_class)),
        ((0, "key_validation_class"), Attribute::Type(|def| &mut def.key_validation_class)),
        ((0, "key_alias"), Attribute::KeyAlias),
        ((COLUMN_METADATA_POSITION, "column_metadata"), Attribute::ColumnMetadata),
    ];
    attributes.extend(
        TABLE_OPTIONS.iter().filter_map(|option| Some((option.cli_attribute?, Attribute::TableOption(option)))),
    );
    attributes.sort_by_key(|((position, _), _)| *position);
    attributes.into_iter().map(|((_, name), attribute)| (name, attribute))
}

pub fn apply(def: &mut CfDef, mut attributes: Vec<(String, Setting)>) -> Result<()> {
    // The names of columns are read by the comparator, which may be given after them.
    attributes.sort_by_key(|(name, _)| name == "column_metadata");
    for (name, setting) in attributes {
        let Some((_, attribute)) = get_attributes().find(|(known, _)| *known == name) else {
            bail!("A column family has no attribute '{name:.50}'. `help create column family;` lists them.")
        };
        set_attribute(def, attribute, setting).context(name)?;
    }
    Ok(())
}

fn set_attribute(def: &mut CfDef, attribute: Attribute, setting: Setting) -> Result<()> {
    match attribute {
        Attribute::Text(get_field) | Attribute::Type(get_field) => *get_field(def) = Some(setting.text()?),
        Attribute::KeyAlias => def.key_alias = Some(setting.text()?.into()),
        Attribute::TableOption(option) => set_options(def, [(option, parse_option(option, setting)?)]),
        Attribute::ColumnMetadata => {
            let Setting::List(columns) = setting else {
                bail!("expected [{{column_name: …, validation_class: …}}, …]")
            };
            let family = CliColumnFamily::new(def);
            def.column_metadata = Some(columns.into_iter().map(|entry| column(entry, &family)).collect::<Result<_>>()?);
        }
    }
    Ok(())
}

fn parse_option(option: &TableOption, setting: Setting) -> Result<OptionValue> {
    let value = match option.value_type {
        OptionType::Bool => OptionValue::Bool(setting.flag()?),
        OptionType::Int => OptionValue::Int(setting.parse("a whole number")?),
        OptionType::Double => OptionValue::Double(setting.parse("a number")?),
        OptionType::Text => OptionValue::Text(setting.text()?),
        OptionType::Map => OptionValue::Map(setting.options()?),
    };
    if let Some(range) = &option.cli_range {
        ensure!(value.is_in_range(range), "it must be between {} and {}", range.start(), range.end());
    }
    Ok(value)
}

fn column(setting: Setting, family: &CliColumnFamily) -> Result<ColumnDef> {
    let (mut name, mut class, mut index_type, mut index_name, mut index_options) = (None, None, None, None, None);
    for (key, value) in setting.entries()? {
        match (key.as_str(), value) {
            ("column_name", Setting::Term(term)) => name = Some(bytes(&term, family.column_comparator())?),
            ("validation_class", value) => class = Some(value.text()?),
            ("index_type", value) => index_type = Some(named_index_type(&value.text()?)?),
            ("index_name", value) => index_name = Some(value.text()?),
            ("index_options", value) => index_options = Some(value.options()?),
            _ => bail!("a column has no attribute '{key:.50}'"),
        }
    }
    let (name, validation_class) = name.zip(class).context("each column needs column_name and validation_class")?;
    Ok(ColumnDef { name, validation_class, index_type, index_name, index_options })
}

fn named_index_type(text: &str) -> Result<IndexType> {
    let found = INDEX_TYPES
        .into_iter()
        .find(|(name, data_type)| name.eq_ignore_ascii_case(text) || text.parse() == Ok(data_type.0));
    Ok(found.with_context(|| format!("IndexType '{text:.50}' is unsupported."))?.1)
}

impl Setting {
    pub fn text(self) -> Result<String> {
        let Self::Term(Term::Literal(text)) = self else { bail!("expected one value, without brackets") };
        Ok(text)
    }

    pub fn parse<T: FromStr>(self, what: &str) -> Result<T> {
        let text = self.text()?;
        text.to_ascii_lowercase().parse().ok().with_context(|| format!("expected {what}, not '{text:.50}'"))
    }

    pub fn flag(self) -> Result<bool> {
        self.parse("true or false")
    }

    /// Up to 1.0, the map stood in a list. `null` was the way to give no options.
    pub fn options(self) -> Result<AttributeMap> {
        let maps = match self {
            Self::List(maps) => maps,
            Self::Term(Term::Literal(text)) if text.eq_ignore_ascii_case("null") => Vec::new(),
            map => vec![map],
        };
        let mut options = AttributeMap::new();
        for map in maps {
            for (key, value) in map.entries()? {
                options.insert(key, value.text()?);
            }
        }
        Ok(options)
    }

    fn entries(self) -> Result<Vec<(String, Setting)>> {
        let Self::Map(entries) = self else { bail!("expected {{name: value, …}}") };
        Ok(entries)
    }
}

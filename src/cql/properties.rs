//! The `WITH` clauses of keyspaces and tables, in both dialects. `db` checks the values.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::db::{KeyspaceRequest, Result};
use crate::model::schema::{ColumnFamilyDef, KeyspaceDef, OptionMap};
use crate::model::table_options::{OptionType, OptionValue, TABLE_OPTIONS};
use crate::{bail_configuration, bail_invalid};

pub type Properties = BTreeMap<String, Property>;

/// CQL 2 writes a map as several properties: `map:key = value`.
#[derive(Debug, Clone)]
pub enum Property {
    Text(String),
    Map(OptionMap),
}

/// A property with its name, for messages.
#[derive(Clone, Copy)]
pub struct Named<'a>(pub &'a str, pub &'a Property);

impl<'a> Named<'a> {
    pub fn text(self) -> Result<&'a str> {
        match self.1 {
            Property::Text(text) => Ok(text),
            Property::Map(_) => bail_invalid!("the property {} takes a single value, not a map", self.0),
        }
    }

    pub fn map(self) -> Result<OptionMap> {
        match self.1 {
            Property::Map(map) => Ok(map.clone()),
            Property::Text(_) => bail_invalid!("the property {} takes a map", self.0),
        }
    }

    fn number<T: FromStr>(self) -> Result<T> {
        number(self.0, self.text()?)
    }

    fn parse_option(self, value_type: OptionType) -> Result<OptionValue> {
        Ok(match value_type {
            OptionType::Bool => OptionValue::Bool(self.flag()?),
            OptionType::Int => OptionValue::Int(self.number()?),
            OptionType::Double => OptionValue::Double(self.number()?),
            OptionType::Text => OptionValue::Text(self.text()?.into()),
            OptionType::Map => OptionValue::Map(self.map()?),
        })
    }

    /// As in Cassandra, any other word is false.
    fn flag(self) -> Result<bool> {
        self.text().map(|text| ["1", "true", "yes"].iter().any(|word| text.eq_ignore_ascii_case(word)))
    }
}

fn number<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.parse().or_else(|_| bail_invalid!("'{text:.50}' is not a valid number for {name}"))
}

/// CQL 3's form. `old` is the definition that is being altered.
pub fn keyspace_request(name: &str, properties: &Properties, old: Option<&KeyspaceDef>) -> Result<KeyspaceRequest> {
    let mut replication = old.map(|old| (Some(old.strategy.class_name()), old.strategy_options.clone()));
    let mut durable_writes = old.is_none_or(|old| old.durable_writes);
    for (key, property) in properties {
        match key.as_str() {
            "replication" => replication = Some(Named(key, property).map().map(|mut map| (map.remove("class"), map))?),
            // These two are Cassandra 1.1's.
            "strategy_class" => replication.get_or_insert_default().0 = Some(Named(key, property).text()?.into()),
            "strategy_options" => replication.get_or_insert_default().1 = Named(key, property).map()?,
            "durable_writes" => durable_writes = Named(key, property).flag()?,
            _ => bail_invalid!("unknown keyspace property '{key:.50}'; CQL 3 has replication and durable_writes"),
        }
    }
    let Some((Some(strategy_class), strategy_options)) = replication else {
        bail_configuration!("a keyspace needs a strategy class: WITH replication = {{'class': 'SimpleStrategy', ...}}")
    };
    Ok(KeyspaceRequest {
        name: name.into(),
        strategy_class,
        strategy_options,
        replication_factor: None,
        durable_writes,
    })
}

pub fn apply_to_table(def: &mut ColumnFamilyDef, property: Named<'_>) -> Result<()> {
    let settings = &mut def.settings;
    match property.0 {
        // Later drivers describe a table with a map, or with one in JSON, and that must load again.
        "caching" => match property.1 {
            Property::Map(options) => settings.set_caching(options),
            Property::Text(text) => settings.set_caching_text(text),
        },
        "compaction" => {
            let mut options = property.map()?;
            let Some(class) = options.remove("class") else {
                bail_configuration!("the property compaction needs a 'class'")
            };
            let mut threshold = |name| options.remove(name).map(|text| number(name, &text)).transpose();
            settings.min_compaction_threshold = threshold("min_threshold")?.or(settings.min_compaction_threshold);
            settings.max_compaction_threshold = threshold("max_threshold")?.or(settings.max_compaction_threshold);
            (settings.compaction_strategy, settings.compaction_strategy_options) = (Some(class), Some(options));
        }
        name if let Some(option) =
            TABLE_OPTIONS.iter().find(|option| [option.cql_name, option.cql_alias].contains(&Some(name))) =>
        {
            option.set_value(def, property.parse_option(option.value_type)?);
        }
        unknown => bail_invalid!("unknown table property '{unknown:.50}'"),
    }
    Ok(())
}

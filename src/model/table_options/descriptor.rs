//! What an entry of the option table can declare.

use std::ops::RangeInclusive;

use super::{OptionType, OptionValue};
use crate::model::schema::ColumnFamilyDef;

/// The cli prints the options in order of position, with the column metadata at this one.
pub const COLUMN_METADATA_POSITION: u8 = 100;

/// Validates an option and rewrites it in its canonical form. An error is a configuration error.
type Rule = fn(&mut ColumnFamilyDef) -> Result<(), String>;

pub struct TableOption {
    /// The key in the catalog and in export files.
    pub name: &'static str,
    pub value_type: OptionType,
    getter: fn(&ColumnFamilyDef) -> Option<OptionValue>,
    setter: fn(&mut ColumnFamilyDef, OptionValue),
    default_text: Option<&'static str>,
    rule: Option<Rule>,
    /// The values that the server accepts.
    pub range: Option<RangeInclusive<f64>>,
    /// The values that the cli accepts, where it is stricter than the server.
    pub cli_range: Option<RangeInclusive<f64>>,
    pub thrift_id: Option<i16>,
    pub cql_name: Option<&'static str>,
    pub cql_alias: Option<&'static str>,
    pub is_ignored_by_cql2: bool,
    pub system_column: Option<&'static str>,
    /// The position in `show schema`, and the attribute's name.
    pub cli_attribute: Option<(u8, &'static str)>,
    /// The position in `describe`, and the label.
    pub describe_label: Option<(u8, &'static str)>,
    pub help_text: Option<&'static str>,
}

impl TableOption {
    /// Returns `None` if the option is unset.
    pub fn get_value(&self, def: &ColumnFamilyDef) -> Option<OptionValue> {
        (self.getter)(def)
    }

    /// Returns the value that clients read back.
    pub fn get_value_or_default(&self, def: &ColumnFamilyDef) -> Option<OptionValue> {
        self.get_value(def).or_else(|| self.value_type.parse_value(self.default_text?))
    }

    /// Panics if `value` is not of `value_type`.
    pub fn set_value(&self, def: &mut ColumnFamilyDef, value: OptionValue) {
        (self.setter)(def, value);
    }

    /// Checks the range and applies the rule. An error is a configuration error.
    pub fn validate(&self, def: &mut ColumnFamilyDef) -> Result<(), String> {
        if let (Some(range), Some(value)) = (&self.range, self.get_value(def))
            && !value.is_in_range(range)
        {
            return Err(format!("{} must be between {} and {}; found {value}", self.name, range.start(), range.end()));
        }
        self.rule.map_or(Ok(()), |rule| rule(def))
    }
}

/// The builder methods that the option table calls.
impl TableOption {
    pub(super) const fn new(
        name: &'static str,
        value_type: OptionType,
        getter: fn(&ColumnFamilyDef) -> Option<OptionValue>,
        setter: fn(&mut ColumnFamilyDef, OptionValue),
    ) -> Self {
        Self {
            name,
            value_type,
            getter,
            setter,
            default_text: None,
            rule: None,
            range: None,
            cli_range: None,
            thrift_id: None,
            cql_name: None,
            cql_alias: None,
            is_ignored_by_cql2: false,
            system_column: None,
            cli_attribute: None,
            describe_label: None,
            help_text: None,
        }
    }

    /// The value that an unset option reads back as, in the syntax of [`OptionType::parse_value`].
    pub const fn default(self, text: &'static str) -> Self {
        Self { default_text: Some(text), ..self }
    }

    pub const fn range(self, min: f64, max: f64) -> Self {
        Self { range: Some(min..=max), ..self }
    }

    pub const fn cli_range(self, min: f64, max: f64) -> Self {
        Self { cli_range: Some(min..=max), ..self }
    }

    pub const fn rule(self, rule: Rule) -> Self {
        Self { rule: Some(rule), ..self }
    }

    /// The id of a field of `CfDef` in `thrift/cassandra.thrift`.
    pub const fn thrift(self, field_id: i16) -> Self {
        Self { thrift_id: Some(field_id), ..self }
    }

    /// A property of CQL 2 and 3.
    pub const fn cql(self) -> Self {
        Self { cql_name: Some(self.name), ..self }
    }

    pub const fn cql_as(self, name: &'static str) -> Self {
        Self { cql_name: Some(name), ..self }
    }

    pub const fn cql_alias(self, name: &'static str) -> Self {
        Self { cql_alias: Some(name), ..self }
    }

    /// CQL 2 accepts the option's name as a property and discards the value.
    pub const fn cql2_ignored(self) -> Self {
        Self { is_ignored_by_cql2: true, ..self }
    }

    /// A column of `system.schema_columnfamilies`.
    pub const fn system(self) -> Self {
        Self { system_column: Some(self.name), ..self }
    }

    pub const fn system_as(self, column: &'static str) -> Self {
        Self { system_column: Some(column), ..self }
    }

    /// An attribute of the cli, which requires a Thrift field.
    pub const fn cli(self, position: u8) -> Self {
        Self { cli_attribute: Some((position, self.name)), ..self }
    }

    pub const fn cli_as(self, position: u8, name: &'static str) -> Self {
        Self { cli_attribute: Some((position, name)), ..self }
    }

    /// A line of the cli's `describe`.
    pub const fn describe(self, position: u8, label: &'static str) -> Self {
        Self { describe_label: Some((position, label)), ..self }
    }

    /// The cli's help for an option that has an effect. Without it, the help lists the option as having none.
    pub const fn help(self, text: &'static str) -> Self {
        Self { help_text: Some(text), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::super::TABLE_OPTIONS;
    use super::*;

    #[test]
    fn every_default_parses() {
        for option in TABLE_OPTIONS {
            let default = option.default_text.map(|text| option.value_type.parse_value(text));
            assert_ne!(default, Some(None), "{}", option.name);
        }
    }

    #[test]
    fn range_includes_its_bounds() {
        let TableOption { name, value_type, getter, setter, .. } = TABLE_OPTIONS[0];
        let option = TableOption::new(name, value_type, getter, setter).range(1.0, 3.0);
        let mut def = ColumnFamilyDef::new("Ks", "Cf");
        let accepted = [0, 1, 3, 4].map(|number| {
            option.set_value(&mut def, OptionValue::Int(number));
            option.validate(&mut def).is_ok()
        });
        assert_eq!(accepted, [false, true, true, false]);
    }
}

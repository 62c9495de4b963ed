//! The value of any table option, and its conversion to and from a typed field.

use std::fmt;
use std::ops::RangeInclusive;

use crate::model::schema::OptionMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OptionType {
    Bool,
    Int,
    Double,
    Text,
    Map,
}

#[derive(Debug, Clone, PartialEq)]
pub enum OptionValue {
    Bool(bool),
    Int(i32),
    Double(f64),
    Text(String),
    Map(OptionMap),
}

impl OptionType {
    /// The inverse of [`OptionValue`]'s `Display`. A map is in JSON.
    pub fn parse_value(self, text: &str) -> Option<OptionValue> {
        match self {
            Self::Bool => text.parse().ok().map(OptionValue::Bool),
            Self::Int => text.parse().ok().map(OptionValue::Int),
            Self::Double => text.parse().ok().map(OptionValue::Double),
            Self::Text => Some(OptionValue::Text(text.into())),
            Self::Map => serde_json::from_str(text).ok().map(OptionValue::Map),
        }
    }
}

impl OptionValue {
    /// A value that is not a number is in every range.
    pub fn is_in_range(&self, range: &RangeInclusive<f64>) -> bool {
        match *self {
            Self::Int(number) => range.contains(&number.into()),
            Self::Double(number) => range.contains(&number),
            _ => true,
        }
    }
}

impl fmt::Display for OptionValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(formatter),
            Self::Int(number) => number.fmt(formatter),
            Self::Double(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::Map(map) => serde_json::json!(map).fmt(formatter),
        }
    }
}

/// The Rust type of an option's field.
pub(super) trait OptionField {
    const TYPE: OptionType;

    fn to_value(&self) -> Option<OptionValue>;

    fn assign(&mut self, value: OptionValue);
}

macro_rules! option_fields {
    ($($type:ty => $variant:ident),*) => {
        $(impl OptionField for $type {
            const TYPE: OptionType = OptionType::$variant;

            fn to_value(&self) -> Option<OptionValue> {
                Some(OptionValue::$variant(self.to_owned()))
            }

            fn assign(&mut self, value: OptionValue) {
                match value {
                    OptionValue::$variant(value) => *self = value,
                    other => panic!("expected an option value of type {:?}, found {other:?}", Self::TYPE),
                }
            }
        })*
    };
}

option_fields!(bool => Bool, i32 => Int, f64 => Double, String => Text, OptionMap => Map);

impl<T: OptionField + Default> OptionField for Option<T> {
    const TYPE: OptionType = T::TYPE;

    fn to_value(&self) -> Option<OptionValue> {
        self.as_ref()?.to_value()
    }

    fn assign(&mut self, value: OptionValue) {
        self.get_or_insert_default().assign(value);
    }
}

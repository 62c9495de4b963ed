//! The types by which the shell reads and shows a column family's keys, names and values.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use uuid::Uuid;

use super::statement::{Path, Term};
use crate::client::arguments::{ColumnParent, ColumnPath};
use crate::model::types::Type;
use crate::protocol::thrift::generated::CfDef;

pub static FUNCTIONS: [(&str, Type); 10] = [
    ("bytes", Type::Bytes),
    ("integer", Type::Integer),
    ("long", Type::Long),
    ("int", Type::Int32),
    ("lexicaluuid", Type::LexicalUuid),
    ("timeuuid", Type::TimeUuid),
    ("utf8", Type::Utf8),
    ("ascii", Type::Ascii),
    ("double", Type::Double),
    ("countercolumn", Type::Counter),
];

#[derive(Clone)]
pub struct CliColumnFamily {
    pub name: String,
    pub keys: Type,
    pub comparator: Type,
    /// Only a super column family has one.
    subcomparator: Option<Type>,
    default_validator: Type,
    validators: HashMap<Vec<u8>, Type>,
    pub is_counter: bool,
}

/// A path in bytes.
pub struct Target {
    pub key: Vec<u8>,
    column_family: String,
    super_column: Option<Vec<u8>>,
    pub column: Option<Vec<u8>>,
}

impl Target {
    pub fn get_parent(&self) -> ColumnParent<'_> {
        ColumnParent { column_family: &self.column_family, super_column: self.super_column.as_deref() }
    }

    pub fn get_path(&self) -> ColumnPath<'_> {
        ColumnPath { parent: self.get_parent(), column: self.column.as_deref() }
    }
}

impl CliColumnFamily {
    /// A type of the server's that is not known here is shown as bytes.
    pub fn new(def: &CfDef) -> Self {
        let parse_type = |class: Option<&String>| class.and_then(|class| class.parse().ok()).unwrap_or(Type::Bytes);
        let default_validator = parse_type(def.default_validation_class.as_ref());
        let declared = def.column_metadata.iter().flatten();
        Self {
            name: def.name.clone(),
            keys: parse_type(def.key_validation_class.as_ref()),
            comparator: parse_type(def.comparator_type.as_ref()),
            subcomparator: is_super(def).then(|| parse_type(def.subcomparator_type.as_ref())),
            is_counter: default_validator == Type::Counter,
            default_validator,
            validators: declared
                .map(|column| (column.name.clone(), parse_type(Some(&column.validation_class))))
                .collect(),
        }
    }

    /// The type of the names that have values.
    pub fn column_comparator(&self) -> &Type {
        self.subcomparator.as_ref().unwrap_or(&self.comparator)
    }

    pub fn validator(&self, column: &[u8]) -> &Type {
        self.validators.get(column).unwrap_or(&self.default_validator)
    }

    pub fn assume_validator(&mut self, column: Vec<u8>, data_type: Type) {
        self.validators.insert(column, data_type);
    }

    pub fn assume(&mut self, part: &str, data_type: Type) -> Result<()> {
        match (&*part.to_ascii_lowercase(), &mut self.subcomparator) {
            ("keys", _) => self.keys = data_type,
            ("comparator", _) => self.comparator = data_type,
            ("sub_comparator", Some(subcomparator)) => *subcomparator = data_type,
            ("sub_comparator", None) => {}
            ("validator", _) => self.default_validator = data_type,
            _ => bail!("'{part:.50}' is invalid. Available: VALIDATOR, COMPARATOR, KEYS, SUB_COMPARATOR."),
        }
        Ok(())
    }

    pub fn target(&self, Path { key, names, .. }: &Path) -> Result<Target> {
        let mut names = names.iter();
        let mut next = |data_type| names.next().map(|name| bytes(name, data_type)).transpose();
        let super_column = if self.subcomparator.is_some() { next(&self.comparator)? } else { None };
        let column = next(self.column_comparator())?;
        ensure!(names.next().is_none(), "Column family {} has no super columns.", self.name);
        Ok(Target { key: bytes(key, &self.keys)?, column_family: self.name.clone(), super_column, column })
    }

    /// The column of a path that must go as far as one.
    pub fn column(&self, target: &Target) -> Result<Vec<u8>> {
        target.column.clone().ok_or_else(|| match target.super_column {
            Some(_) => anyhow!("Column family {} may only contain SuperColumns", self.name),
            None => anyhow!("No cell name specified."),
        })
    }
}

pub fn is_super(def: &CfDef) -> bool {
    def.column_type.as_deref() == Some("Super")
}

pub fn function_type(name: &str) -> Result<&'static Type> {
    let found = FUNCTIONS.iter().find(|(function, _)| function.eq_ignore_ascii_case(name));
    found.map(|(_, data_type)| data_type).ok_or_else(|| {
        let available = FUNCTIONS.each_ref().map(|(function, _)| *function).join(", ");
        anyhow!("Function '{name:.50}' not found. Available functions: {available}.")
    })
}

/// A type by its function, such as `utf8`, or by its class.
pub fn named_type(name: &str) -> Result<Type> {
    function_type(name).cloned().or_else(|_| name.parse().map_err(|cause: String| anyhow!(cause)))
}

/// The bytes of a term that stands where a value of type `data_type` is wanted.
pub fn bytes(term: &Term, data_type: &Type) -> Result<Vec<u8>> {
    let (data_type, text) = match term {
        Term::Literal(text) if *data_type == Type::Bytes && !is_hex(text) => return Ok(text_as_bytes(text)),
        Term::Literal(text) => (data_type, text.as_str()),
        Term::Call { function, argument } => match (function_type(function)?, argument.as_str()) {
            (Type::LexicalUuid, "") => return Ok(Uuid::new_v4().into()),
            (data_type @ Type::TimeUuid, "") => (data_type, "now"),
            other => other,
        },
    };
    // Up to 1.1, an odd number of hex digits had a zero put before it.
    let padded = (*data_type == Type::Bytes && text.len() % 2 == 1 && is_hex(text)).then(|| format!("0{text}"));
    data_type.from_text(padded.as_deref().unwrap_or(text)).map_err(|cause| anyhow!(cause))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// 0.7 took all literals for bytes as text. Later shells take hex, and refuse the rest.
fn text_as_bytes(text: &str) -> Vec<u8> {
    static WARNING: std::sync::Once = std::sync::Once::new();
    WARNING.call_once(|| {
        log::warn!(
            "a BytesType literal that is not hex is taken as text, but one like 42 or 'cafe' is hex; \
             `assume` or utf8() makes them all text"
        );
    });
    text.into()
}

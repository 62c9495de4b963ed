//! Access to the table options in a `CfDef` by Thrift field id.
//!
//! The generated struct has only named fields, so these functions go through its binary encoding.

use thrift::protocol::TSerializable;

use super::generated::CfDef;
use super::wire::{self, Reader, Writer, kind};
use crate::model::table_options::{OptionType, OptionValue, TABLE_OPTIONS, TableOption};

/// A `CfDef` with every optional field unset.
pub fn create_cf_def(keyspace: &str, name: &str) -> CfDef {
    let mut writer = Writer::default();
    writer.field(1, kind::BINARY).binary(keyspace.as_bytes());
    writer.field(2, kind::BINARY).binary(name.as_bytes());
    decode_fields(writer)
}

/// The options that are set in `def`.
pub fn get_options(def: &CfDef) -> Vec<(&'static TableOption, OptionValue)> {
    read_options(Reader::new(&encode(def).bytes)).expect("each option has the type of its CfDef field")
}

pub fn get_option(def: &CfDef, option: &TableOption) -> Option<OptionValue> {
    get_options(def).into_iter().find(|(other, _)| other.name == option.name).map(|(_, value)| value)
}

/// Sets `options` in `def`, except for those without a Thrift field.
pub fn set_options(def: &mut CfDef, options: impl IntoIterator<Item = (&'static TableOption, OptionValue)>) {
    // The list may be longer than the decoder's limit.
    let column_metadata = def.column_metadata.take();
    let mut writer = encode(def);
    // Remove the stop byte and append: the decoder keeps the last occurrence of a field.
    writer.bytes.pop();
    for (option, value) in options {
        if let Some(field_id) = option.thrift_id {
            write_field(&mut writer, field_id, &value);
        }
    }
    *def = CfDef { column_metadata, ..decode_fields(writer) };
}

fn encode(def: &CfDef) -> Writer {
    let mut writer = Writer::default();
    def.write_to_out_protocol(&mut writer).expect("a Writer does not fail");
    writer
}

fn decode_fields(mut writer: Writer) -> CfDef {
    writer.stop();
    CfDef::read_from_in_protocol(&mut Reader::new(&writer.bytes)).expect("each option has the type of its CfDef field")
}

fn read_options(mut reader: Reader<'_>) -> wire::Result<Vec<(&'static TableOption, OptionValue)>> {
    let mut options = Vec::new();
    while let Some((field_id, type_code)) = reader.field()? {
        match TABLE_OPTIONS.iter().find(|option| option.thrift_id == Some(field_id)) {
            Some(option) => options.push((option, read_value(&mut reader, option.value_type)?)),
            None => reader.skip(type_code)?,
        }
    }
    Ok(options)
}

fn read_value(reader: &mut Reader<'_>, value_type: OptionType) -> wire::Result<OptionValue> {
    Ok(match value_type {
        OptionType::Bool => OptionValue::Bool(reader.bool()?),
        OptionType::Int => OptionValue::Int(reader.i32()?),
        OptionType::Double => OptionValue::Double(f64::from_bits(reader.i64()?.cast_unsigned())),
        OptionType::Text => OptionValue::Text(reader.text()?.into()),
        OptionType::Map => {
            let entry_count = reader.map(kind::BINARY, kind::BINARY)?;
            let entries = (0..entry_count).map(|_| Ok((reader.text()?.into(), reader.text()?.into())));
            OptionValue::Map(entries.collect::<wire::Result<_>>()?)
        }
    })
}

fn write_field(writer: &mut Writer, field_id: i16, value: &OptionValue) {
    match value {
        OptionValue::Bool(flag) => writer.field(field_id, kind::BOOL).bool(*flag),
        OptionValue::Int(number) => writer.field(field_id, kind::I32).i32(*number),
        OptionValue::Double(number) => writer.field(field_id, kind::DOUBLE).raw(&number.to_be_bytes()),
        OptionValue::Text(text) => writer.field(field_id, kind::BINARY).binary(text.as_bytes()),
        OptionValue::Map(map) => {
            writer.field(field_id, kind::MAP).map(kind::BINARY, kind::BINARY, map.len());
            for (key, value) in map {
                writer.binary(key.as_bytes());
                writer.binary(value.as_bytes());
            }
        }
    }
}

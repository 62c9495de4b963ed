//! Decodes Avro's binary encoding with the writer's schema, for the keyspace records of Cassandra 0.7 to 1.0.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// The nesting limit of a value. It also stops a recursive schema.
const MAX_DEPTH: usize = 16;

/// Returns the value in `encoded` as JSON. `bytes` and `fixed` values become hex strings.
pub fn decode_avro(schema: &Value, encoded: &[u8]) -> Result<Value, String> {
    let mut decoder =
        Decoder { remaining: encoded, named_types: BTreeMap::new(), value_budget: 16 * encoded.len() + 256 };
    decoder.register_named_types(schema);
    let value = decoder.decode_value(schema, 0);
    let offset = encoded.len() - decoder.remaining.len();
    match value {
        Ok(value) if decoder.remaining.is_empty() => Ok(value),
        Ok(_) => Err(format!("unexpected bytes after the Avro record, at offset {offset}")),
        Err(cause) => Err(format!("invalid Avro record at offset {offset}: {cause}")),
    }
}

struct Decoder<'a> {
    remaining: &'a [u8],
    /// Records, enums and fixed types, by name without namespace.
    named_types: BTreeMap<&'a str, &'a Value>,
    /// Bounds the decoded values by the input's size, because a null or an empty record consumes no bytes.
    value_budget: usize,
}

fn strip_namespace(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn get_elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

impl<'a> Decoder<'a> {
    fn register_named_types(&mut self, schema: &'a Value) {
        if let (Some(name), Some("record" | "enum" | "fixed")) = (schema["name"].as_str(), schema["type"].as_str()) {
            self.named_types.insert(strip_namespace(name), schema);
        }
        match schema {
            Value::Array(children) => children.iter().for_each(|child| self.register_named_types(child)),
            Value::Object(children) => children.values().for_each(|child| self.register_named_types(child)),
            _ => {}
        }
    }

    fn decode_value(&mut self, schema: &'a Value, depth: usize) -> Result<Value, String> {
        self.value_budget = self.value_budget.checked_sub(1).ok_or("more values than the input can hold")?;
        if depth > MAX_DEPTH {
            return Err(format!("values nest deeper than {MAX_DEPTH} levels"));
        }
        if schema.is_array() {
            let branch = self.read_choice(schema)?;
            return self.decode_value(branch, depth + 1);
        }
        Ok(match schema.as_str().or(schema["type"].as_str()).ok_or("the schema has a type without a name")? {
            "null" => Value::Null,
            "boolean" => (self.read_array::<1>()? != [0]).into(),
            "int" | "long" => self.read_long()?.into(),
            "float" => f32::from_le_bytes(self.read_array()?).into(),
            "double" => f64::from_le_bytes(self.read_array()?).into(),
            "string" => self.read_string()?.into(),
            "bytes" => hex::encode(self.read_sized()?).into(),
            "fixed" => hex::encode(self.read_bytes(schema["size"].as_i64().unwrap_or(-1))?).into(),
            "enum" => self.read_choice(&schema["symbols"])?.as_str().ok_or("an enum symbol is not a string")?.into(),
            "array" => self.read_blocks(|decoder| decoder.decode_value(&schema["items"], depth + 1))?.into(),
            "map" => Value::Object(Map::from_iter(self.read_blocks(|decoder| {
                Ok((decoder.read_string()?, decoder.decode_value(&schema["values"], depth + 1)?))
            })?)),
            "record" => {
                let mut record = Map::new();
                for field in get_elements(&schema["fields"]) {
                    let name = field["name"].as_str().ok_or("the schema has a field without a name")?;
                    record.insert(name.into(), self.decode_value(&field["type"], depth + 1)?);
                }
                record.into()
            }
            name => {
                let named_type = self.named_types.get(strip_namespace(name));
                self.decode_value(named_type.ok_or_else(|| format!("unknown type {name:.100}"))?, depth + 1)?
            }
        })
    }

    /// Reads the index of a union's branch or an enum's symbol, and returns that element of `choices`.
    fn read_choice(&mut self, choices: &'a Value) -> Result<&'a Value, String> {
        let index = self.read_long()?;
        let choice = usize::try_from(index).ok().and_then(|index| get_elements(choices).get(index));
        choice.ok_or_else(|| format!("union or enum index {index} is out of range"))
    }

    fn read_blocks<T>(&mut self, mut read_item: impl FnMut(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        loop {
            let item_count = self.read_long()?;
            match item_count {
                0 => return Ok(items),
                // The block's size in bytes follows a negative count.
                ..0 => _ = self.read_long()?,
                _ => {}
            }
            for _ in 0..item_count.unsigned_abs() {
                items.push(read_item(self)?);
            }
        }
    }

    fn read_long(&mut self) -> Result<i64, String> {
        let mut zigzag = 0_u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.read_array()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        Err("an integer is longer than 10 bytes".into())
    }

    fn read_string(&mut self) -> Result<String, String> {
        Ok(String::from_utf8_lossy(self.read_sized()?).into_owned())
    }

    fn read_sized(&mut self) -> Result<&'a [u8], String> {
        let length = self.read_long()?;
        self.read_bytes(length)
    }

    fn read_bytes(&mut self, length: i64) -> Result<&'a [u8], String> {
        let bytes = usize::try_from(length).ok().and_then(|length| self.remaining.split_off(..length));
        bytes.ok_or_else(|| format!("length {length} exceeds the record"))
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N], String> {
        let (array, remaining) = self.remaining.split_first_chunk().ok_or("unexpected end of the record")?;
        self.remaining = remaining;
        Ok(*array)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn decodes_unions_named_types_and_sized_blocks() {
        let schema = json!({"type": "record", "name": "a.Outer", "fields": [
            {"name": "first", "type": ["null", {"type": "enum", "name": "a.Kind", "symbols": ["KEYS", "CUSTOM"]}]},
            {"name": "second", "type": "Kind"},
            {"name": "options", "type": {"type": "map", "values": "int"}},
        ]});
        let encoded = [2, 2, 0, 1, 6, 2, b'k', 5, 0];
        let expected = json!({"first": "CUSTOM", "second": "KEYS", "options": {"k": -3}});
        assert_eq!(decode_avro(&schema, &encoded), Ok(expected));
        for length in 0..encoded.len() {
            assert!(decode_avro(&schema, &encoded[..length]).is_err(), "{length}");
        }
    }

    #[test]
    fn rejects_an_unbounded_count_and_a_recursive_schema() {
        let nulls = json!({"type": "array", "items": "null"});
        assert!(decode_avro(&nulls, &[0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f]).unwrap_err().contains("more values"));
        let recursive = json!({"type": "record", "name": "R", "fields": [{"name": "next", "type": "R"}]});
        assert!(decode_avro(&recursive, &[]).unwrap_err().contains("nest deeper"));
    }
}

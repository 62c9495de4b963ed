//! The `thrift` crate's protocol traits, through which generated code uses our reader and writer.

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TMessageIdentifier, TMessageType,
    TOutputProtocol, TSetIdentifier, TStructIdentifier, TType,
};
use thrift::{ProtocolError, ProtocolErrorKind, Result};
use uuid::Uuid;

use super::{MAX_SCHEMA_LIST, Malformed, Reader, Writer, kind};

const TYPES: [(u8, TType); 12] = [
    (kind::BOOL, TType::Bool),
    (kind::BYTE, TType::I08),
    (kind::DOUBLE, TType::Double),
    (kind::I16, TType::I16),
    (kind::I32, TType::I32),
    (kind::I64, TType::I64),
    (kind::BINARY, TType::String),
    (kind::STRUCT, TType::Struct),
    (kind::MAP, TType::Map),
    (kind::SET, TType::Set),
    (kind::LIST, TType::List),
    (kind::UUID, TType::Uuid),
];

fn type_of(code: u8) -> Result<TType> {
    Ok(TYPES.iter().find(|pair| pair.0 == code).ok_or(Malformed::UnknownType(code))?.1)
}

fn code_of(ttype: TType) -> u8 {
    TYPES.iter().find(|pair| pair.1 == ttype).map_or(kind::STOP, |pair| pair.0)
}

impl From<Malformed> for thrift::Error {
    fn from(cause: Malformed) -> Self {
        ProtocolError::new(ProtocolErrorKind::InvalidData, cause.to_string()).into()
    }
}

/// The binary protocol writes nothing for these.
macro_rules! no_bytes {
    ($($method:ident),*) => { $(fn $method(&mut self) -> Result<()> { Ok(()) })* };
}

impl TInputProtocol for Reader<'_> {
    no_bytes!(read_message_end, read_struct_end, read_field_end, read_list_end, read_set_end, read_map_end);

    fn read_message_begin(&mut self) -> Result<TMessageIdentifier> {
        let header = self.header()?;
        Ok(TMessageIdentifier::new(header.method, TMessageType::try_from(header.message_type)?, header.sequence))
    }

    fn read_struct_begin(&mut self) -> Result<Option<TStructIdentifier>> {
        Ok(None)
    }

    fn read_field_begin(&mut self) -> Result<TFieldIdentifier> {
        Ok(match self.field()? {
            Some((id, code)) => TFieldIdentifier { name: None, field_type: type_of(code)?, id: Some(id) },
            None => TFieldIdentifier { name: None, field_type: TType::Stop, id: None },
        })
    }

    fn read_bool(&mut self) -> Result<bool> {
        Ok(self.bool()?)
    }

    fn read_bytes(&mut self) -> Result<Vec<u8>> {
        Ok(self.binary()?.to_vec())
    }

    fn read_byte(&mut self) -> Result<u8> {
        Ok(self.byte()?)
    }

    fn read_i8(&mut self) -> Result<i8> {
        Ok(self.byte()?.cast_signed())
    }

    fn read_i16(&mut self) -> Result<i16> {
        Ok(i16::from_be_bytes(self.array()?))
    }

    fn read_i32(&mut self) -> Result<i32> {
        Ok(self.i32()?)
    }

    fn read_i64(&mut self) -> Result<i64> {
        Ok(self.i64()?)
    }

    fn read_double(&mut self) -> Result<f64> {
        Ok(f64::from_be_bytes(self.array()?))
    }

    fn read_uuid(&mut self) -> Result<Uuid> {
        Ok(Uuid::from_bytes(self.array()?))
    }

    fn read_string(&mut self) -> Result<String> {
        Ok(self.text()?.to_owned())
    }

    fn read_list_begin(&mut self) -> Result<TListIdentifier> {
        let ([element], count) = self.any_container()?;
        if count > MAX_SCHEMA_LIST {
            return Err(Malformed::ListTooLong.into());
        }
        Ok(TListIdentifier::new(type_of(element)?, count as i32))
    }

    fn read_set_begin(&mut self) -> Result<TSetIdentifier> {
        self.read_list_begin().map(|list| TSetIdentifier::new(list.element_type, list.size))
    }

    fn read_map_begin(&mut self) -> Result<TMapIdentifier> {
        let ([key, value], count) = self.any_container()?;
        Ok(TMapIdentifier::new(type_of(key)?, type_of(value)?, count as i32))
    }

    fn skip(&mut self, ttype: TType) -> Result<()> {
        Ok(Reader::skip(self, code_of(ttype))?)
    }
}

/// Trait methods that write one value with an infallible method of [`Writer`].
macro_rules! writes {
    ($($method:ident($writer:ident, $value:ident: $type:ty) $body:block)*) => {
        $(fn $method(&mut self, $value: $type) -> Result<()> {
            let $writer = self;
            $body;
            Ok(())
        })*
    };
}

impl TOutputProtocol for Writer {
    no_bytes!(write_message_end, write_struct_end, write_field_end, write_list_end, write_set_end, write_map_end);
    no_bytes!(flush);

    writes! {
        write_message_begin(out, head: &TMessageIdentifier) {
            out.header(&head.name, head.message_type.into(), head.sequence_number)
        }
        write_struct_begin(_out, _name: &TStructIdentifier) {}
        write_field_begin(out, field: &TFieldIdentifier) {
            out.field(field.id.unwrap_or_default(), code_of(field.field_type))
        }
        write_bool(out, value: bool) { out.bool(value) }
        write_bytes(out, value: &[u8]) { out.binary(value) }
        write_byte(out, value: u8) { out.raw(&[value]) }
        write_i8(out, value: i8) { out.raw(&value.to_be_bytes()) }
        write_i16(out, value: i16) { out.raw(&value.to_be_bytes()) }
        write_i32(out, value: i32) { out.i32(value) }
        write_i64(out, value: i64) { out.i64(value) }
        write_double(out, value: f64) { out.raw(&value.to_be_bytes()) }
        write_uuid(out, value: &Uuid) { out.raw(value.as_bytes()) }
        write_string(out, value: &str) { out.binary(value.as_bytes()) }
        write_list_begin(out, list: &TListIdentifier) { out.list(code_of(list.element_type), list.size as usize) }
        write_set_begin(out, set: &TSetIdentifier) { out.list(code_of(set.element_type), set.size as usize) }
        write_map_begin(out, map: &TMapIdentifier) {
            let code = |ttype: Option<TType>| ttype.map_or(kind::STOP, code_of);
            out.map(code(map.key_type), code(map.value_type), map.size as usize)
        }
    }

    fn write_field_stop(&mut self) -> Result<()> {
        self.stop();
        Ok(())
    }
}

//! Encodes the arguments of calls and decodes their results.

use thrift::protocol::TSerializable;

use super::CallError;
use crate::protocol::thrift::generated::{
    CfDef, ColumnOrSuperColumn, Compression, ConsistencyLevel, CqlPreparedResult, CqlResult, IndexOperator, KeySlice,
    KsDef, TokenRange,
};
use crate::protocol::thrift::wire::{Reader, Writer, kind};

/// A value in a request.
pub trait Encode: Sized {
    const TYPE_CODE: u8;

    fn encode(self, out: &mut Writer);

    #[inline]
    fn encode_field(self, field_id: i16, out: &mut Writer) {
        self.encode(out.field(field_id, Self::TYPE_CODE));
    }
}

/// A Thrift `binary` or `string`. A caller that computes its bytes implements this to avoid an allocation.
pub trait Binary {
    fn with_bytes(self, consume: impl FnOnce(&[u8]));
}

impl<T: AsRef<[u8]> + ?Sized> Binary for &T {
    #[inline]
    fn with_bytes(self, consume: impl FnOnce(&[u8])) {
        consume(self.as_ref());
    }
}

impl<T: Binary> Encode for T {
    const TYPE_CODE: u8 = kind::BINARY;

    #[inline]
    fn encode(self, out: &mut Writer) {
        self.with_bytes(|bytes| out.binary(bytes));
    }
}

/// An optional field. `None` encodes no bytes.
impl<T: Encode> Encode for Option<T> {
    const TYPE_CODE: u8 = T::TYPE_CODE;

    fn encode(self, out: &mut Writer) {
        if let Some(value) = self {
            value.encode(out);
        }
    }

    #[inline]
    fn encode_field(self, field_id: i16, out: &mut Writer) {
        if let Some(value) = self {
            value.encode_field(field_id, out);
        }
    }
}

/// A Thrift `list` of an iterator's items.
pub struct List<I>(pub I);

impl<I: IntoIterator<Item: Encode>> Encode for List<I> {
    const TYPE_CODE: u8 = kind::LIST;

    #[inline]
    fn encode(self, out: &mut Writer) {
        let count_slot = out.open_list(I::Item::TYPE_CODE);
        let item_count = self.0.into_iter().map(|item| item.encode(out)).count();
        out.fill(count_slot, item_count);
    }
}

macro_rules! impl_encode {
    ($($($type:ty),+ as $type_code:ident: |$value:ident, $out:ident| $body:expr;)*) => {
        $(impl_encode!(@each [$($type),+] $type_code $value $out ($body));)*
    };
    (@each [$($type:ty),+] $type_code:ident $value:ident $out:ident $body:tt) => {$(
        impl Encode for $type {
            const TYPE_CODE: u8 = kind::$type_code;

            #[inline]
            fn encode(self, $out: &mut Writer) {
                let $value = self;
                $body
            }
        }
    )+};
}

impl_encode! {
    bool as BOOL: |value, out| out.bool(value);
    i32 as I32: |value, out| out.i32(value);
    i64 as I64: |value, out| out.i64(value);
    Compression, ConsistencyLevel, IndexOperator as I32: |value, out| out.i32(value.0);
    &CfDef, &KsDef as STRUCT: |value, out| value.write_to_out_protocol(out).expect("writing to memory cannot fail");
}

/// A value in a reply.
pub trait Decode: Sized {
    const TYPE_CODE: u8;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError>;
}

/// The result of a `void` method.
impl Decode for () {
    const TYPE_CODE: u8 = kind::STOP;

    fn decode(_: &mut Reader<'_>) -> Result<Self, CallError> {
        Ok(())
    }
}

impl Decode for bool {
    const TYPE_CODE: u8 = kind::BOOL;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        Ok(reader.bool()?)
    }
}

/// A struct that the caller decodes, so that its fields can be slices of one buffer.
pub struct EncodedStruct(pub bytes::Bytes);

impl Decode for EncodedStruct {
    const TYPE_CODE: u8 = kind::STRUCT;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        let bytes = reader.remaining();
        reader.skip(kind::STRUCT)?;
        Ok(Self(bytes[..bytes.len() - reader.remaining().len()].to_vec().into()))
    }
}

impl Decode for i32 {
    const TYPE_CODE: u8 = kind::I32;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        Ok(reader.i32()?)
    }
}

impl Decode for String {
    const TYPE_CODE: u8 = kind::BINARY;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        Ok(reader.text()?.to_owned())
    }
}

impl Decode for Box<[u8]> {
    const TYPE_CODE: u8 = kind::BINARY;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        Ok(reader.binary()?.into())
    }
}

impl<T: Decode> Decode for Vec<T> {
    const TYPE_CODE: u8 = kind::LIST;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        (0..reader.list(T::TYPE_CODE)?).map(|_| T::decode(reader)).collect()
    }
}

/// The entries of a Thrift `map`, in the reply's order.
pub struct MapEntries<K, V>(pub Vec<(K, V)>);

impl<K: Decode, V: Decode> Decode for MapEntries<K, V> {
    const TYPE_CODE: u8 = kind::MAP;

    fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
        let entry_count = reader.map(K::TYPE_CODE, V::TYPE_CODE)?;
        (0..entry_count).map(|_| Ok((K::decode(reader)?, V::decode(reader)?))).collect::<Result<_, _>>().map(Self)
    }
}

macro_rules! impl_decode_for_generated {
    ($($type:ty),*) => {$(
        impl Decode for $type {
            const TYPE_CODE: u8 = kind::STRUCT;

            fn decode(reader: &mut Reader<'_>) -> Result<Self, CallError> {
                Ok(Self::read_from_in_protocol(reader)?)
            }
        }
    )*};
}

impl_decode_for_generated!(ColumnOrSuperColumn, CqlPreparedResult, CqlResult, KeySlice, KsDef, TokenRange);

//! Which bytes each type accepts.

use super::Type;

impl Type {
    /// Says why `value` is not of this type. Most types accept no bytes.
    #[inline]
    pub fn validate(&self, value: &[u8]) -> Result<(), String> {
        match self {
            Self::Bytes | Self::Integer | Self::Decimal => Ok(()),
            Self::Ascii | Self::Utf8 if value.is_ascii() => Ok(()),
            _ => self.validate_further(value),
        }
    }

    fn validate_further(&self, value: &[u8]) -> Result<(), String> {
        let name = || self.simple_name();
        match self {
            Self::Ascii => Err("AsciiType takes only bytes below 0x80".into()),
            Self::Utf8 if !is_loose_utf8(value) => Err("the bytes are not valid for UTF8Type".into()),
            Self::InetAddress if !matches!(value.len(), 4 | 16) => {
                Err(format!("{} takes 4 or 16 bytes, not {}", name(), value.len()))
            }
            Self::TimeUuid if value.len() == 16 && value[6] >> 4 != 1 => {
                Err(format!("{} takes only version 1 UUIDs", name()))
            }
            Self::Frozen(_) | Self::Tuple(_) | Self::User(_) => self.validate_parts(value),
            Self::Int8 | Self::Int16 | Self::SimpleDate | Self::Time if value.is_empty() => {
                Err(format!("{} takes no empty value", name()))
            }
            Self::Reversed(base) => base.validate(value),
            Self::Composite(_) | Self::DynamicComposite(_) => self.components(value).try_for_each(|component| {
                let component = component?;
                // In a static name, an empty value stands for each clustering column.
                if component.value.is_empty() && super::composite::is_static_name(value) {
                    return Ok(());
                }
                component.data_type.validate(component.value)
            }),
            _ => match self.get_width() {
                Some(width) if value.len() != width && !value.is_empty() => {
                    Err(format!("{} takes {width} or 0 bytes, not {}", name(), value.len()))
                }
                _ => Ok(()),
            },
        }
    }

    /// The size of its values, if that is fixed.
    pub fn get_width(&self) -> Option<usize> {
        match self {
            Self::Boolean | Self::Int8 => Some(1),
            Self::Int16 => Some(2),
            Self::Int32 | Self::Float | Self::SimpleDate => Some(4),
            Self::Long | Self::Counter | Self::Date | Self::Timestamp | Self::Time | Self::Double => Some(8),
            Self::Uuid | Self::TimeUuid | Self::LexicalUuid => Some(16),
            _ => None,
        }
    }
}

/// Cassandra's check, which is looser than the standard: old data holds what it let through.
fn is_loose_utf8(mut rest: &[u8]) -> bool {
    loop {
        rest = match rest {
            [] => return true,
            [0xe0, 0x80..=0x9f, ..] => return false,
            [0xf0, second, ..] if second & 0x30 == 0 => return false,
            [0..=0x7f, rest @ ..]
            | [0xc0 | 0xc2..=0xdf, 0x80..=0xbf, rest @ ..]
            | [0xe0, _, 0x80..=0xbf, rest @ ..]
            | [0xe1..=0xef, 0x80..=0xbf, 0x80..=0xbf, rest @ ..]
            | [0xf0, _, 0x80..=0xbf, 0x80..=0xbf, rest @ ..]
            | [0xf1..=0xf7, 0x80..=0xbf, 0x80..=0xbf, 0x80..=0xbf, rest @ ..] => rest,
            _ => return false,
        };
    }
}

//! The wire form of composite values.

use std::borrow::Cow;

use super::Type;
use crate::model::ordered::SmallBytes;

/// The name of a static column's cell is this marker, an empty value for each clustering column, and the column's name.
const STATIC_MARKER: &[u8] = &[0xff, 0xff];
const EMPTY_COMPONENT: &[u8] = &[0, 0, 0];
/// The encoding of a static name starts with this: an empty component with a negative end byte. In any other name
/// nothing follows such a component, so static names sort first.
pub const ENCODED_STATIC_START: &[u8] = &[0, 0, 0];
/// The least encoded name above all static ones.
pub const ENCODED_STATIC_END: &[u8] = &[0, 0, 1];

pub(super) struct Component<'a> {
    pub data_type: Cow<'a, Type>,
    /// The alias or type name that a dynamic component starts with.
    pub label: Option<&'a [u8]>,
    pub value: &'a [u8],
    /// Only its sign counts: it sorts a prefix before, or after, all names that extend it.
    pub end: i8,
}

impl Type {
    /// The components of a value of this composite type. An error is the last item.
    #[inline]
    pub(super) fn components<'a>(&'a self, mut rest: &'a [u8]) -> impl Iterator<Item = Result<Component<'a>, String>> {
        if matches!(self, Self::Composite(_)) {
            rest = strip_static_marker(rest);
        }
        let mut previous = &rest[..0];
        (0..).map_while(move |position| {
            if rest.is_empty() {
                return None;
            }
            let component =
                self.component(position, previous, &mut rest).inspect(|component| previous = component.value);
            Some(component.inspect_err(|_| rest = &[]).map_err(|cause| format!("component {position} {cause}")))
        })
    }

    #[inline(always)]
    fn component<'a>(
        &'a self,
        position: usize,
        previous: &[u8],
        rest: &mut &'a [u8],
    ) -> Result<Component<'a>, &'static str> {
        const SHORT: &str = "is cut short";
        let mut label = None;
        let data_type = match self {
            Self::DynamicComposite(aliases) => match **rest {
                [0x80..=0xff, alias, ..] => {
                    label = Some(&rest[1..2]);
                    *rest = &rest[2..];
                    Cow::Borrowed(aliases.get(&alias).ok_or("has an unknown alias")?)
                }
                _ => Cow::Owned(named_type(label.insert(take_sized(rest).ok_or(SHORT)?)).ok_or("has an unknown type")?),
            },
            Self::Composite(parts) => {
                let declared = parts.get(position).ok_or("is more than the type has")?;
                Cow::Borrowed(declared.after(previous).ok_or("follows a name that is not a collection's")?)
            }
            _ => return Err("is not in a composite"),
        };
        let value = take_sized(rest).ok_or(SHORT)?;
        let end = rest.split_off_first().ok_or(SHORT)?.cast_signed();
        if end != 0 && !rest.is_empty() {
            return Err("has a non-zero end byte but is not the last");
        }
        Ok(Component { data_type, label, value, end })
    }

    /// The type of a component that is declared as this one, given the value before it.
    #[inline]
    pub(super) fn after(&self, previous: &[u8]) -> Option<&Type> {
        if let Self::Elements(collections) = self {
            collections.get(previous).map(Self::element_name_type)
        } else {
            Some(self)
        }
    }

    /// Appends what a composite's encoding has for a valid value whose end byte is zero.
    #[inline]
    pub fn encode_component(&self, value: &[u8], out: &mut SmallBytes) {
        self.encode_delimited(value, out);
        out.push(1);
    }
}

/// A value may not bring its own dynamic type, or it could nest without limit.
pub(super) fn named_type(name: &[u8]) -> Option<Type> {
    str::from_utf8(name).ok()?.parse().ok().filter(|data_type: &Type| {
        !data_type.contains(|data_type| matches!(data_type, Type::DynamicComposite(_)) || data_type.is_of_cql_tables())
    })
}

#[inline]
pub fn is_static_name(name: &[u8]) -> bool {
    matches!(name, [0xff, 0xff, 0, 0, 0, _, ..])
}

#[inline]
fn strip_static_marker(name: &[u8]) -> &[u8] {
    if is_static_name(name) { &name[STATIC_MARKER.len()..] } else { name }
}

/// Returns what precedes a static column's name in a table with this many clustering columns.
pub fn create_static_prefix(clustering_count: usize) -> Vec<u8> {
    [STATIC_MARKER, &EMPTY_COMPONENT.repeat(clustering_count)].concat()
}

/// Takes a two-byte length and that many bytes.
fn take_sized<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    *rest = after;
    rest.split_off(..usize::from(u16::from_be_bytes(*length)))
}

/// Appends a component whose end byte is zero.
#[inline]
pub fn push(composite: &mut SmallBytes, value: &[u8]) -> Result<(), String> {
    let length = u16::try_from(value.len()).map_err(|_| "a part of a key or a name may have at most 65535 bytes")?;
    composite.extend_from_slice_copy(&length.to_be_bytes());
    composite.extend_from_slice_copy(value);
    composite.push(0);
    Ok(())
}

/// A name that sorts after all that start with these components.
pub fn end_of_prefix(prefix: &[u8]) -> SmallBytes {
    let mut end = crate::model::ordered::to_small_bytes(prefix);
    end.last_mut().into_iter().for_each(|byte| *byte = 1);
    end
}

/// The values of a composite that is not dynamic.
#[inline]
pub fn split(composite: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = strip_static_marker(composite);
    std::iter::from_fn(move || take_sized(&mut rest).filter(|_| rest.split_off_first().is_some()))
}

/// Splits a composite's encoding after so many components, if it has them.
#[inline]
pub fn split_encoded(encoded: &[u8], components: usize) -> Option<(&[u8], &[u8])> {
    let mut offset = 0;
    for _ in 0..components {
        // An escaped zero is `00 ff`, so the first two zeros in a row are the delimiter.
        offset += encoded.get(offset..)?.array_windows().position(|pair| *pair == [0, 0])? + 3;
    }
    encoded.split_at_checked(offset)
}

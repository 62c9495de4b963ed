//! Each encoding's byte order is its comparator's order, and names come back as they were sent.
//! The comparators here are written from Cassandra's rules, and share no code with the encodings.

use std::cmp::Ordering;

use futures::executor::block_on;
use ilion::db::*;
use ilion::model::cell::Cell;
use ilion::model::partitioner::Partitioner;
use ilion::model::schema::ColumnFamilyDef;
use ilion::model::types::{Type, push_field, split_fields};
use num_bigint::BigInt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{collection, sample};

use crate::cql_database::create_memory_directory;
use crate::test_database::Setup;

fn signed(bytes: &[u8]) -> Vec<i8> {
    bytes.iter().map(|&byte| byte as i8).collect()
}

fn compare(data_type: &Type, a: &[u8], b: &[u8]) -> Ordering {
    if a.is_empty() || b.is_empty() {
        return a.len().cmp(&b.len());
    }
    let number = BigInt::from_signed_bytes_be;
    let time = |id: &[u8]| [id[6] & 0x0f, id[7], id[4], id[5], id[0], id[1], id[2], id[3]];
    let float = |bytes: &[u8]| match bytes.try_into() {
        Ok(single) => f64::from(f32::from_be_bytes(single)),
        Err(_) => f64::from_be_bytes(bytes.try_into().unwrap()),
    };
    match data_type {
        Type::Ascii | Type::Bytes | Type::Date | Type::InetAddress | Type::Utf8 | Type::SimpleDate | Type::Time => {
            a.cmp(b)
        }
        Type::Int8 | Type::Int16 => number(a).cmp(&number(b)),
        Type::Tuple(field_types) => {
            let pairs = split_fields(a).unwrap().into_iter().zip(split_fields(b).unwrap());
            let by_field = field_types.iter().zip(pairs).map(|(field_type, pair)| match pair {
                (Some(a), Some(b)) => compare(field_type, a, b),
                (a, b) => a.is_some().cmp(&b.is_some()),
            });
            by_field.fold(Ordering::Equal, Ordering::then)
        }
        Type::Boolean | Type::Counter | Type::Int32 | Type::Integer | Type::Long | Type::Timestamp => {
            number(a).cmp(&number(b))
        }
        Type::Float | Type::Double => match (float(a), float(b)) {
            (a, b) if a.is_nan() || b.is_nan() => a.is_nan().cmp(&b.is_nan()),
            (a, b) => a.total_cmp(&b),
        },
        Type::Decimal => {
            let shift =
                |other: &[u8]| BigInt::from(10).pow((i32::from_be_bytes(other[..4].try_into().unwrap()) + 10) as u32);
            (number(&a[4..]) * shift(b)).cmp(&(number(&b[4..]) * shift(a)))
        }
        Type::TimeUuid => (time(a), signed(a)).cmp(&(time(b), signed(b))),
        Type::Uuid => {
            let rank = |id: &[u8]| (id[6] >> 4, (id[6] >> 4 == 1).then(|| time(id)), id.to_vec());
            rank(a).cmp(&rank(b))
        }
        Type::LexicalUuid => (number(&a[..8]), number(&a[8..])).cmp(&(number(&b[..8]), number(&b[8..]))),
        Type::Reversed(base) => compare(base, b, a),
        Type::List(_) | Type::Set(_) | Type::Map(..) | Type::Elements(_) | Type::Frozen(_) | Type::User(_) => {
            unreachable!("any_type does not generate it")
        }
        Type::Composite(_) | Type::DynamicComposite(_) => {
            let (a, b) = (components(data_type, a), components(data_type, b));
            let by_component = a.iter().zip(&b).map(|((a_type, a, a_end), (b_type, b, b_end))| {
                let by_class = a_type.simple_name().cmp(b_type.simple_name());
                by_class.then_with(|| compare(a_type, a, b)).then(a_end.signum().cmp(&b_end.signum()))
            });
            by_component.fold(Ordering::Equal, Ordering::then).then(a.len().cmp(&b.len()))
        }
    }
}

fn components<'a>(data_type: &Type, mut rest: &'a [u8]) -> Vec<(Type, &'a [u8], i8)> {
    let sized = |rest: &mut &'a [u8]| {
        let length = u16::from_be_bytes(rest.split_off(..2).unwrap().try_into().unwrap());
        rest.split_off(..length as usize).unwrap()
    };
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let part = match data_type {
            Type::Composite(types) => types[parts.len()].clone(),
            Type::DynamicComposite(aliases) if rest[0] == 0x80 => aliases[&rest.split_off(..2).unwrap()[1]].clone(),
            _ => str::from_utf8(sized(&mut rest)).unwrap().parse().unwrap(),
        };
        parts.push((part, sized(&mut rest), *rest.split_off_first().unwrap() as i8));
    }
    parts
}

fn simple_type() -> impl Strategy<Value = Type> {
    use Type::*;
    sample::select(vec![
        Ascii,
        Boolean,
        Bytes,
        Date,
        Decimal,
        Double,
        Float,
        InetAddress,
        Int8,
        Int16,
        Int32,
        Integer,
        LexicalUuid,
        Long,
        SimpleDate,
        Time,
        TimeUuid,
        Utf8,
        Uuid,
    ])
}

fn any_type() -> impl Strategy<Value = Type> {
    let dynamic = collection::btree_map(b'a'..b'e', simple_type(), 1..4).prop_map(Type::DynamicComposite);
    let nested = simple_type().prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|base| Type::Reversed(base.into())),
            collection::vec(inner.clone(), 1..4).prop_map(Type::Tuple),
            collection::vec(inner, 1..4).prop_map(Type::Composite),
        ]
    });
    prop_oneof![3 => simple_type(), 3 => nested, 1 => dynamic]
}

/// Few distinct bytes, so that values often tie or differ late.
fn bytes(length: impl Into<collection::SizeRange>) -> BoxedStrategy<Vec<u8>> {
    collection::vec(sample::select(vec![0, 0, 1, 10, 0x10, 0x7f, 0x80, 0xf8, 0xff, 0xff]), length).boxed()
}

fn sized(value: &[u8]) -> Vec<u8> {
    [&(value.len() as u16).to_be_bytes(), value].concat()
}

fn composite(parts: impl Strategy<Value = Vec<Vec<u8>>> + 'static) -> BoxedStrategy<Vec<u8>> {
    let ends = sample::select(vec![0, 0, 1, 0xff, 5]);
    (parts, 1..4usize, ends)
        .prop_map(|(parts, count, end)| [parts[..count.min(parts.len())].join(&0), vec![end]].concat())
        .boxed()
}

fn value(data_type: &Type) -> BoxedStrategy<Vec<u8>> {
    let filled = match data_type {
        Type::Ascii => "[\0a-b]{1,3}".prop_map(String::into_bytes).boxed(),
        Type::Utf8 => "[\0aé\u{ffff}\u{10000}]{1,3}".prop_map(String::into_bytes).boxed(),
        Type::Bytes => bytes(1..4),
        Type::Integer => prop_oneof![8 => bytes(1..4), 1 => bytes(124..132)].boxed(),
        Type::Decimal => {
            (-2..3i32, bytes(1..3)).prop_map(|(scale, digits)| [&scale.to_be_bytes()[..], &digits].concat()).boxed()
        }
        Type::Boolean => bytes(1),
        Type::Int32 | Type::Float => bytes(4),
        Type::Counter | Type::Date | Type::Double | Type::Long | Type::Timestamp => bytes(8),
        Type::InetAddress => return prop_oneof![bytes(4), bytes(16)].boxed(),
        Type::Uuid | Type::LexicalUuid => bytes(16),
        Type::TimeUuid => (bytes(2), bytes(8))
            .prop_map(|(t, rest)| [vec![t[0], 0, 0, 0, 0, 0, 0x10 | t[1] & 15, 0], rest].concat())
            .boxed(),
        Type::Reversed(base) => return value(base),
        Type::Int8 => return bytes(1),
        Type::Int16 => return bytes(2),
        Type::SimpleDate => return bytes(4),
        Type::Time => return bytes(5).prop_map(|low| [vec![0; 3], low].concat()).boxed(),
        Type::Tuple(field_types) => {
            let fields: Vec<_> = field_types.iter().map(|field_type| proptest::option::of(value(field_type))).collect();
            let pack = |fields: Vec<Option<Vec<u8>>>| {
                let mut tuple = Vec::new();
                fields.iter().for_each(|field| push_field(&mut tuple, field.as_deref()));
                tuple
            };
            fields.prop_map(pack).boxed()
        }
        Type::List(_) | Type::Set(_) | Type::Map(..) | Type::Elements(_) | Type::Frozen(_) | Type::User(_) => {
            unreachable!("any_type does not generate it")
        }
        Type::Composite(types) => {
            composite(types.iter().map(|part| value(part).prop_map(|part| sized(&part))).collect::<Vec<_>>())
        }
        Type::DynamicComposite(aliases) => {
            let part = (sample::select(Vec::from_iter(aliases.clone())), any::<bool>()).prop_flat_map(
                |((alias, data_type), by_alias)| {
                    let header = if by_alias { vec![0x80, alias] } else { sized(data_type.simple_name().as_bytes()) };
                    value(&data_type).prop_map(move |part| [header.clone(), sized(&part)].concat())
                },
            );
            composite(collection::vec(part, 3))
        }
    };
    prop_oneof![1 => Just(Vec::new()), 9 => filled].boxed()
}

fn type_and_values() -> impl Strategy<Value = (Type, Vec<Vec<u8>>)> {
    any_type().prop_flat_map(|data_type| (Just(data_type.clone()), collection::vec(value(&data_type), 12)))
}

#[derive(Default)]
struct Names(Vec<Vec<u8>>);

impl Output for Names {
    fn start_super(&mut self, name: &[u8]) {
        self.0.push(name.to_vec());
    }

    fn column(&mut self, name: &[u8], _: &Cell<'_>) -> bool {
        self.0.push(name.to_vec());
        true
    }
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn byte_order_is_comparator_order((data_type, values) in type_and_values()) {
        prop_assert_eq!(&data_type.to_string().parse::<Type>().unwrap(), &data_type);
        for a in &values {
            for b in &values {
                let encoded = [a, b].map(|value| data_type.sort_key(value).unwrap().to_vec());
                prop_assert_eq!(encoded[0].cmp(&encoded[1]), compare(&data_type, a, b), "{:?} and {:?}", a, b);
            }
        }
    }

    /// Found by fuzzing: a file with sound checksums can still hold what no encoder wrote.
    #[test]
    fn any_bytes_decode_to_a_value_of_bounded_size(data_type in any_type(), encoded in bytes(0..20)) {
        let mut decoded = Default::default();
        data_type.decode(&encoded, &mut decoded);
        prop_assert!(decoded.len() <= 16 * encoded.len());
    }

    #[test]
    fn names_come_back_as_they_were_sent((data_type, mut names) in type_and_values(), is_super: bool) {
        names.retain(|name| !name.is_empty());
        let mut session = Setup::new(32 << 20).open_session(&create_memory_directory()).unwrap();
        let def = ColumnFamilyDef { comparator: data_type.clone(), subcomparator: is_super.then(|| data_type.clone()), ..ColumnFamilyDef::new("Ks", "Cf") };
        block_on(session.add_keyspace(KeyspaceRequest::simple("Ks"), vec![def], CreatorGrants::None)).unwrap();
        session.set_keyspace("Ks").unwrap();
        for (timestamp, name) in (0..).zip(&names) {
            let column = Column { name, value: Some(b"v"), timestamp: Some(timestamp), ttl: None };
            let _ = block_on(session.write(|write| write.row("Cf", b"k", |row| row.put(is_super.then_some(name), &[column])).map(|()| Consistency::One))).unwrap();
        }
        session.db().store().get_lsm().unwrap().flush().unwrap();

        // Of names that compare equal, the newest is the one whose original name counts.
        names.reverse();
        names.sort_by(|a, b| compare(&data_type, a, b));
        names.dedup_by(|a, b| compare(&data_type, a, b).is_eq());
        let expected: Vec<_> = names.iter().flat_map(|name| vec![name.clone(); 1 + usize::from(is_super)]).collect();
        let mut read = Names::default();
        let path = Path { family: "Cf", ..Path::default() };
        block_on(session.read(path, &Slice::all().into(), Consistency::One).unwrap().keys(&[b"k"], &mut read)).unwrap();
        prop_assert_eq!(read.0, expected);
    }

    #[test]
    fn rows_sort_by_token_then_key(a in "[a\u{0}\u{e000}\u{10000}]{1,3}", b in bytes(1..20)) {
        let keys = [a.as_bytes(), &b, &a.as_bytes()[..a.floor_char_boundary(a.len() - 1).max(1)], "\u{e000}".as_bytes()];
        for partitioner in Partitioner::ALL {
            let rank = |key: &[u8]| {
                let token = partitioner.token_text(key);
                match partitioner {
                    Partitioner::Murmur3 | Partitioner::Random => (token.parse().unwrap(), Vec::new(), key.to_vec()),
                    _ => (BigInt::ZERO, token.encode_utf16().collect(), key.to_vec()),
                }
            };
            for other in keys {
                let ids = [keys[0], other].map(|key| partitioner.decorated_key(key));
                prop_assert_eq!(ids[0][..].cmp(&ids[1]), rank(keys[0]).cmp(&rank(other)));
                prop_assert_eq!(partitioner.key_of(&ids[1]), other);
            }
        }
    }
}

#[test]
fn widening_a_comparator_keeps_the_encoding() {
    let [narrow, wide] =
        ["CompositeType(AsciiType)", "CompositeType(BytesType, LongType)"].map(|text| text.parse::<Type>().unwrap());
    assert!(wide.is_compatible_with(&narrow) && !narrow.is_compatible_with(&wide));
    assert_eq!(wide.sort_key(b"\0\x02a\0\0").unwrap(), narrow.sort_key(b"\0\x02a\0\0").unwrap());
}

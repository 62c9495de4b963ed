use proptest::prelude::*;

use super::Type;

fn parse_type(name: &str) -> Type {
    name.parse().unwrap()
}

const DYNAMIC: &str = "DynamicCompositeType(s=>UTF8Type)";

#[test]
fn text_and_value_convert_both_ways() {
    for (name, text, value) in [
        ("AsciiType", "a b", "612062"),
        ("BooleanType", "true", "01"),
        ("BytesType", "00ff", "00ff"),
        ("DecimalType", "-0.050", "00000003ce"),
        ("DecimalType", "12.5", "000000017d"),
        ("DecimalType", "1E-2147483647", "7fffffff01"),
        ("DoubleType", "0.001", "3f50624dd2f1a9fc"),
        ("DoubleType", "1.0E7", "416312d000000000"),
        ("DoubleType", "-Infinity", "fff0000000000000"),
        ("FloatType", "1.25E-4", "3903126f"),
        ("FloatType", "-0.0", "80000000"),
        ("InetAddressType", "10.0.0.1", "0a000001"),
        ("InetAddressType", "0:0:0:0:0:0:0:1", "00000000000000000000000000000001"),
        ("Int32Type", "-2", "fffffffe"),
        ("IntegerType", "128", "0080"),
        ("LongType(reversed=true)", "1", "0000000000000001"),
        ("LongType", "", ""),
        ("TimeUUIDType", "13814000-1dd2-11b2-8080-808080808080", "138140001dd211b28080808080808080"),
        ("CompositeType(UTF8Type,Int32Type)", r"a\:b:7", "0003613a620000040000000700"),
        ("CompositeType(UTF8Type,UTF8Type)", r"\!:!!", "00015c0000012100"),
        ("CompositeType(UTF8Type,UTF8Type)", "a:!", "00016101"),
        (DYNAMIC, "s@a@b:LongType@", "807300036140620000084c6f6e6754797065000000"),
    ] {
        assert_eq!(parse_type(name).from_text(text).map(hex::encode).as_deref(), Ok(value), "{name} {text}");
        assert_eq!(parse_type(name).text(&hex::decode(value).unwrap()), text, "{name}");
    }
}

#[test]
fn other_spellings_are_read() {
    for (name, text, same_as) in [
        ("BooleanType", "FALSE", "false"),
        ("DateType", "1970-01-01 01:00+0100", "0"),
        ("DateType", "1970-01-01T00:00:01.5Z", "1500"),
        ("DateType", "1970-01-02-0100", "90000000"),
        ("TimestampType", "1969-12-31T23:59:59Z", "-1000"),
        ("DecimalType", "1.25e1", "12.5"),
        ("DoubleType", " 2d", "2.0"),
        ("InetAddressType", "::1", "0:0:0:0:0:0:0:1"),
    ] {
        assert_eq!(
            parse_type(name).from_text(text).unwrap(),
            parse_type(name).from_text(same_as).unwrap(),
            "{name} {text}"
        );
    }
    assert_eq!(Type::Decimal.text(&Type::Decimal.from_text("12e2").unwrap()), "1200");
}

#[test]
fn a_time_makes_a_new_uuid_of_that_time() {
    let [first, second] = [(); 2].map(|()| Type::TimeUuid.from_text("1970-01-01Z").unwrap());
    assert_eq!(hex::encode(&first[..8]), "138140001dd211b2");
    assert_ne!(first, second);
    assert!(Type::Uuid.from_text("now").unwrap()[6..8] > first[6..8]);
}

#[test]
fn bad_text_is_refused_with_the_cause() {
    for (name, text, cause) in [
        ("AsciiType", "é", "below 0x80"),
        ("BytesType", "abc", "as hex bytes"),
        ("DateType", "2013-02-30", "as DateType"),
        ("DecimalType", ".-5", "as DecimalType"),
        ("DecimalType", "1e-9223372036854775808", "as DecimalType"),
        ("InetAddressType", "localhost", "as InetAddressType"),
        ("Int32Type", "2147483648", "as Int32Type"),
        ("IntegerType", "1_0", "as IntegerType"),
        ("TimeUUIDType", "13814000-1dd2-41b2-8080-808080808080", "version 1"),
        ("TimeUUIDType", "900000000000000", "as TimeUUIDType"),
        ("CompositeType(UTF8Type)", "a:b", "more than the 1 components"),
        ("CompositeType(UTF8Type)", "!", "only follow"),
        ("CompositeType(UTF8Type)", &"a".repeat(65_536), "limit of 65535"),
        (DYNAMIC, "a", "alias@value"),
        (DYNAMIC, "x@a", "neither an alias nor a type"),
    ] {
        let error = parse_type(name).from_text(text).unwrap_err();
        assert!(error.contains(cause), "{name}: {error}");
    }
}

proptest! {
    #[test]
    fn any_composite_of_text_survives(parts in prop::array::uniform3(r"[a:!\\@]{0,4}")) {
        let sized = parts.map(|part| [&[0, part.len() as u8], part.as_bytes(), &[0]].concat());
        let composite = parse_type("CompositeType(UTF8Type,UTF8Type,UTF8Type)");
        prop_assert_eq!(composite.from_text(&composite.text(&sized.concat())), Ok(sized.concat()));
    }

    #[test]
    fn any_whole_second_and_any_double_survive(second in 0..4_000_000_000_i64, double in any::<f64>()) {
        for (data_type, value) in [(Type::Date, (second * 1000).to_be_bytes()), (Type::Double, double.to_be_bytes())] {
            prop_assert_eq!(data_type.from_text(&data_type.text(&value)), Ok(value.to_vec()));
        }
    }
}

//! A type string, then a zero byte and a value of that type.

#![no_main]

use ilion::model::ordered::SmallBytes;
use ilion::model::types::Type;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let Some(data_type) = parts.next().and_then(|text| str::from_utf8(text).ok()?.parse::<Type>().ok()) else { return };
    // The catalog stores this form, so it must parse again.
    assert_eq!(data_type.to_string().parse(), Ok(data_type.clone()));

    let value = parts.next().unwrap_or_default();
    data_type.text(value);
    // A name is at most this long.
    if data_type.validate(value).is_ok() && value.len() <= u16::MAX.into() {
        let (mut encoded, mut decoded) = (SmallBytes::new(), SmallBytes::new());
        if data_type.encode(value, &mut encoded) {
            data_type.decode(&encoded, &mut decoded);
            assert_eq!(decoded[..], *value);
        }
    }
});

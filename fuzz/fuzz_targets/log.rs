//! A commit log segment with edits, perhaps cut short.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (bool, u16, &[u8])| {
    let (salvages, length, edits) = input;
    let files = ilion_fuzz::copy_sample(false, |name, bytes| {
        if name.ends_with(".log") {
            ilion_fuzz::overwrite(bytes, edits);
            bytes.truncate(length.into());
        }
    });
    ilion_fuzz::use_damaged(files, salvages);
});

//! A table file, or the manifest, with edits.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (bool, u8, &[u8])| {
    let (salvages, chosen, edits) = input;
    let mut numbers = 0..;
    let files = ilion_fuzz::copy_sample(true, |_, bytes| {
        if numbers.next() == Some(chosen % 16) {
            ilion_fuzz::overwrite(bytes, edits);
        }
    });
    ilion_fuzz::use_damaged(files, salvages);
});

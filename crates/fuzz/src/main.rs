//! The entry for `cargo fuzz`.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    drawgate_fuzz::feed(input);
});

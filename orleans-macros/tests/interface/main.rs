//! What `#[orleans::interface]` accepts, and what it says of each mistake.
#![deny(warnings, missing_docs)]

pub mod awkward;

/// After changing a message, run this with `TRYBUILD=overwrite` and read the difference.
#[test]
fn each_mistake_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/interface/mistakes/*.rs");
}

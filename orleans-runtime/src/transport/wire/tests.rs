use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::frame::{ERROR_KINDS, OUTCOMES};
use super::*;

pub(super) const LIMIT: usize = 1 << 20;

pub(super) fn only_frame(bytes: &[u8]) -> Frame<'_> {
    let (frame, len) = next_frame(bytes, LIMIT).unwrap().unwrap();
    assert_eq!(len, bytes.len());
    frame
}

fn only_request(bytes: &[u8]) -> Request<'_> {
    match only_frame(bytes) {
        Frame::Request(request) => request,
        other => panic!("{other:?}"),
    }
}

fn framed(frame: &[u8]) -> Vec<u8> {
    [&(frame.len() as u32).to_le_bytes(), frame].concat()
}

pub(super) fn refusal(frame: &[u8]) -> String {
    next_frame(&framed(frame), LIMIT).unwrap_err().to_string()
}

pub(super) fn append<T>(bytes: &[u8], result: T) -> impl FnOnce(&mut Vec<u8>) -> Result<T, Error> {
    move |out| {
        out.extend(bytes);
        Ok(result)
    }
}

#[test]
fn what_a_later_version_adds_is_passed_over() {
    let bytes = framed(b"\x05\x01\x00\x00\x01k\x63\x03new\x01\x04\x01a\x01b\x00\xa0");
    let request = only_request(&bytes);
    let (name, value) = ("a", "b");
    let fields = [Field::Unknown, Field::Header { name, value }];
    assert!(request.fields().eq(fields));
    assert_eq!(request.arguments, b"\xa0");

    let bytes = framed(b"\x0a\x01\x63\x63\x02ohmore");
    let Frame::Failure { error, .. } = only_frame(&bytes) else {
        panic!("not a failure");
    };
    assert_eq!(format!("{error:?}"), "oh (Failed, Unknown)");
    assert!(check_preamble(b"ORLN\x01\x09").unwrap());
}

#[test]
fn a_preamble_is_judged_as_early_as_it_can_be() {
    let refusal = |bytes: &[u8]| check_preamble(bytes).unwrap_err().to_string();
    assert!((0..6).all(|len| !check_preamble(&PREAMBLE[..len]).unwrap()));
    assert!(refusal(b"G").contains("does not speak"));
    assert!(refusal(b"\x16").contains("TLS"));
    assert!(refusal(b"ORLN\x02\x03").contains("offered 2 to 3, expected 1"));
}

#[test]
fn limits_hold_when_reading() {
    let error = next_frame(&[0xff; 4], LIMIT).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert!(refusal(b"").contains("ends in the middle"));
    assert!(refusal(b"\x63").contains("unknown frame kind 99"));
    assert!(refusal(b"\x04\x80\x08\x01a\x01b").contains("over 1024 methods"));
    assert!(refusal(b"\x05\x01\x00\x00\x81\x08").contains("a key of 1025 bytes"));
    assert!(refusal(b"\x05\x01\x00\x00\x01\xff\x00").contains("not valid UTF-8"));
    assert!(refusal(b"\x07\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02").contains("64 bits"));
    let many_fields = [
        &b"\x05\x01\x00\x00\x00"[..],
        &b"\x63\x00".repeat(MAX_FIELDS),
    ];
    assert!(refusal(&many_fields.concat()).contains("a set of headers"));
}

#[test]
fn a_frame_over_a_limit_leaves_nothing_behind() {
    let long = "x".repeat(MAX_FIELDS);
    let mut out = b"kept".to_vec();
    let mut request = |key: &str, header: &str, arguments: &[u8]| {
        let mut request = RequestWriter::new(&mut out, 1, false, 0, Duration::MAX, key)?;
        request.header("name", header);
        request.finish(4, append(arguments, ()))
    };
    let results = [
        request(&long, "", b""),
        request("", &long, b""),
        request("", "", b"12345"),
        Frame::encode_define(&mut out, 0, "", &long),
        ReplyWriter::new(&mut out, 1).returned(4, append(b"12345", true)),
    ];
    for result in results {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::TooLarge);
    }
    assert_eq!(out, b"kept");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_request_comes_back_equal_and_only_when_whole(
        (id, one_way, method, micros) in any::<(u64, bool, usize, u64)>(),
        key in ".{0,200}",
        headers in prop::collection::vec((".{0,8}", ".{0,100}"), 0..4),
        arguments: Vec<u8>,
    ) {
        let timeout = Duration::from_micros(micros);
        let mut bytes = Vec::new();
        let mut writer = RequestWriter::new(&mut bytes, id, one_way, method, timeout, &key)?;
        headers.iter().for_each(|(name, value)| writer.header(name, value));
        writer.finish(LIMIT, append(&arguments, ()))?;

        let got = only_request(&bytes);
        prop_assert_eq!(
            (got.id, got.one_way, got.method, got.timeout, got.key, got.arguments),
            (id, one_way, method, timeout, &*key, &*arguments)
        );
        let fields = headers.iter().map(|(name, value)| Field::Header { name, value });
        prop_assert!(got.fields().eq(fields));
        for len in 0..bytes.len() {
            prop_assert!(next_frame(&bytes[..len], LIMIT)?.is_none());
        }
    }

    #[test]
    fn an_error_comes_back_equal(
        kind in prop::sample::select(&ERROR_KINDS[..]),
        outcome in prop::sample::select(&OUTCOMES[..]),
        message: String,
    ) {
        let sent = Error::new(kind, outcome, message);
        let mut bytes = Vec::new();
        ReplyWriter::new(&mut bytes, 7).failure(&sent);
        let Frame::Failure { id: 7, error } = only_frame(&bytes) else {
            panic!("not a failure");
        };
        prop_assert_eq!(format!("{error:?}"), format!("{sent:?}"));
    }

    #[test]
    fn damaged_frames_are_read_or_refused(damage: Vec<(prop::sample::Index, u8)>) {
        let mut bytes: Vec<_> = crate::golden::frames().flat_map(|(_, frame)| frame).collect();
        for (at, byte) in damage.into_iter().take(3) {
            *at.get_mut(&mut bytes) = byte;
        }
        let mut input = &bytes[..];
        while let Ok(Some((_, len))) = next_frame(input, LIMIT) {
            prop_assert!((PREFIX + 1..=input.len()).contains(&len));
            input = &input[len..];
        }
    }
}

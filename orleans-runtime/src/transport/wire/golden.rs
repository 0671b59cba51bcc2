//! The format against its committed samples.

use std::collections::BTreeSet;
use std::time::Duration;

use orleans_core::Outcome;

use super::frame::{ERROR_KINDS, OUTCOMES};
use super::tests::{LIMIT, append, only_frame, refusal};
use super::*;
use crate::engine::Origin;
use crate::silo::Silo;
use crate::{golden, inspect};

/// What the samples say, in their order.
fn written_from_their_meaning() -> Vec<u8> {
    let mut bytes = Vec::new();
    let out = &mut bytes;
    let hello = Hello {
        role: Role::Silo,
        features: 0,
        max_message: 16 << 20,
        heartbeat_timeout: Duration::from_secs(10),
        identity: (*b"id").into(),
    };
    hello.encode(out);
    Frame::encode_define(out, 0, "account", "deposit").unwrap();
    for (id, one_way) in [(1, false), (300, true)] {
        let timeout = Duration::from_secs(30);
        let mut request = RequestWriter::new(out, id, one_way, 0, timeout, "alice").unwrap();
        if one_way {
            request.header("a", "bc");
        }
        request.finish(LIMIT, append(b"\xa0", ())).unwrap();
    }
    Frame::encode_cancel(out, 1);
    for is_value in [true, false] {
        let reply = ReplyWriter::new(out, 1);
        reply.returned(LIMIT, append(b"\x0a", is_value)).unwrap();
    }
    let panicked = Error::new(ErrorKind::Panicked, Outcome::Ran, "oh");
    ReplyWriter::new(out, 1).failure(&panicked);
    ReplyWriter::new(out, 300).accepted();
    let item_bytes = Frame::encode_item(out, 1, LIMIT, append(b"\x0a", ()));
    assert_eq!(item_bytes.unwrap(), 1);
    Frame::encode_end(out, 1, None);
    Frame::encode_end(out, 1, Some(&panicked));
    let (items, credited) = (128, 5);
    Frame::encode_credit(
        out,
        1,
        Credit {
            items,
            bytes: credited,
        },
    );
    Frame::encode_heartbeat(out);
    let goodbye = Goodbye {
        first_not_run: 2,
        reason: Error::not_run(ErrorKind::ShuttingDown, "bye"),
    };
    goodbye.encode(out);
    let client_hello = Hello {
        role: Role::Client,
        features: Hello::CLUSTER,
        identity: Box::default(),
        ..hello
    };
    client_hello.encode(out);
    ReplyWriter::new(out, 1).redirect();
    let follow = append(b"\xa1\x66follow\xa1\x68question\x01", ());
    Frame::encode_control(out, LIMIT, follow).unwrap();
    let mut request = RequestWriter::new(out, 2, false, 0, Duration::ZERO, "").unwrap();
    request.urgent();
    request.on_behalf_of("192.0.2.1:4000", false, b"der");
    request.origin(300, 7, 2 << 64 | 1);
    request.finish(LIMIT, append(b"\xa0", ())).unwrap();
    let mut request = RequestWriter::new(out, 3, false, 0, Duration::ZERO, "").unwrap();
    request.urgent();
    request.cascade(3);
    request.finish(LIMIT, append(b"\xa0", ())).unwrap();
    let mut request = RequestWriter::new(out, 4, true, 0, Duration::ZERO, "").unwrap();
    request.accepted();
    request.caller(18, "cart", "a");
    request.unsampled();
    request.finish(LIMIT, append(b"\xa0", ())).unwrap();
    bytes
}

fn write_again(frame: Frame<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
    match frame {
        Frame::Hello(hello) => hello.encode(out),
        Frame::Goodbye(goodbye) => goodbye.encode(out),
        Frame::Heartbeat => Frame::encode_heartbeat(out),
        Frame::Define {
            index,
            interface,
            method,
        } => Frame::encode_define(out, index, interface, method)?,
        Frame::Request(request) => write_request_again(&request, out)?,
        Frame::Cancel { id } => Frame::encode_cancel(out, id),
        Frame::Value { id, message } => {
            ReplyWriter::new(out, id).returned(LIMIT, append(message, true))?
        }
        Frame::AppError { id, message } => {
            ReplyWriter::new(out, id).returned(LIMIT, append(message, false))?
        }
        Frame::Failure { id, error } => ReplyWriter::new(out, id).failure(&error),
        Frame::Accepted { id } => ReplyWriter::new(out, id).accepted(),
        Frame::Redirect { id } => ReplyWriter::new(out, id).redirect(),
        Frame::Item { id, message } => {
            Frame::encode_item(out, id, LIMIT, append(message, ())).map(drop)?
        }
        Frame::End { id, error } => Frame::encode_end(out, id, error.as_ref()),
        Frame::Credit { id, credit } => Frame::encode_credit(out, id, credit),
        Frame::Control { message } => Frame::encode_control(out, LIMIT, append(message, ()))?,
    }
    Ok(())
}

fn write_request_again(it: &Request<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
    let mut writer = RequestWriter::new(out, it.id, it.one_way, it.method, it.timeout, it.key)?;
    for field in it.fields() {
        match field {
            Field::Header { name, value } => writer.header(name, value),
            Field::Urgent => writer.urgent(),
            Field::OnBehalfOf {
                addr,
                is_silo,
                certificate,
            } => writer.on_behalf_of(addr, is_silo, certificate),
            Field::Origin { silo, call, grains } => writer.origin(silo, call, grains),
            Field::Cascade(depth) => writer.cascade(depth),
            Field::Caller {
                code,
                interface,
                key,
            } => writer.caller(code, interface, key),
            Field::Unsampled => writer.unsampled(),
            Field::Accepted => writer.accepted(),
            Field::Unknown => panic!("a field of the sample is no longer known"),
        }
    }
    writer.finish(LIMIT, append(it.arguments, ()))
}

#[test]
fn frames_are_written_as_the_samples_are() {
    assert_eq!(&PREAMBLE, b"ORLN\x01\x01");
    let written = written_from_their_meaning();
    let mut rest = &written[..];
    for (name, sample) in golden::frames() {
        assert_eq!(rest.split_off(..sample.len()), Some(&sample[..]), "{name}");
    }
    assert_eq!(rest, b"");
}

#[test]
fn the_samples_are_read_with_nothing_lost() {
    for (name, sample) in golden::frames() {
        let mut again = Vec::new();
        write_again(only_frame(&sample), &mut again).unwrap();
        assert_eq!(again, sample, "{name}");
    }
}

#[test]
fn every_kind_of_frame_has_a_sample() {
    let sampled: BTreeSet<u8> = golden::frames().map(|(_, bytes)| bytes[PREFIX]).collect();
    for kind in (0..=u8::MAX).filter(|kind| !sampled.contains(kind)) {
        assert!(refusal(&[kind]).contains("unknown frame kind"), "{kind}");
    }
}

#[test]
fn the_codes_of_errors_are_fixed() {
    assert_eq!(
        format!("{ERROR_KINDS:?} {OUTCOMES:?}"),
        "[Failed, Timeout, Overloaded, Deadlock, Panicked, ActivationFailed, UnknownInterface, \
         UnknownMethod, Codec, TooLarge, Unavailable, ShuttingDown, Conflict, Storage, Denied, \
         Config, Aborted] [Unknown, NotRun, Ran]"
    );
    assert!(ErrorKind::ALL.iter().all(|kind| ERROR_KINDS.contains(kind)));
}

#[tokio::test]
async fn a_grains_bits_in_a_chain_are_fixed() {
    let silo = Silo::builder().start().await.unwrap();
    let entry = silo.client().node.entry(&inspect::INTERFACE, b"alice");
    let (silo, call, sample) = (0, 0, golden::message::<u128>("chain"));
    for bit in (0..128).map(|place| 1 << place) {
        let grains = !bit;
        let is_needed = !Origin { silo, call, grains }.may_hold(&entry);
        assert_eq!(is_needed, sample & bit != 0);
    }
}

#[test]
fn a_broadcasts_notices_are_fixed() {
    golden::assert_kept_by::<Vec<crate::Notice<u64>>>("notices");
}

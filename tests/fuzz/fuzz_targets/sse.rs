//! However a stream is cut up, the decoder reads it as the HTML standard says, within its limit.
#![no_main]

use std::time::Duration;

use bytes::Bytes;
use wicket_protocol::sse::{Decoder, Event, encode};

const NO_LIMIT: usize = 1 << 30;
/// What the decoder allows beyond its limit, for a field's name.
const SLACK: usize = 16;

#[derive(Debug, Default, PartialEq)]
struct Reading {
    events: Vec<Event>,
    last_id: Option<Vec<u8>>,
    retry: Option<Duration>,
    too_large: bool,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chunk, limit, stream @ ..] = input else { return };
    let (chunk, limit) = (usize::from(chunk % 32) + 1, usize::from(*limit));

    let expected = by_the_standard(stream);
    assert_eq!(decode(stream, usize::MAX, NO_LIMIT), expected);
    assert_eq!(decode(stream, chunk, NO_LIMIT), expected);

    let limited = decode(stream, chunk, limit);
    assert_eq!(limited, decode(stream, usize::MAX, limit));
    assert!(limited.events.iter().all(|event| event.data.len() <= limit + SLACK));
    assert!(expected.events.starts_with(&limited.events));
    assert!(if limited.too_large { stream.len() > limit } else { limited == expected });

    let flat = stream.iter().map(|&byte| if b"\r\n".contains(&byte) { b' ' } else { byte });
    let event = Event { name: Vec::new(), data: flat.collect() };
    assert_eq!(decode(&encode(stream), chunk, stream.len()).events, [event]);
});

fn decode(stream: &[u8], chunk: usize, limit: usize) -> Reading {
    let (mut decoder, mut events, mut too_large) = (Decoder::default(), Vec::new(), false);
    for mut piece in stream.chunks(chunk).map(Bytes::copy_from_slice) {
        while !too_large && !piece.is_empty() {
            match decoder.next(&mut piece, limit) {
                Ok(event) => events.extend(event),
                Err(_) => too_large = true,
            }
        }
    }
    Reading { events, last_id: decoder.last_id, retry: decoder.retry, too_large }
}

/// "Interpreting an event stream", on a whole stream. Each byte stands as one character.
fn by_the_standard(stream: &[u8]) -> Reading {
    let stream = stream.strip_prefix("\u{feff}".as_bytes()).unwrap_or(stream);
    let text: String = stream.iter().copied().map(char::from).collect();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let bytes = |text: &str| text.chars().map(|letter| letter as u8).collect::<Vec<u8>>();

    let mut reading = Reading::default();
    let (mut name, mut id, mut data) = ("", "", Vec::new());
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                reading.last_id = (!id.is_empty()).then(|| bytes(id));
                if !data.is_empty() {
                    let name = bytes(if name == "message" { "" } else { name });
                    reading.events.push(Event { name, data: bytes(&data.join("\n")).into() });
                }
                (name, data) = ("", Vec::new());
            }
            "event" => name = value,
            "data" => data.push(value),
            "id" if !value.contains('\0') => id = value,
            "retry" if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                reading.retry = value.parse().ok().map(Duration::from_millis).or(reading.retry);
            }
            _ => {}
        }
    }
    reading
}

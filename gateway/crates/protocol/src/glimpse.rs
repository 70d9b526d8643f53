//! Finds the id of a message that is too large or too broken to parse, so that the side that waits
//! for it gets an error at once. Nothing else is ever decided from a glimpse.

use super::Json;
use super::message::is_id;

/// Enough for any id that the gateway accepts, with its key.
const MAX_MEMBER_BYTES: usize = 1100;

#[derive(Debug, Default)]
pub struct Glimpse {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the top-level member being read, without whitespace.
    member: Vec<u8>,
    id: Option<Json>,
    has_method: bool,
    has_version: bool,
}

impl Glimpse {
    pub fn of(bytes: &[u8]) -> Self {
        let mut glimpse = Self::default();
        glimpse.feed(bytes);
        glimpse
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                self.keep(byte);
                continue;
            }
            match byte {
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' | b',' => {
                    if self.depth == 1 {
                        self.end_member();
                    }
                    self.depth = self.depth.saturating_sub(usize::from(byte != b','));
                }
                _ if byte.is_ascii_whitespace() => {}
                _ => {
                    self.in_string = byte == b'"';
                    self.keep(byte);
                }
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.member.len() < MAX_MEMBER_BYTES {
            self.member.push(byte);
            self.has_method |= self.member == br#""method":"#;
            self.has_version |= self.member == br#""jsonrpc":"#;
        }
    }

    fn end_member(&mut self) {
        if let Some(value) = self.member.strip_prefix(br#""id":"#) {
            self.id = Json::parse(value.to_vec().into()).ok().filter(is_id);
        }
        self.member.clear();
    }

    /// False for other output, such as a record that a server prints.
    pub fn is_json_rpc(&self) -> bool {
        self.has_version
    }

    pub fn request_id(&self) -> Option<Json> {
        self.id.clone().filter(|_| self.has_method)
    }

    pub fn response_id(&self) -> Option<Json> {
        self.id.clone().filter(|_| !self.has_method)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_top_level_id_only() {
        let glimpse = Glimpse::of(br#"{"result":{"id":1,"method":"\",\"id\":2,"}, "id" : "a,b"}"#);
        assert_eq!(glimpse.response_id(), Some("a,b".into()));
        assert_eq!(glimpse.request_id(), None);
    }

    #[test]
    fn reads_a_message_that_was_cut_short() {
        assert_eq!(
            Glimpse::of(br#"{"id":7,"method":"x","params":{"a":"#).request_id(),
            Some(Json::of(&7))
        );
    }
}

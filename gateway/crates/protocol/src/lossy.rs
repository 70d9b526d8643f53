//! Makes readable what a server has encoded wrongly. Plugins and the client then see the same text.

use bytes::Bytes;

use super::Json;

/// Without a byte order mark, and with U+FFFD for what is not UTF-8.
pub fn decode(message: Bytes) -> Bytes {
    let text = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&message);
    if str::from_utf8(text).is_ok() {
        return message.slice(message.len() - text.len()..);
    }
    String::from_utf8_lossy(text).into_owned().into()
}

impl Json {
    /// A copy with U+FFFD for each escaped half of a surrogate pair, as a text that was cut short has.
    pub fn with_whole_characters(&self) -> Self {
        let (mut text, mut rest) = (String::with_capacity(self.as_str().len()), self.as_str());
        let unit =
            |escape: &str| u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok();
        while let Some(at) = rest.find('\\') {
            let (before, escape) = rest.split_at(at);
            let (length, is_lone) = match unit(escape) {
                Some(0xd800..0xdc00) if matches!(unit(&escape[6..]), Some(0xdc00..0xe000)) => {
                    (12, false)
                }
                Some(0xd800..0xe000) => (6, true),
                _ => (2, false),
            };
            text.extend([before, if is_lone { "\\ufffd" } else { &escape[..length] }]);
            rest = &escape[length..];
        }
        Self::parse((text + rest).into()).expect("only escapes were replaced")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_halves_are_replaced() {
        let given = r#"["\ud83d","\uDE00\ud83d\ude00","\\ud83d\ud83d\n\u00e9"]"#;
        let wanted = r#"["\ufffd","\ufffd\ud83d\ude00","\\ud83d\ufffd\n\u00e9"]"#;
        assert_eq!(Json::parse(given.into()).unwrap().with_whole_characters().as_str(), wanted);
    }
}

//! Keeps the secrets in a plugin's configuration out of what the plugin says.

use super::{Answer, Reason, Review, Verdict};

/// A shorter beginning of a secret could be any text, and tells little.
const MIN_CUT_BYTES: usize = 4;
const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Secrets(Vec<Secret>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Secret {
    text: String,
    shown: String,
    hidden: Hidden,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hidden {
    Anywhere,
    /// Only between quotation marks, so that a short one leaves ordinary words alone.
    WhereQuoted,
}

impl Secrets {
    /// A plugin may quote a secret as it is, as JSON, or as Rust prints it.
    pub fn add(&mut self, secret: &str, shown: &str, hidden: Hidden) {
        let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let as_json = inside(serde_json::Value::from(secret).to_string());
        for text in [secret.to_owned(), as_json, inside(format!("{secret:?}"))] {
            let secret = Secret { text, shown: shown.into(), hidden };
            if !secret.text.is_empty() && !self.0.contains(&secret) {
                self.0.push(secret);
            }
        }
    }

    pub fn conceal(&self, text: &str) -> String {
        let (mut concealed, mut at) = (String::new(), 0);
        while let Some(next) = text[at..].chars().next() {
            let found = self.0.iter().filter_map(|it| Some((it.length_at(text, at)?, &it.shown)));
            match found.max_by_key(|(length, _)| *length) {
                Some((length, shown)) => {
                    concealed.push_str(shown);
                    at += length;
                }
                None => {
                    concealed.push(next);
                    at += next.len_utf8();
                }
            }
        }
        concealed
    }

    pub(crate) fn conceal_in_answer(&self, answer: &mut Answer) {
        match &mut answer.verdict {
            Verdict::Allow => {}
            Verdict::Deny(reason) => self.conceal_in(reason),
            Verdict::Ask(approval) => self.conceal_in(&mut approval.reason),
        }
        answer.charges.iter_mut().for_each(|quota| self.conceal_in(&mut quota.when_exceeded));
    }

    pub(crate) fn conceal_in_review(&self, review: &mut Review) {
        if let Review::Withhold(reason) = review {
            self.conceal_in(reason);
        }
    }

    fn conceal_in(&self, reason: &mut Reason) {
        if !self.0.is_empty() {
            reason.message = self.conceal(&reason.message);
        }
    }
}

impl Secret {
    /// How many of its bytes stand there, if that is all of them or the message was cut in it.
    fn length_at(&self, message: &str, at: usize) -> Option<usize> {
        let (before, rest) = message.split_at(at);
        let shared = rest.chars().zip(self.text.chars()).take_while(|(one, other)| one == other);
        let length = shared.map(|(letter, _)| letter.len_utf8()).sum();
        let after = &rest[length..];
        let is_cut = length >= MIN_CUT_BYTES && after.starts_with('…');
        let is_quoted = before.ends_with(QUOTES) && (is_cut || after.starts_with(QUOTES));
        let counts = self.hidden == Hidden::Anywhere || is_quoted;
        (counts && (is_cut || length == self.text.len())).then_some(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_whole_escaped_or_cut() {
        let mut secrets = Secrets::default();
        secrets.add("opén \"sesame\"", "${KEY}", Hidden::Anywhere);
        secrets.add("be", "${PIN}", Hidden::WhereQuoted);
        for (said, shown) in [
            ("must be opén \"sesame\"!", "must be ${KEY}!"),
            (r#"["opén \"sesame\"","be"]"#, r#"["${KEY}","${PIN}"]"#),
            ("must be `opén \"se…`", "must be `${KEY}…`"),
            ("must be `be`", "must be `${PIN}`"),
            ("opén doors, op…", "opén doors, op…"),
        ] {
            assert_eq!(secrets.conceal(said), shown);
        }
    }
}

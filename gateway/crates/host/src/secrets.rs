//! Keeps the secrets in a plugin's configuration out of what the plugin says.

use super::{Answer, Reason, Review, Verdict};

/// A shorter line of a secret, or a shorter beginning, could be any text and tells little.
const MIN_LINE_BYTES: usize = 8;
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
    /// Also its beginning, before a `…`. Never for a text that a caller can shape: they could
    /// find the secret by trying one letter after another.
    EvenIfCut,
}

impl Secrets {
    /// A plugin may quote a secret as it is, as JSON, or as Rust prints it. Its output is logged
    /// line by line.
    pub fn add(&mut self, secret: &str, shown: &str, hidden: Hidden) {
        let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let as_json = inside(serde_json::Value::from(secret).to_string());
        let forms = [secret.to_owned(), as_json, inside(format!("{secret:?}"))];
        let lines = secret.lines().map(str::trim).filter(|it| it.len() >= MIN_LINE_BYTES);
        for text in forms.into_iter().chain(lines.map(Into::into)) {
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
    /// How many of its bytes stand there, if they are to be hidden.
    fn length_at(&self, message: &str, at: usize) -> Option<usize> {
        let (before, rest) = message.split_at(at);
        let shared = rest.chars().zip(self.text.chars()).take_while(|(one, other)| one == other);
        let length = shared.map(|(letter, _)| letter.len_utf8()).sum();
        let (is_whole, after) = (length == self.text.len(), &rest[length..]);
        let is_hidden = match self.hidden {
            Hidden::Anywhere => is_whole,
            Hidden::WhereQuoted => {
                is_whole && before.ends_with(QUOTES) && after.starts_with(QUOTES)
            }
            Hidden::EvenIfCut => is_whole || (length >= MIN_CUT_BYTES && after.starts_with('…')),
        };
        is_hidden.then_some(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_form_and_a_guess_at_its_start_is_not() {
        let mut secrets = Secrets::default();
        secrets.add("opén \"sesame\"", "${KEY}", Hidden::Anywhere);
        secrets.add("first line\r\nsecond line\n", "${PEM}", Hidden::Anywhere);
        secrets.add("be", "${PIN}", Hidden::WhereQuoted);
        secrets.add("abracadabra", "${LONG}", Hidden::EvenIfCut);
        for (said, shown) in [
            ("must be opén \"sesame\"!", "must be ${KEY}!"),
            (r#"["opén \"sesame\"","be"]"#, r#"["${KEY}","${PIN}"]"#),
            ("using second line", "using ${PEM}"),
            ("must be `be`", "must be `${PIN}`"),
            ("`opén \"se…` is refused", "`opén \"se…` is refused"),
            ("`abraca…` is no number", "`${LONG}…` is no number"),
        ] {
            assert_eq!(secrets.conceal(said), shown);
        }
    }
}

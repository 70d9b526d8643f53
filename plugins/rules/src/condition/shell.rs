//! `runs_only`: whether a shell would run nothing but the allowed commands.
//!
//! Only the part of the language that sh, bash, zsh and fish read alike is understood: words,
//! quotes, and `;`, `&&`, `||`, `|` and line ends between commands. All else is in doubt.

use std::iter::Peekable;
use std::str::Chars;

use super::Answer;

/// A command line that is longer is a script.
const MAX_LINE_BYTES: usize = 64 * 1024;

pub struct Commands(pub Vec<Command>);

pub struct Command {
    words: Vec<String>,
    /// Whether it may have no further arguments.
    is_exact: bool,
}

impl Command {
    /// None unless the text is one plain command.
    pub fn new(text: &str, is_exact: bool) -> Option<Self> {
        let [words] = parse(text)?.try_into().ok()?;
        Some(Self { words, is_exact })
    }

    fn covers(&self, words: &[String]) -> bool {
        if self.is_exact { words == self.words } else { words.starts_with(&self.words) }
    }
}

impl Commands {
    pub fn cover(&self, line: &str) -> Answer {
        let is_allowed = |words: &Vec<String>| self.0.iter().any(|allowed| allowed.covers(words));
        parse(line).map_or(Answer::Doubtful, |commands| commands.iter().all(is_allowed).into())
    }
}

/// The words of each command. None if there is no command, or anything else is there.
fn parse(line: &str) -> Option<Vec<Vec<String>>> {
    // In a terminal these edit the line, complete it or send signals, even between quotes.
    if line.len() > MAX_LINE_BYTES || line.contains(|it: char| it.is_control() && it != '\n') {
        return None;
    }
    let mut letters = line.chars().peekable();
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let mut needs_command = false;
    while let Some(&letter) = letters.peek() {
        if !is_separator(letter) {
            let word = word(&mut letters)?;
            if words.is_empty() && word.contains('=') {
                return None;
            }
            words.push(word);
            needs_command = false;
            continue;
        }
        letters.next();
        if letter == ' ' || (letter == '\n' && words.is_empty()) {
            continue;
        }
        needs_command = matches!(letter, '&' | '|');
        let is_doubled = needs_command && letters.next_if_eq(&letter).is_some();
        if words.is_empty() || (letter == '&' && !is_doubled) {
            return None;
        }
        commands.push(std::mem::take(&mut words));
    }
    commands.extend((!words.is_empty()).then_some(words));
    (!needs_command && !commands.is_empty()).then_some(commands)
}

fn is_separator(letter: char) -> bool {
    matches!(letter, ' ' | '\n' | ';' | '&' | '|')
}

fn word(letters: &mut Peekable<Chars>) -> Option<String> {
    // Whether `#` starts a comment depends on the shell's settings.
    if letters.peek() == Some(&'#') {
        return None;
    }
    let mut word = String::new();
    while let Some(letter) = letters.next_if(|letter| !is_separator(*letter)) {
        match letter {
            '\'' | '"' => quoted(letter, letters, &mut word)?,
            // To fish, `\x3b` is a code and not an `x`.
            '\\' => word.push(letters.next().filter(|it| *it == ' ' || it.is_ascii_punctuation())?),
            '$' | '`' | '!' | '<' | '>' | '(' | ')' => return None,
            _ => word.push(letter),
        }
    }
    Some(word)
}

/// Reads up to the closing quote.
fn quoted(quote: char, letters: &mut Peekable<Chars>, word: &mut String) -> Option<()> {
    loop {
        match (letters.next()?, quote) {
            (letter, _) if letter == quote => return Some(()),
            ('$' | '`' | '!', '"') => return None,
            // Between single quotes only fish takes this for an escape.
            ('\\', '\'') if matches!(letters.peek(), Some('\'' | '\\')) => return None,
            ('\\', '"') if letters.peek() == Some(&'\n') => return None,
            ('\\', '"') => word.push(letters.next_if(|it| "\"\\$".contains(*it)).unwrap_or('\\')),
            (letter, _) => word.push(letter),
        }
    }
}

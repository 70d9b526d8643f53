//! Finds the paths in a command's text. It knows a shell's quotes and the common file commands.

use super::mentions::{Intent, MAX_MENTIONS, Mentions};

/// Quoted text may be a command in turn, as after `sh -c`.
const MAX_DEPTH: usize = 4;

const DELETES: &str = "remove removedirs rm rmSync rmdir rmtree shred trash unlink";
const MOVES: &str = "move mv rename renameSync";
const COPIES: &str = "copy cp install ln rsync";
const CHANGES: &str = "--in-place chmod chown tee touch truncate";
/// Words that mean a change only to these programs.
const OWN_CHANGES: [(&str, &str); 2] = [("perl sed", "-i"), ("dd", "of")];
/// Their operands are text, even where one is a verb.
const ONLY_PRINT: &str = "ag echo egrep fgrep grep printf rg";
const RUN_INPUT: &str = "bash dash sh xargs zsh";

/// What ends a command.
const SEPARATORS: [char; 5] = [';', '&', '|', '\n', '`'];
/// What ends a word, besides spaces.
const PUNCTUATION: [char; 10] = ['(', ')', '[', ']', '{', '}', '<', '>', ',', '='];

pub fn search(text: &str, found: &mut Mentions) {
    // `${HOME}` would otherwise be three words.
    Reader::new(found, 0).read(&text.replace("${HOME}", "$HOME").replace("${PWD}", "$PWD"));
}

struct Reader<'a> {
    found: &'a mut Mentions,
    depth: usize,
    word: String,
    is_redirected: bool,
    /// What a command prints may be run by another.
    may_run_output: bool,
    words: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(found: &'a mut Mentions, depth: usize) -> Self {
        Self {
            found,
            depth,
            word: String::new(),
            is_redirected: false,
            may_run_output: false,
            words: Vec::new(),
        }
    }

    fn read(mut self, text: &str) {
        let mut piped = text.split('|').skip(1).flat_map(str::split_whitespace);
        self.may_run_output = ["<(", ">("].iter().any(|it| text.contains(it))
            || piped.any(|word| is_among(last_part(word), RUN_INPUT));
        let (mut letters, mut quote) = (text.chars(), None);
        while let Some(letter) = letters.next() {
            match (quote, letter) {
                (Some(open), _) if letter == open => quote = None,
                (None | Some('"'), '\\') => {
                    self.word.extend(letters.next().filter(|it| *it != '\n'))
                }
                (Some(_), _) => self.word.push(letter),
                (None, '"' | '\'') => quote = Some(letter),
                // `>|` and `>&` are redirections.
                (None, '|' | '&') if self.is_redirected && self.word.is_empty() => {}
                (None, _) if SEPARATORS.contains(&letter) => self.end_command(),
                (None, _) if letter.is_whitespace() || PUNCTUATION.contains(&letter) => {
                    self.end_word();
                    self.is_redirected |= letter == '>';
                }
                (None, _) => self.word.push(letter),
            }
        }
        self.end_command();
    }

    fn end_word(&mut self) {
        if self.word.is_empty() {
            return;
        }
        let word = std::mem::take(&mut self.word);
        let is_text =
            |it: char| it.is_whitespace() || SEPARATORS.contains(&it) || PUNCTUATION.contains(&it);
        if self.depth < MAX_DEPTH && word.contains(is_text) {
            Reader::new(self.found, self.depth + 1).read(&word);
        }
        if std::mem::take(&mut self.is_redirected) {
            self.found.add(&word, Intent::Change);
        } else if self.words.len() < MAX_MENTIONS {
            self.words.push(word);
        } else {
            self.found.is_cut_short = true;
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.is_redirected = false;
        let (words, found) = (std::mem::take(&mut self.words), &mut *self.found);
        let operands = |verbs: &str| -> Vec<&String> {
            let rest = words.iter().skip_while(|word| !is_among(last_part(word), verbs)).skip(1);
            rest.filter(|word| !word.starts_with('-') && word.parse::<u8>().is_err()).collect()
        };
        words.iter().for_each(|word| found.add(word, Intent::Use));
        // A substitution among them is a command again.
        let is_run = self.may_run_output || words.iter().any(|word| word.ends_with('$'));
        if words.first().is_some_and(|program| is_among(program, ONLY_PRINT)) && !is_run {
            return;
        }
        operands("-C cd chdir pushd").iter().take(1).for_each(|word| found.add_folder(word));
        operands(DELETES).iter().for_each(|word| found.add(word, Intent::Remove));
        let is_run = |programs| words.iter().any(|word| is_among(last_part(word), programs));
        let own = OWN_CHANGES.into_iter().filter(|(programs, _)| is_run(programs));
        for changes in own.map(|(_, changes)| changes).chain([CHANGES]) {
            operands(changes).iter().for_each(|word| found.add(word, Intent::Change));
        }
        for (verbs, intent) in [(MOVES, Intent::Remove), (COPIES, Intent::Use)] {
            if let Some((destination, sources)) = operands(verbs).split_last() {
                found.add(destination, Intent::Change);
                for source in sources {
                    found.add(source, intent);
                    found.add_into(source, destination);
                }
            }
        }
    }
}

/// By which `/bin/rm` and `shutil.rmtree` are known.
fn last_part(word: &str) -> &str {
    word.rsplit(['/', '.']).next().unwrap_or_default()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

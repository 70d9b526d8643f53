//! Tells typed characters from escape sequences and pasted text.

const ESCAPE: u8 = 0x1b;
/// Ctrl-C, Ctrl-D and Ctrl-\.
const QUITS: [u8; 3] = [0x03, 0x04, 0x1c];
/// The numbers in `ESC [ N ~`, which a terminal puts around what is pasted.
const PASTE_STARTS: u16 = 200;
const PASTE_ENDS: u16 = 201;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input {
    Typed(u8),
    Pasted(u8),
    /// The Esc key, or the start of a sequence.
    Escape,
    /// The rest of a sequence, such as an arrow key's.
    Sequence,
    Quit,
}

/// Keeps its place between reads, since a sequence may come in pieces.
#[derive(Default)]
pub struct Keys {
    place: Place,
    is_in_paste: bool,
}

#[derive(Default, Clone, Copy)]
enum Place {
    #[default]
    Outside,
    AfterEscape,
    /// With its number so far.
    InSequence(u16),
}

impl Keys {
    /// For an escape that has turned out to be the Esc key.
    pub fn forget_escape(&mut self) {
        self.place = Place::Outside;
    }

    pub fn take(&mut self, byte: u8) -> Input {
        match (std::mem::take(&mut self.place), byte) {
            _ if QUITS.contains(&byte) => return Input::Quit,
            (_, ESCAPE) => {
                self.place = Place::AfterEscape;
                return Input::Escape;
            }
            (Place::Outside, _) if self.is_in_paste => return Input::Pasted(byte),
            (Place::Outside, _) => return Input::Typed(byte),
            // The Linux console's F1 is `ESC [ [ A`.
            (Place::AfterEscape, b'[' | b'O') | (Place::InSequence(0), b'[') => {
                self.place = Place::InSequence(0)
            }
            (Place::InSequence(number), b'0'..=b'9') => {
                let number = number.saturating_mul(10).saturating_add((byte - b'0').into());
                self.place = Place::InSequence(number)
            }
            (Place::InSequence(_), b' '..=b'?') => self.place = Place::InSequence(u16::MAX),
            (Place::InSequence(PASTE_STARTS), b'~') => self.is_in_paste = true,
            (Place::InSequence(PASTE_ENDS), b'~') => self.is_in_paste = false,
            _ => {}
        }
        Input::Sequence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(bytes: &[u8]) -> Vec<u8> {
        let mut keys = Keys::default();
        bytes.iter().copied().filter(|&byte| keys.take(byte) == Input::Typed(byte)).collect()
    }

    #[test]
    fn sequences_and_pastes_are_not_typed() {
        assert_eq!(typed(b"\x1b[A\x1bOA\x1b[1;5A\x1b[[A\x1by\x1b[3~s"), b"s");
        assert_eq!(typed(b"\x1b[200~y\x1b[Aa\x1b[201~s"), b"s");
    }
}

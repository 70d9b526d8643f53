//! Short hashes that stand in for what was read.

/// FNV-1a, without regard to ASCII case unless it says so.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hash(u64);

impl Default for Hash {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Hash {
    pub fn of(text: &str) -> Self {
        Self::default().and_text(text)
    }

    /// As if `text` had followed without a gap.
    pub fn and_text(self, text: &str) -> Self {
        text.bytes().fold(self, Self::and_letter)
    }

    pub fn and_letter(self, letter: u8) -> Self {
        self.and_byte(letter | 0x20)
    }

    /// A place in a table whose size is a power of two.
    pub fn slot(self, size: usize) -> usize {
        (self.0 >> 32) as usize & (size - 1)
    }

    /// The same, and letter case counts.
    pub fn and_exactly(self, text: &str) -> Self {
        text.bytes().fold(self, Self::and_byte)
    }

    fn and_byte(self, byte: u8) -> Self {
        Self((self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }

    /// Of this followed by another word.
    pub fn and(self, word: Self) -> Self {
        Self((self.0.rotate_left(23) ^ word.0).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// `salt` keeps one caller's prints from being compared with another's.
    pub fn print(self, kind: Kind, salt: Self) -> Print {
        const DIGITS: &[u8; 64] =
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        let bits = salt.and(Self(kind as u64)).and(self).and(salt).0;
        std::array::from_fn(|at| DIGITS[(bits >> (58 - 6 * at)) as usize & 63])
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// Three words in a row.
    Phrase,
    /// All the words between a pair of quotation marks.
    Quote,
    /// A code, a long number or a password.
    Value,
    /// A word with a capital.
    Name,
    Address,
    /// A link that somebody other than the agent wrote.
    Offer,
}

pub const PRINT_BYTES: usize = 6;

/// 36 bits, as text.
pub type Print = [u8; PRINT_BYTES];

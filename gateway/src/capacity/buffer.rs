//! Counts a large message for as long as any part of it is in memory.

use bytes::Bytes;

use super::{BUFFERED_BYTES, Full, Reservation};

/// A message up to this size is not counted: the other caps bound how many there are. So a
/// cancellation or an ordinary call gets through while large messages fill the buffer.
const UNCOUNTED: usize = 16 << 10;

/// The room for a message that is still arriving.
pub struct Buffer(Reservation);

impl Default for Buffer {
    fn default() -> Self {
        Self(BUFFERED_BYTES.reserve_anyway(0))
    }
}

impl Buffer {
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Full> {
        if bytes > UNCOUNTED { self.0.grow_to(bytes) } else { Ok(()) }
    }

    /// Hands the room over to the message.
    pub fn fill(self, message: Bytes) -> Bytes {
        if message.len() > UNCOUNTED {
            Bytes::from_owner(Counted { message, _room: self.0 })
        } else {
            message
        }
    }
}

/// Takes in a message that has arrived whole, if there is room.
pub fn hold(message: Bytes) -> Result<Bytes, Full> {
    let mut buffer = Buffer::default();
    buffer.grow_to(message.len())?;
    Ok(buffer.fill(message))
}

/// Counts a message on its way out. It is never refused, since there was room for it to come in.
pub fn counted(message: Bytes) -> Bytes {
    if message.len() <= UNCOUNTED {
        return message;
    }
    Buffer(BUFFERED_BYTES.reserve_anyway(message.len())).fill(message)
}

struct Counted {
    message: Bytes,
    _room: Reservation,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}

//! Counts a large message for as long as any part of it is in memory.

use bytes::Bytes;
use wicket_base::shares::Account;

use super::{BUFFERED_BYTES, Full, Reservation};

/// A message up to this size is not counted: the other caps bound how many there are. So a
/// cancellation or an ordinary call gets through while large messages fill the buffer.
const UNCOUNTED: usize = 16 << 10;

/// The room for a message that is still arriving.
pub struct Buffer(Reservation);

impl Buffer {
    pub fn new(account: Account) -> Self {
        Self(BUFFERED_BYTES.reserve_anyway(account, 0))
    }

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
pub fn hold(account: Account, message: Bytes) -> Result<Bytes, Full> {
    let mut buffer = Buffer::new(account);
    buffer.grow_to(message.len())?;
    Ok(buffer.fill(message))
}

/// Readies a message to join `waiting` bytes in a queue. Small ones count too, once they pile up.
pub fn hold_behind(
    account: Account,
    message: Bytes,
    waiting: usize,
) -> Result<(Bytes, Option<Reservation>), Full> {
    // A large one was counted as it arrived.
    if message.len() > UNCOUNTED || waiting <= UNCOUNTED {
        return Ok((message, None));
    }
    let room = BUFFERED_BYTES.reserve(account, message.len())?;
    // A copy, so that it does not keep all that was read with it.
    Ok((Bytes::copy_from_slice(&message), Some(room)))
}

/// Counts a message on its way out. It is never refused, since there was room for it to come in.
pub fn counted(account: Account, message: Bytes) -> Bytes {
    if message.len() <= UNCOUNTED {
        return message;
    }
    Buffer(BUFFERED_BYTES.reserve_anyway(account, message.len())).fill(message)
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

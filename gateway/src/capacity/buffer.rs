//! Counts a large message for as long as any part of it is in memory.

use std::time::Duration;

use bytes::Bytes;
use wicket_base::shares::Account;

use super::overdraft::Overdraft;
use super::{BUFFERED_BYTES, Full, Reservation};

/// A message up to this size is not counted: the other caps bound how many there are. So a
/// cancellation or an ordinary call gets through while large messages fill the buffer.
pub const UNCOUNTED: usize = 16 << 10;

/// A caller that holds twice the cap, and at least this much, gets no further overdraft.
const LEAST_CEILING: usize = 128 << 20;

/// The room for a message that is still arriving.
pub struct Buffer {
    room: Reservation,
    overdraft: Option<Overdraft>,
}

impl Buffer {
    pub fn new(account: Account) -> Self {
        Self { room: BUFFERED_BYTES.reserve_anyway(account, 0), overdraft: None }
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Full> {
        if bytes > UNCOUNTED { self.room.grow_to(bytes) } else { Ok(()) }
    }

    /// For what a server sends. Without room it waits, and only for the same caller's answers.
    pub async fn make_room(&mut self, bytes: usize) {
        while self.grow_or_overdraw(bytes).is_err() {
            Box::pin(Overdraft::wait_for_change()).await;
        }
    }

    /// The same, unless the caller has left an answer unread for longer than `patience`.
    pub async fn make_room_within(&mut self, bytes: usize, patience: Duration) -> Result<(), Full> {
        loop {
            match self.grow_or_overdraw(bytes) {
                Ok(()) => return Ok(()),
                Err(age) if age > patience => return self.grow_to(bytes),
                Err(_) => Overdraft::wait_for_change().await,
            }
        }
    }

    /// Fails with the time for which the caller has left an answer unread.
    fn grow_or_overdraw(&mut self, bytes: usize) -> Result<(), Duration> {
        if bytes <= UNCOUNTED || self.room.try_grow_to(bytes) {
            return Ok(());
        }
        if self.overdraft.is_none() {
            let account = self.room.account();
            let most = BUFFERED_BYTES.limit().saturating_mul(2).max(LEAST_CEILING);
            if BUFFERED_BYTES.held_by_caller(account) > most {
                return Err(Duration::MAX);
            }
            self.overdraft = Some(Overdraft::for_answer(account)?);
        }
        self.room.grow_anyway(bytes);
        Ok(())
    }

    /// Hands the room over to the message.
    pub fn fill(self, message: Bytes) -> Bytes {
        if message.len() > UNCOUNTED {
            self.overdraft.iter().for_each(Overdraft::note_whole);
            Bytes::from_owner(Counted { message, _room: self })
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
    let mut buffer = Buffer::new(account);
    if !buffer.room.try_grow_to(message.len()) {
        buffer.room.grow_anyway(message.len());
        buffer.overdraft = Some(Overdraft::for_unread(account));
    }
    buffer.fill(message)
}

/// Gives a copy of a counted message that waits for others, and so must not hold them up.
pub fn set_aside(account: Account, message: &[u8]) -> Bytes {
    let room = BUFFERED_BYTES.reserve_anyway(account, message.len());
    Buffer { room, overdraft: None }.fill(Bytes::copy_from_slice(message))
}

struct Counted {
    message: Bytes,
    _room: Buffer,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}

//! One key, and the form of what it seals: `w1.KEY-ID.BASE64`, of a nonce, the cipher text and its tag.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use wicket_base::digest::{sha256, sha256_of};
use wicket_base::token::random;

/// No JSON starts so, and all that is stored plain is JSON.
const MARK: &str = "w1.";

const KEY_BYTES: usize = 32;
const ID_DIGITS: usize = 12;

/// The record that a value belongs to. It opens for no other.
#[derive(Clone, Copy)]
pub struct Binding([u8; 32]);

impl Binding {
    pub fn of(parts: &[&str]) -> Self {
        let digests: Vec<_> = parts.iter().map(sha256).collect();
        Self(sha256(digests.concat()))
    }

    pub fn to_hex(self) -> String {
        hex::encode(self.0)
    }
}

pub struct Key {
    /// Says nothing of the key, and so may be shown.
    pub id: String,
    /// With GCM-SIV, random nonces stay safe however many values one key seals.
    cipher: LessSafeKey,
}

/// A new key, as a key file holds it.
pub fn generate_key() -> String {
    hex::encode(random::<KEY_BYTES>())
}

/// That of the key which sealed `stored`. None if it is plain text.
pub fn key_id(stored: &str) -> Option<&str> {
    let id = stored.strip_prefix(MARK)?.get(..ID_DIGITS)?;
    id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(id)
}

impl Key {
    /// From 32 bytes in hex or base64.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = hex::decode(text).ok().or_else(|| STANDARD.decode(text).ok())?;
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, &bytes).ok()?);
        let digest = sha256_of([b"wicket key id".as_slice(), &bytes]);
        Some(Self { id: hex::encode(&digest[..ID_DIGITS / 2]), cipher })
    }

    pub fn seal(&self, binding: Binding, plain: &[u8]) -> String {
        let nonce = random::<NONCE_LEN>();
        let mut bytes = [&nonce, plain].concat();
        let (nonce, aad) = (Nonce::assume_unique_for_key(nonce), Aad::from(binding.0));
        let tag = self.cipher.seal_in_place_separate_tag(nonce, aad, &mut bytes[NONCE_LEN..]);
        bytes.extend_from_slice(tag.expect("no message is too long for the cipher").as_ref());
        let mut sealed = format!("{MARK}{}.", self.id);
        URL_SAFE_NO_PAD.encode_string(bytes, &mut sealed);
        sealed
    }

    pub fn open(&self, binding: Binding, sealed: &str) -> Option<Vec<u8>> {
        let encoded = sealed.strip_prefix(MARK)?.strip_prefix(&self.id)?.strip_prefix('.')?;
        let mut bytes = URL_SAFE_NO_PAD.decode(encoded).ok()?;
        let (nonce, rest) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        Some(self.cipher.open_in_place(nonce, Aad::from(binding.0), rest).ok()?.to_vec())
    }
}

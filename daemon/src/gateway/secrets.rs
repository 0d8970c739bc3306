//! Random tokens, their hashes, and the key that seals backend logins and form state.

use std::{io::Write, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{
    XChaCha20Poly1305, XNonce,
    aead::{Aead, KeyInit, Payload},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest as _, Sha256};
use subtle::ConstantTimeEq;

use super::store::{Record, Store};

const SHORTEST_SECRET: usize = 32;
const NONCE_BYTES: usize = 24;
const FORM_LIFETIME: Duration = Duration::from_secs(600);

fn random_bytes<const COUNT: usize>() -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// 256 random bits, safe in a URL.
pub fn random_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>())
}

/// 32 random hexadecimal digits.
pub fn random_id() -> String {
    format!("{:032x}", u128::from_ne_bytes(random_bytes()))
}

/// A SHA-256 hash in base64url, which is also the form of a PKCE challenge.
#[derive(Clone, Serialize, Deserialize)]
pub struct Digest(pub String);

impl Digest {
    pub fn of(secret: &str) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret)))
    }
}

impl PartialEq for Digest {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

/// Encrypts and authenticates values. One sealed for a purpose opens for no other.
pub struct Sealer(XChaCha20Poly1305);

/// Proof of which key sealed a store's logins.
#[derive(Serialize, Deserialize)]
struct KeyCheck(String);

impl Record for KeyCheck {
    const KIND: &'static str = "key";
}

impl Sealer {
    pub fn new(secret: &str) -> Result<Self> {
        let secret = secret.trim();
        ensure!(
            secret.len() >= SHORTEST_SECRET,
            "REBASE_MCP_SECRET needs at least {SHORTEST_SECRET} characters; `openssl rand -hex 32` makes one"
        );
        let key = Sha256::digest(format!("rebase-mcpd gateway key\n{secret}"));
        Ok(Self(XChaCha20Poly1305::new(&key)))
    }

    /// Uses the `secret` file in `directory`, which is made on the first start.
    pub fn from_directory(directory: &Path) -> Result<Self> {
        let path = directory.join("secret");
        if !path.exists() {
            // A temporary file is born with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            writeln!(file, "{}", random_secret())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
        }
        std::fs::read_to_string(&path)
            .map_err(anyhow::Error::from)
            .and_then(|secret| Self::new(&secret))
            .with_context(|| format!("cannot use {}", path.display()))
    }

    /// Refuses a store that another key sealed, in which every login would look dead.
    pub async fn claim(&self, store: &Store) -> Result<()> {
        let purpose = KeyCheck::KIND;
        store.insert("", KeyCheck(self.seal(purpose, &()))).await?;
        let check = store.get::<KeyCheck>("").await?;
        check.and_then(|it| self.open(purpose, &it.0)).context(
            "the store was sealed with another secret; restore REBASE_MCP_SECRET or the `secret` \
             file, or start with an empty store and have people connect again",
        )
    }

    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> String {
        let nonce = random_bytes::<NONCE_BYTES>();
        let payload = Payload {
            msg: &serde_json::to_vec(value).expect("sealed values are plain data"),
            aad: purpose.as_bytes(),
        };
        let sealed = self.0.encrypt(&XNonce::from(nonce), payload);
        let sealed = sealed.expect("sealed values are far below the cipher's limit");
        BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &sealed].concat())
    }

    /// For state that travels through a form and must not be good for long.
    pub fn seal_briefly(&self, purpose: &str, value: &impl Serialize) -> String {
        self.seal(purpose, &(Timestamp::now() + FORM_LIFETIME, value))
    }

    pub fn open_unexpired<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let (until, value): (Timestamp, T) = self.open(purpose, sealed)?;
        (Timestamp::now() < until).then_some(value)
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let aad = purpose.as_bytes();
        let plain = self.0.decrypt(&XNonce::from(*nonce), Payload { msg, aad });
        serde_json::from_slice(&plain.ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_with_its_key_and_purpose() {
        let sealer = Sealer::new(&"a".repeat(32)).unwrap();
        let other = Sealer::new(&"b".repeat(32)).unwrap();
        let sealed = sealer.seal("login", &"token");
        assert_eq!(sealer.open("login", &sealed), Some("token".to_owned()));
        assert_eq!(sealer.open::<String>("consent", &sealed), None);
        assert_eq!(other.open::<String>("login", &sealed), None);
        assert_eq!(sealer.open::<String>("login", &sealed[1..]), None);
    }

    #[test]
    fn form_state_expires() {
        let sealer = Sealer::new(&"a".repeat(32)).unwrap();
        let open = |sealed: String| sealer.open_unexpired::<bool>("consent", &sealed);
        assert_eq!(open(sealer.seal_briefly("consent", &true)), Some(true));
        assert_eq!(
            open(sealer.seal("consent", &(Timestamp::now(), true))),
            None
        );
    }
}

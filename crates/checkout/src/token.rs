//! A forge's token, which may be renewed while a run lasts.

use std::{fmt, sync::Arc};

use anyhow::Result;
use secrecy::SecretString;

#[derive(Clone)]
pub struct Token(Arc<dyn Fn() -> Result<SecretString> + Send + Sync>);

impl Token {
    /// `current` is called before each use.
    pub fn renewing(current: impl Fn() -> Result<SecretString> + Send + Sync + 'static) -> Self {
        Self(Arc::new(current))
    }

    /// Blocks while the token is being renewed.
    pub fn current(&self) -> Result<SecretString> {
        (self.0)()
    }
}

impl From<&str> for Token {
    fn from(token: &str) -> Self {
        let token = SecretString::from(token);
        Self::renewing(move || Ok(token.clone()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token")
    }
}

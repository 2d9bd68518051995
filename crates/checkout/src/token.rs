//! A forge's token, which may be renewed while a run lasts.

use std::{fmt, sync::Arc};

use anyhow::Result;
use secrecy::SecretString;

/// A repository's host will not let crashlane in, whichever crash it comes for.
#[derive(Clone, Debug)]
pub struct ShutOut(pub String);

impl fmt::Display for ShutOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ShutOut {}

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

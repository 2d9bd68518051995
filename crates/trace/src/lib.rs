//! Stack trace grammars shared by crashlane's fetcher and proof.

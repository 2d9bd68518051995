//! crashlane's sandbox, test runners and proof gates.

//! crashlane's Repro stage: a test that crashes as production did.

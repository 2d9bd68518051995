//! crashlane's Patch stage: the smallest fix that passes the proof.

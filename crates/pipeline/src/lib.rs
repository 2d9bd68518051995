//! crashlane's configuration, scheduling and resume.

//! crashlane's Classifier stage: bucket, priority, suspect code and commit.

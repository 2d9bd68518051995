//! crashlane's PR stage: the lane and the draft pull request.

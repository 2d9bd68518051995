//! crashlane's morning queue for the terminal, Slack and HTML.

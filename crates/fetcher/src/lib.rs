//! crashlane's Fetcher stage: reads, scrubs and groups crash reports.

//! Gradle builds: settings, scripts, properties and version catalogs.

pub mod catalog;
pub mod layout;
mod notation;
mod outline;
mod project;
mod scope;
pub mod script;
mod workspace;

pub(crate) use project::read;

//! Which grammar a frame came from. One stack may mix several.

use crashlane_schema::Frame;

use crate::{android, dart, javascript};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Jvm,
    /// Native code on Apple's platforms.
    Apple,
    /// Native code on Android.
    Ndk,
    Dart,
    JavaScript,
}

impl Language {
    /// It goes by the frame alone, so it holds for frames from any source.
    pub fn of(frame: &Frame) -> Self {
        match (frame.file.as_deref(), frame.library.as_deref()) {
            (Some(file), _) if dart::is_file(file) => Self::Dart,
            (Some(file), _) if javascript::is_file(file) => Self::JavaScript,
            (_, Some(_)) if android::is_compiled_java(frame) => Self::Jvm,
            (_, Some(library)) if android::is_library(library) => Self::Ndk,
            (_, Some(_)) => Self::Apple,
            (_, None) => Self::Jvm,
        }
    }
}

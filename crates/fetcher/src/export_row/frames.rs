//! A row's frames.

use crashlane_schema::{Frame, Stack};
use crashlane_trace::{apple, folded};
use serde::Deserialize;

use super::{
    filled,
    values::{integer, list},
};

/// Innermost first.
#[derive(Debug, Default, Deserialize)]
pub struct Frames(#[serde(deserialize_with = "list")] Vec<RowFrame>);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct RowFrame {
    symbol: Option<String>,
    file: Option<String>,
    #[serde(deserialize_with = "integer")]
    line: Option<i128>,
    #[serde(deserialize_with = "integer")]
    address: Option<i128>,
    library: Option<String>,
    owner: Option<String>,
}

impl Frames {
    /// It has no exception type, and a message only when a Swift trap gives its reason.
    pub(super) fn stack(&self, on_apple: bool) -> Stack {
        let frames = self.0.iter().skip_while(|frame| frame.is_reporter());
        let frames: Vec<Frame> = frames.map(|frame| frame.frame(on_apple)).collect();
        if on_apple { apple::stack(&frames) } else { folded(frames) }
    }
}

impl RowFrame {
    /// Apple's Crashlytics SDK is linked into the app's binary, and would pass for the app's code.
    fn is_reporter(&self) -> bool {
        let mut names = [&self.symbol, &self.file].into_iter().flatten();
        names.any(|name| name.contains("FIRCLS") || name.contains("FIRCrashlytics"))
    }

    fn frame(&self, on_apple: bool) -> Frame {
        let known = |text: &Option<String>| {
            let unknown = [
                "(Missing)",
                "<redacted>",
                "<compiler-generated>",
                "Unknown Source",
                "Native Method",
            ];
            filled(text.clone()).filter(|text| !unknown.contains(&text.as_str()))
        };
        let (symbol, file, library) =
            (known(&self.symbol), known(&self.file), known(&self.library));
        let address = self.address.and_then(|at| u64::try_from(at).ok()).filter(|&at| at > 0);
        let ending = |name: &Option<String>, endings: &[&str]| {
            let ending = name.as_deref().and_then(|name| name.rsplit_once('.'));
            ending.is_some_and(|(_, ending)| endings.contains(&ending))
        };
        // On a Java frame, `library` is the app's package.
        let is_native =
            !ending(&file, &["java", "kt", "dart", "js", "jsx", "ts", "tsx", "jsbundle"])
                && (on_apple || address.is_some() || ending(&library, &["so"]));
        Frame {
            offset: address.filter(|_| is_native && symbol.is_none()),
            symbol,
            // A native file's folders are the build machine's.
            file: match file.as_deref().and_then(|path| path.rsplit_once('/')) {
                Some((_, name)) if is_native => Some(name.to_owned()),
                _ => file,
            },
            line: self.line.and_then(|line| u32::try_from(line).ok()).filter(|&line| line > 0),
            library: is_native.then(|| library.unwrap_or_else(|| "???".to_owned())),
            in_app: self.owner.as_deref() == Some("DEVELOPER"),
            ..Frame::default()
        }
    }
}

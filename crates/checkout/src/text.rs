//! Changing a file's text while its encoding, its line endings and its other bytes stay as they are.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A text file, with UTF-16 held as UTF-8 and any other encoding as it came.
pub struct TextFile {
    encoding: &'static Encoding,
    mark: Vec<u8>,
    /// Its lines end in a bare CR, as on the classic Mac, and are held with LF.
    has_cr_endings: bool,
    body: Vec<u8>,
}

impl TextFile {
    /// `None` for a file that is not text.
    pub fn open(bytes: &[u8]) -> Option<Self> {
        let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (mark, rest) = bytes.split_at(mark_length);
        let mut body: Vec<u8> = if encoding == UTF_8 {
            rest.to_vec()
        } else {
            encoding.decode_without_bom_handling_and_without_replacement(rest)?.bytes().collect()
        };
        let has_cr_endings = body.contains(&b'\r') && !body.contains(&b'\n');
        if has_cr_endings {
            swap(&mut body, b'\r', b'\n');
        }
        (!body.contains(&0)).then(|| Self { encoding, mark: mark.to_vec(), has_cr_endings, body })
    }

    /// What a reader sees: plain line breaks, and U+FFFD for bytes that are not UTF-8.
    pub fn shown(&self) -> String {
        String::from_utf8_lossy(&self.body).replace("\r\n", "\n")
    }

    /// The file's bytes with `text` in place of `range` of [`Self::shown`]. `None` if `text` has
    /// characters whose bytes in a legacy encoding cannot be told from the lines that it replaces.
    pub fn replaced(&self, range: Range<usize>, text: &str) -> Option<Vec<u8>> {
        let old: Vec<Line<'_>> = self.lines().collect();
        // The range grows to whole lines, whose edges no encoding disputes.
        let all = self.shown();
        let (before, after) = (&all[..range.start], &all[range.end..]);
        let head = before.rsplit('\n').next().unwrap_or_default();
        let tail = after.split_inclusive('\n').next().unwrap_or_default();
        let start = before.matches('\n').count();
        let end = old.len().min(start + all[range].matches('\n').count() + 1);
        let passage = [head, text, tail].concat();
        let new: Vec<&str> = passage.split_terminator('\n').collect();
        let shown: Vec<&str> = old[start..end].iter().map(|line| &*line.shown).collect();
        let contents = match str::from_utf8(&self.body) {
            Ok(_) => new.iter().map(|line| line.as_bytes().to_vec()).collect(),
            Err(_) => legacy_bytes(&old[start..end], &new)?,
        };

        let usual = old.iter().rev().map(|line| line.ending).find(|ending| !ending.is_empty());
        let ending_at = |index: usize| {
            let own = old.get(index).map(|line| line.ending).filter(|ending| !ending.is_empty());
            own.or(usual).unwrap_or(b"\n")
        };
        let mut lines: Vec<(&[u8], &[u8])> =
            (0..start).map(|index| (old[index].text, ending_at(index))).collect();
        for step in capture_diff_slices(Algorithm::Myers, &shown, &new) {
            let (tag, from, to) = step.as_tag_tuple();
            lines.extend(to.enumerate().map(|(offset, index)| {
                let beside = match tag {
                    DiffTag::Equal => start + from.start + offset,
                    DiffTag::Insert => (start + from.start).saturating_sub(1),
                    _ => start + from.start,
                };
                (&*contents[index], ending_at(beside))
            }));
        }
        lines.extend((end..old.len()).map(|index| (old[index].text, ending_at(index))));
        if let (Some(last), Some([])) = (lines.last_mut(), old.last().map(|line| line.ending)) {
            last.1 = b"";
        }
        let body: Vec<&[u8]> =
            lines.into_iter().flat_map(|(text, ending)| [text, ending]).collect();
        Some([self.mark.clone(), self.encode(body.concat())].concat())
    }

    /// How many more of its lines end in CRLF than in a bare LF.
    pub fn crlf_lead(&self) -> isize {
        self.lines().map(|line| [0, -1, 1][line.ending.len()]).sum()
    }

    fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.body.split_inclusive(|&byte| byte == b'\n').map(Line::new)
    }

    fn encode(&self, mut body: Vec<u8>) -> Vec<u8> {
        if self.has_cr_endings {
            swap(&mut body, b'\n', b'\r');
        }
        if self.encoding == UTF_8 {
            return body;
        }
        let order = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&body).encode_utf16().flat_map(order).collect()
    }
}

fn swap(bytes: &mut [u8], from: u8, to: u8) {
    bytes.iter_mut().filter(|byte| **byte == from).for_each(|byte| *byte = to);
}

/// `text` with no byte order mark, and LF for every line ending.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

struct Line<'a> {
    text: &'a [u8],
    ending: &'a [u8],
    shown: Cow<'a, str>,
}

impl<'a> Line<'a> {
    fn new(line: &'a [u8]) -> Self {
        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        Self { text, ending: &line[text.len()..], shown: String::from_utf8_lossy(text) }
    }
}

/// The bytes of `new` in a file whose encoding is unknown. Whatever is not ASCII must be a line or
/// a word of `old`, and takes its bytes from there.
fn legacy_bytes<'a>(old: &'a [Line<'a>], new: &[&'a str]) -> Option<Vec<Vec<u8>>> {
    let mut lines: BTreeMap<&str, Vec<&[u8]>> = BTreeMap::new();
    for line in old {
        lines.entry(line.shown.trim_ascii_start()).or_default().push(line.text.trim_ascii_start());
    }
    let mut places: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, line) in new.iter().enumerate() {
        places.entry(line.trim_ascii_start()).or_default().push(index);
    }
    // Lines that are all still there, in whatever indentation, keep their order.
    let mut whole: BTreeMap<usize, &[u8]> = BTreeMap::new();
    let mut words: BTreeMap<Cow<'_, str>, Option<&[u8]>> = BTreeMap::new();
    for (shown, texts) in lines {
        match places.get(shown).filter(|places| places.len() == texts.len()) {
            Some(places) => whole.extend(places.iter().copied().zip(texts)),
            None => {
                for word in texts.into_iter().flat_map(split_words) {
                    let known = words.entry(String::from_utf8_lossy(word)).or_insert(Some(word));
                    *known = known.filter(|&other| other == word);
                }
            }
        }
    }
    let spell = |(index, line): (usize, &&'a str)| {
        let indent = &line.as_bytes()[..line.len() - line.trim_ascii_start().len()];
        let spell_word = |word| match <[u8]>::is_ascii(word) {
            true => Some(word),
            false => *words.get(&String::from_utf8_lossy(word))?,
        };
        let parts = match whole.get(&index) {
            Some(text) => vec![indent, text],
            None => split_words(line.as_bytes()).map(spell_word).collect::<Option<_>>()?,
        };
        Some(parts.concat())
    };
    new.iter().enumerate().map(spell).collect()
}

/// Cuts only at bytes that are never the second half of a character, as `\` is in Shift-JIS.
fn split_words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_sign = |byte: &u8| *byte < b'@' && !byte.is_ascii_digit();
    line.chunk_by(move |left, right| !is_sign(left) && !is_sign(right))
}

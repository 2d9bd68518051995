//! Turns an array of rows, or rows printed over many lines, into one row on each line.

use std::io::{self, Read};

/// Each byte becomes one byte, so nothing is held back. Whether a row is JSON is left to its reader.
pub struct OneRowALine<R> {
    source: R,
    /// Of objects. Arrays need no counting, since any within a row close before it does.
    depth: u64,
    place: Place,
    is_open: bool,
}

#[derive(Clone, Copy)]
enum Place {
    Structure,
    AfterRow,
    Text,
    Escape,
}

impl<R> OneRowALine<R> {
    pub fn new(source: R) -> Self {
        Self { source, depth: 0, place: Place::Structure, is_open: false }
    }

    /// Whether the last array has yet to end.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    fn rewrite(&mut self, byte: u8) -> u8 {
        let was = std::mem::replace(&mut self.place, Place::Structure);
        match (was, byte) {
            // No string holds a line break, so one ends a string that lost its closing quote.
            (Place::Text | Place::Escape, b'\n') => return b' ',
            (Place::Text, b'"') => {}
            (Place::Text, b'\\') => self.place = Place::Escape,
            (Place::Text | Place::Escape, _) | (_, b'"') => self.place = Place::Text,
            (_, b'{') => self.depth += 1,
            (_, b'}') if self.depth > 0 => {
                self.depth -= 1;
                if self.depth == 0 {
                    self.place = Place::AfterRow;
                }
            }
            (_, b'[' | b']' | b',' | b' ' | b'\r' | b'\n') if self.depth == 0 => {
                self.is_open = byte == b'[' || (self.is_open && byte != b']');
                return if matches!(was, Place::AfterRow) { b'\n' } else { b' ' };
            }
            (_, b'\n') => return b' ',
            _ => {}
        }
        byte
    }
}

impl<R: Read> Read for OneRowALine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        buffer[..count].iter_mut().for_each(|byte| *byte = self.rewrite(*byte));
        Ok(count)
    }
}

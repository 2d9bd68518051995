//! A file's bytes as a stream of UTF-8, whether or not they are gzipped.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];
const GZIP_BUFFER_BYTES: usize = 128 << 10;

/// An error ends the stream and is kept aside, so that readers use all that came before it.
pub struct Content<'a> {
    peeked: Cursor<Vec<u8>>,
    rest: Box<dyn Read + Send + 'a>,
    error: Option<io::Error>,
}

impl<'a> Content<'a> {
    pub fn open(mut file: impl Read + Send + 'a) -> io::Result<Self> {
        let mut mark = Vec::new();
        file.by_ref().take(GZIP_MARK.len() as u64).read_to_end(&mut mark)?;
        let is_gzip = mark == GZIP_MARK;
        let file = Cursor::new(mark).chain(file);
        let bytes: Box<dyn Read + Send> = if is_gzip {
            Box::new(MultiGzDecoder::new(BufReader::with_capacity(GZIP_BUFFER_BYTES, file)))
        } else {
            Box::new(file)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { peeked: Cursor::default(), rest: Box::new(text), error: None })
    }

    /// The first bytes, which reading then gives again.
    pub fn peek(&mut self, most: usize) -> Vec<u8> {
        let mut head = Vec::new();
        if let Err(error) = self.take(most as u64).read_to_end(&mut head) {
            self.error = Some(error);
        }
        self.peeked = Cursor::new(head.clone());
        head
    }

    /// Why the stream ended early, if it did.
    pub fn damage(&self) -> Option<String> {
        self.error.as_ref().map(|error| match error.kind() {
            ErrorKind::UnexpectedEof => "the gzip is cut short".to_owned(),
            _ => format!("it could not be read to its end ({error})"),
        })
    }
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let peeked = self.peeked.read(buffer)?;
        if peeked > 0 || self.error.is_some() {
            return Ok(peeked);
        }
        match self.rest.read(buffer) {
            Err(error) if error.kind() != ErrorKind::Interrupted => {
                self.error = Some(error);
                Ok(0)
            }
            read => read,
        }
    }
}

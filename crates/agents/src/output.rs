//! Holding a stream of any length in bounded memory.

/// The last bytes of a stream.
#[derive(Clone, Debug)]
pub(crate) struct Tail {
    bytes: Vec<u8>,
    limit: usize,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * self.limit {
            self.bytes.drain(..self.bytes.len() - self.limit);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes[self.bytes.len().saturating_sub(self.limit)..]).into()
    }
}

/// Cuts a stream into lines, and a line that is longer than its limit into pieces.
#[derive(Debug)]
pub struct Lines {
    pending: Vec<u8>,
    limit: usize,
}

impl Lines {
    /// Holds at most about `limit` bytes of an unfinished line.
    pub fn new(limit: usize) -> Self {
        Self { pending: Vec::new(), limit }
    }

    /// Calls `line` for each line that `bytes` completes. Empty `bytes` end the stream.
    pub fn push(&mut self, bytes: &[u8], mut line: impl FnMut(&[u8])) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.pending.extend_from_slice(&bytes[start..end]);
            line(&self.pending);
            self.pending.clear();
            start = end + 1;
        }
        self.pending.extend_from_slice(&bytes[start..]);
        if self.pending.len() > self.limit || (bytes.is_empty() && !self.pending.is_empty()) {
            line(&self.pending);
            self.pending.clear();
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn lines_are_the_same_however_the_stream_is_cut(text in "[a日\r\n]{0,60}", size in 1..9_usize) {
            let mut lines = Lines::new(1000);
            let mut found = Vec::new();
            for bytes in text.as_bytes().chunks(size).chain([&[][..]]) {
                lines.push(bytes, |line| found.push(String::from_utf8(line.to_vec()).unwrap()));
            }
            prop_assert_eq!(found, text.split_terminator('\n').collect::<Vec<_>>());
        }
    }
}

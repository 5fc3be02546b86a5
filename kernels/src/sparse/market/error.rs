//! What can be wrong with a file.

use crate::sparse::TooLarge;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("line {line}: {problem}")]
    Line { line: u64, problem: Problem },
    #[error("{name}, {error}")]
    Member { name: String, error: Box<Error> },
    #[error(
        "it lists both triangles, where a matrix with symmetry lists one. Write \"general\" as \
         the last word of its first line"
    )]
    BothTriangles,
    #[error("the archive holds no .mtx file")]
    NoMatrix,
    #[error("the archive holds several matrices, such as {0} and {1}. Unpack it and name one")]
    SeveralMatrices(String, String),
    #[error("the archive claims {0} bytes, which is more than memory holds")]
    HugeArchive(u64),
    #[error("it is {0}, which rprof does not read. {1}")]
    Packaging(&'static str, &'static str),
    #[error("the compressed data is damaged or cut short ({0}). Fetch the file again")]
    Damaged(std::io::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error(
        "expected a banner such as \"%%MatrixMarket matrix coordinate real general\", found {0}"
    )]
    Banner(Found),
    #[error("expected {expected}, found {found}")]
    Expected {
        expected: &'static str,
        found: Found,
    },
    #[error("{what} {index} is outside 1 to {count}, which the size line gives")]
    OutOfRange {
        what: &'static str,
        index: u64,
        count: u64,
    },
    #[error("a matrix with symmetry must be square, and this is {0} x {1}")]
    NotSquare(u64, u64),
    #[error("an array lists values, so it cannot be a pattern")]
    PatternArray,
    #[error("the file ends with {found} of the {promised} entries that line {size_line} promises")]
    TooFew {
        found: u64,
        promised: u64,
        size_line: u64,
    },
    #[error("this entry is one more than the {promised} that line {size_line} promises")]
    TooMany { promised: u64, size_line: u64 },
    #[error("the line is longer than the limit of {0} bytes")]
    LongLine(usize),
    #[error("comments and blank space pass the limit of {0} bytes")]
    Filler(u64),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

/// The start of some text from the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Found(String);

impl Found {
    pub(super) fn new(text: &[u8]) -> Self {
        const SHOWN: usize = 40;
        let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
        Self(start.into_owned() + if text.len() > SHOWN { "..." } else { "" })
    }
}

impl std::fmt::Display for Found {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0.is_empty() {
            true => write!(f, "nothing"),
            false => write!(f, "\"{}\"", self.0.escape_debug()),
        }
    }
}

impl Problem {
    #[cold]
    pub(super) fn expected(expected: &'static str, found: &[u8]) -> Self {
        let found = Found::new(found);
        Self::Expected { expected, found }
    }

    pub(super) fn at(self, line: u64) -> Error {
        let problem = self;
        Error::Line { line, problem }
    }
}

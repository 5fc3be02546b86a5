//! Takes off gzip, tar and a byte order mark.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::{Error, entries, header, text};
use crate::sparse::Matrix;

const TAR_BLOCK: u64 = 512;
/// Archives are padded to whole records, which are far smaller than this.
const TAR_PADDING: u64 = 16 << 20;
/// The collection's archives have a few dozen at most.
const MOST_MEMBERS: usize = 100_000;
const UNPACK: &str = "Unpack it first, or use gzip";
const RECODE: &str = "Save it as UTF-8";
const FOREIGN: [(&[u8], &str, &str); 6] = [
    (b"BZh", "compressed with bzip2", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"\xff\xfe", "UTF-16 text", RECODE),
    (b"\xfe\xff", "UTF-16 text", RECODE),
];

pub fn read(input: &mut dyn Read, free_bytes: u64) -> Result<Loaded, Error> {
    let head = head(input)?;
    let mut whole = head.as_slice().chain(input);
    if !head.starts_with(b"\x1f\x8b") {
        return read_uncompressed(&mut whole, free_bytes);
    }
    read_uncompressed(&mut MultiGzDecoder::new(whole), free_bytes).map_err(|error| match error {
        Error::Io(error) if error.raw_os_error().is_none() => Error::Damaged(error),
        other => other,
    })
}

fn head(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(TAR_BLOCK).read_to_end(&mut head)?;
    Ok(head)
}

fn read_uncompressed(input: &mut dyn Read, free_bytes: u64) -> Result<Loaded, Error> {
    let head = head(input)?;
    let mut whole = head.as_slice().chain(input);
    // No text has a zero byte, and every tar header has.
    match head.get(257..262) == Some(b"ustar") && head.contains(&0) {
        true => read_archive(&mut whole, free_bytes),
        false => read_plain(&mut whole, free_bytes),
    }
}

fn read_plain(input: &mut dyn Read, free_bytes: u64) -> Result<Loaded, Error> {
    let head = head(input)?;
    if let Some((_, what, remedy)) = FOREIGN.iter().find(|it| head.starts_with(it.0)) {
        return Err(Error::Packaging(what, remedy));
    }
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
    read_text(&mut head.chain(input), free_bytes)
}

/// The collection keeps the matrix as `NAME/NAME.mtx`, beside right-hand sides and coordinates.
/// Any other archive must hold just one `.mtx` file.
fn read_archive(input: &mut dyn Read, free_bytes: u64) -> Result<Loaded, Error> {
    let mut archive = tar::Archive::new(input);
    let (mut main, mut first, mut second) = (None, None, None);
    let mut claimed = 0_u64;
    // Raw, since the crate would read a long name into memory whatever its length.
    for member in archive.entries()?.raw(true).take(MOST_MEMBERS) {
        let mut member = member?;
        claimed = claimed.saturating_add(member.size());
        if claimed > free_bytes {
            return Err(Error::HugeArchive(claimed));
        }
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        if main.is_some() || !member.header().entry_type().is_file() || !is_matrix(&name) {
            continue;
        } else if is_main(&name) {
            main = Some(read_member(&mut member, &name, free_bytes)?);
        } else if first.is_none() {
            first = Some((read_member(&mut member, &name, free_bytes), name));
        } else {
            second.get_or_insert(name);
        }
    }
    // gzip's checksum comes last.
    io::copy(&mut archive.into_inner().take(TAR_PADDING), &mut io::sink())?;
    match (main, first, second) {
        (Some(loaded), ..) => Ok(loaded),
        (_, Some((_, first)), Some(second)) => Err(Error::SeveralMatrices(first, second)),
        (_, Some((only, _)), None) => only,
        (_, None, _) => Err(Error::NoMatrix),
    }
}

fn read_member(
    member: &mut tar::Entry<&mut dyn Read>,
    name: &str,
    free_bytes: u64,
) -> Result<Loaded, Error> {
    let size = member.size();
    let mut member = member.take(size);
    match read_plain(&mut member, free_bytes) {
        Err(Error::Io(error)) => Err(error.into()),
        Err(error) => Err(Error::Member {
            name: name.into(),
            error: error.into(),
        }),
        // The cut may fall inside the last number.
        Ok(_) if member.limit() > 0 => Err(io::Error::from(ErrorKind::UnexpectedEof).into()),
        loaded => loaded,
    }
}

/// macOS adds a `._NAME` of metadata for each file.
fn is_matrix(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.to_ascii_lowercase().ends_with(".mtx") && !file.starts_with("._")
}

fn is_main(name: &str) -> bool {
    let path = Path::new(name);
    path.parent().and_then(Path::file_name) == path.file_stem()
}

/// A matrix, and what a user should know about how it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    pub matrix: Matrix,
    /// The file was complex, and `matrix` is its real part.
    pub was_complex: bool,
}

fn read_text(input: &mut dyn Read, free_bytes: u64) -> Result<Loaded, Error> {
    let mut text = text::Text::new(input);
    let header = header::Header::read(&mut text, free_bytes)?;
    Ok(Loaded {
        matrix: entries::read(&mut text, &header)?,
        was_complex: header.field == header::Field::Complex,
    })
}

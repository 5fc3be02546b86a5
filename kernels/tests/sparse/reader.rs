use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use rprof_kernels::sparse::{Matrix, market};

const MEMORY: u64 = 1 << 30;
const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";
const SAMPLE: &str = "%%MatrixMarket matrix coordinate real general\n% note\n2 3 3\n\
                      2 3 -2.5e1\n1 1 0.5\n2 1 4\n";

fn read(bytes: impl AsRef<[u8]>) -> Matrix {
    market::read(bytes.as_ref(), MEMORY).unwrap().matrix
}

fn dense(matrix: &Matrix) -> Vec<Vec<f64>> {
    let row = |row| {
        let (mut dense, (columns, values)) = (vec![0.0; matrix.cols()], matrix.row(row));
        (columns.iter().zip(values)).for_each(|(&at, &value)| dense[at as usize] = value);
        dense
    };
    (0..matrix.rows()).map(row).collect()
}

#[track_caller]
fn assert_refused(input: impl Read, words: &str) {
    let message = market::read(input, MEMORY).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        (archive.append_data(&mut header, name, text.as_bytes())).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_matrix_with_symmetry_may_not_list_an_entry_and_its_mirror_image() {
    for symmetry in ["symmetric", "skew-symmetric"] {
        let start = format!("%%MatrixMarket matrix coordinate real {symmetry}\n3 3 2\n2 1 5\n");
        assert_refused(format!("{start}1 2 5\n").as_bytes(), "both triangles");
        assert_eq!(read(format!("{start}1 3 5\n")).entries(), 4);
    }
}

#[test]
fn every_spelling_and_packaging_gives_the_same_matrix() {
    let (head, tail) = SAMPLE.split_at(60);
    let other = "%%MatrixMarket matrix array real general\n1 1\n7\n";
    let collection = [
        ("m/m_b.mtx", other),
        ("m/m.mtx", SAMPLE),
        ("m/m_x.mtx", other),
    ];
    let forms: [Vec<u8>; 14] = [
        SAMPLE.into(),
        format!("\u{feff}{SAMPLE}").into(),
        SAMPLE.replace('\n', "\r\n").into(),
        SAMPLE.replace('\n', "\r").into(),
        SAMPLE.replace('\n', " \n\n\t").into(),
        SAMPLE.replace(' ', "\t").into(),
        SAMPLE.to_uppercase().into(),
        SAMPLE.trim_end().into(),
        (SAMPLE.replace("e1", "D+01"))
            .replace("1 1 0.5", "+1 000000001 +.5 % half")
            .into(),
        gzip(format!("\u{feff}{SAMPLE}")),
        [gzip(head), gzip(tail)].concat(),
        gzip(archive(&collection)),
        archive(&collection),
        gzip(archive(&[("._a.mtx", "junk"), ("a.mtx", SAMPLE)])),
    ];
    for (index, form) in forms.iter().enumerate() {
        let expected = [[0.5, 0.0, 0.0], [4.0, 0.0, -25.0]];
        assert_eq!(dense(&read(form)), expected, "form {index}");
    }
}

#[test]
fn symmetry_is_mirrored_and_duplicates_are_summed() {
    for (rest, expected) in [
        (
            "coordinate pattern symmetric\n2 2 2\n2 1\n2 2",
            [[0, 1], [1, 1]],
        ),
        (
            "coordinate integer skew-symmetric\n2 2 1\n2 1 3",
            [[0, -3], [3, 0]],
        ),
        (
            "coordinate complex hermitian\n2 2 1\n2 1 3 9",
            [[0, 3], [3, 0]],
        ),
        (
            "coordinate real general\n2 2 3\n1 2 1\n1 1 5\n1 2 2",
            [[5, 3], [0, 0]],
        ),
        ("array real general\n2 2\n1\n2\n3\n4", [[1, 3], [2, 4]]),
        ("array real symmetric\n2 2\n1\n2\n3", [[1, 2], [2, 3]]),
        ("array real skew-symmetric\n2 2\n1", [[0, -1], [1, 0]]),
    ] {
        let matrix = read(format!("%%MatrixMarket matrix {rest}"));
        assert_eq!(
            dense(&matrix),
            expected.map(|row| row.map(f64::from)),
            "{rest}"
        );
    }
}

/// Rows are short and long, with and without duplicates, and the larger matrices take several piles.
#[test]
fn shuffled_entries_give_sorted_rows() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (size, entries) in [(1, 30), (60, 400), (5003, 70_000), (300_000, 40_000)] {
        for (symmetry, mirror) in [("general", None), ("skew-symmetric", Some(-1.0))] {
            let banner = GENERAL.replace("general", symmetry);
            let mut text = format!("{banner}{size} {size} {entries}\n");
            let mut expected = BTreeMap::new();
            for _ in 0..entries {
                let row = (size as f64 * rng.f64().powi(2)) as usize;
                let (column, value) = (rng.usize(..size), rng.f64() - 0.5);
                // A matrix with symmetry lists one triangle.
                let (row, column) = match mirror {
                    Some(_) => (row.max(column), row.min(column)),
                    None => (row, column),
                };
                writeln!(text, "{} {} {value:e}", row + 1, column + 1).unwrap();
                *expected.entry((row, column)).or_insert(0.0) += value;
                if let Some(sign) = mirror.filter(|_| row != column) {
                    *expected.entry((column, row)).or_insert(0.0) += sign * value;
                }
            }
            let matrix = read(text);
            let found = (0..size).flat_map(|row| {
                let (columns, values) = matrix.row(row);
                (columns.iter().zip(values)).map(move |(&at, &value)| ((row, at as usize), value))
            });
            assert!(found.eq(expected), "{size} {symmetry}");
        }
    }
}

#[test]
fn indices_of_every_length_and_lines_across_chunks_are_read() {
    let columns: Vec<u32> = (0..40_000).map(|at| at * (at / 40 + 1) + 1).collect();
    let lines: String = columns.iter().map(|at| format!("1 {at} 1\r\n")).collect();
    let text = format!("{GENERAL}1 40000001 40000\n{lines}");
    let found: Vec<_> = read(&text).row(0).0.iter().map(|at| at + 1).collect();
    assert_eq!(found, columns);
    // Some padding puts a chunk's end between the halves of a line end.
    for padding in 0..16 {
        let text = format!("{:padding$}{text}1 1 1", "");
        assert_refused(text.as_bytes(), "line 40003: this entry is one more");
    }
}

#[test]
fn a_fault_names_its_line() {
    for (rest, words) in [
        ("% c\n\n2 2 1\n3 1 1", "line 5: row 3 is outside 1 to 2"),
        ("2 2 1\n1 0 1", "line 3: column 0 is outside"),
        ("2 2 1\n1 4294967297 1", "line 3: column 4294967297 is"),
        (
            "2 2 1\n-1 1 1",
            "line 3: expected a row number, found \"-1\"",
        ),
        ("2 2 1\n1 1.5 2\n\n\n\n", "line 3: expected a column number"),
        ("2 2 1\n1 1 1,5", "line 3: expected a number, found \"1,5\""),
        ("2 2 1\n1 1 1e", "line 3: expected a number"),
        ("2 2 1\n1 1 --1", "line 3: expected a number"),
        ("2 2 1\n1 1 -+1", "line 3: expected a number"),
        ("2 2 1\n1 1 -", "line 3: expected a number"),
        (
            "2 2 2\n1 1\n2 2 1",
            "line 3: expected a number, found nothing",
        ),
        ("2 2 1\n1 1 1 1", "line 3: expected the end of the line"),
        (
            "2 2 2\n1 1 1\n",
            "line 3: the file ends with 1 of the 2 entries that line 2",
        ),
        (
            "2 2 1\n1 1 1\n2 2 1",
            "line 4: this entry is one more than the 1",
        ),
        ("2 2\n", "line 2: expected the number of entries"),
        ("% only\n", "line 2: expected a size line"),
    ] {
        assert_refused(format!("{GENERAL}{rest}").as_bytes(), words);
    }
    for (text, words) in [
        ("", "line 1: expected a banner"),
        ("2 2 1\n1 1 1", "line 1: expected a banner"),
        ("%%MatrixMarket vector array real general", "\"matrix\""),
        (
            "%%MatrixMarket matrix array pattern general",
            "cannot be a pattern",
        ),
        (
            "%%MatrixMarket matrix array real symmetric\n2 3",
            "must be square",
        ),
        (
            "%%MatrixMarket matrix array integer general\n1 1\n1.5",
            "an integer",
        ),
        ("BZh91AY", "bzip2"),
    ] {
        assert_refused(text.as_bytes(), words);
    }
}

#[test]
fn claims_beyond_memory_are_refused_before_anything_is_read() {
    let most = u64::MAX;
    for size in [
        "9 9 99999999999",
        "2000000000 1 0",
        &format!("{most} {most} {most}"),
    ] {
        let head = format!("{GENERAL}{size}\n");
        assert_refused(head.as_bytes().chain(std::io::repeat(b'\n')), "of memory");
    }
    let array = format!("%%MatrixMarket matrix array real skew-symmetric\n{most} {most}");
    assert_refused(array.as_bytes(), "of memory");
    let mut header = tar::Header::new_gnu();
    header.set_size(1 << 40);
    header.set_entry_type(tar::EntryType::GNULongName);
    header.set_cksum();
    assert_refused(&gzip(header.as_bytes())[..], "more than memory holds");
}

#[test]
fn endless_streams_are_refused() {
    assert_refused(std::io::repeat(0), "line 1: the line is longer");
    assert_refused(GENERAL.as_bytes().chain(std::io::repeat(b'\n')), "blank");
}

#[test]
fn damage_and_doubt_in_archives_are_refused() {
    let whole = gzip(archive(&[("m/m.mtx", SAMPLE)]));
    assert_refused(&whole[..whole.len() - 9], "damaged or cut short");
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    assert_refused(&flipped[..], "damaged");
    let cut = &archive(&[("m/m.mtx", &SAMPLE.replace("1 4", "1 45"))])[..512 + SAMPLE.len() - 1];
    assert_refused(cut, "end of file");
    assert_refused(&archive(&[("README", "")])[..], "no .mtx file");
    let two = archive(&[("a.mtx", SAMPLE), ("b.mtx", SAMPLE)]);
    assert_refused(&two[..], "several matrices");
    assert_refused(&archive(&[("m/m.mtx", "junk")])[..], "m/m.mtx, line 1");
}

/// The fuzzer's seeds, and whatever it has found. Each is a valid matrix or an error, by its name.
#[test]
fn the_fuzzers_inputs_are_read_or_refused() {
    let seeds = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sparse/seeds");
    for path in std::fs::read_dir(seeds)
        .unwrap()
        .map(|it| it.unwrap().path())
    {
        let is_bad = path
            .file_name()
            .unwrap()
            .as_encoded_bytes()
            .starts_with(b"bad-");
        let result = market::read(std::fs::File::open(&path).unwrap(), 1 << 20);
        assert_eq!(result.is_err(), is_bad, "{path:?}: {result:?}");
    }
}

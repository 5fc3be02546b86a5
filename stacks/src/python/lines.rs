//! The line of an instruction, from a code object's table. `unit` counts two-byte code units.

/// Python 3.10 lists a length in bytes and a change of line.
pub fn by_pairs(table: &[u8], first: u32, unit: u64) -> Option<u32> {
    const NO_LINE: u8 = 0x80;
    let (mut line, mut end) = (first, 0);
    for &[bytes, change] in table.as_chunks().0 {
        if change != NO_LINE {
            line = line.wrapping_add_signed((change as i8).into());
        }
        end += u64::from(bytes);
        if end > 2 * unit {
            return Some(line);
        }
    }
    None
}

/// Later versions begin each entry with a byte whose top bit is set, and that holds a kind and a length.
pub fn by_locations(table: &[u8], first: u32, unit: u64) -> Option<u32> {
    let (mut line, mut end) = (first, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let change = match entry[0] >> 3 & 15 {
            kind @ 10..=12 => i32::from(kind) - 10,
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        line = line.wrapping_add_signed(change);
        end += u64::from(entry[0] & 7) + 1;
        if end > unit {
            return Some(line);
        }
    }
    None
}

/// Six bits to a byte, lowest first, with the sign in the lowest of all.
fn signed_varint(bytes: &[u8]) -> i32 {
    let mut value = 0;
    for (&byte, shift) in bytes.iter().zip([0, 6, 12, 18, 24]) {
        value |= i32::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 1 {
        -(value >> 1)
    } else {
        value >> 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_go_up_and_down_by_any_distance() {
        // Two units on the next line, one 100 lines on, and one 3 lines back.
        let locations = [0xd9, 0, 4, 0xe8, 64 + 8, 3, 0xe8, 7];
        let pairs = [4, 1, 2, 100, 2, 0xfd];
        for (unit, line) in (0..).zip([Some(11), Some(11), Some(111), Some(108), None]) {
            assert_eq!(by_locations(&locations, 10, unit), line);
            assert_eq!(by_pairs(&pairs, 10, unit), line);
        }
    }
}

//! The environment of a process that has just run `exec`, and has yet to look at it.
//!
//! ```text
//! argc | argv, 0 | envp, 0 | auxiliary pairs, 0, 0 | ... strings
//! ```

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use nix::unistd::Pid;

pub struct Stack {
    pid: Pid,
    pointer: u64,
    /// In the order of `envp`.
    assignments: Vec<Vec<u8>>,
}

impl Stack {
    pub fn of(pid: Pid, pointer: u64) -> io::Result<Self> {
        let strings = fs::read(format!("/proc/{pid}/environ"))?;
        let assignments = strings.split_inclusive(|&byte| byte == 0);
        Ok(Self {
            pid,
            pointer,
            assignments: assignments.map(<[u8]>::to_vec).collect(),
        })
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.assignments.iter().find_map(|it| value_in(it, name))
    }

    /// Moves the table down to make room for new strings. Returns the new stack pointer.
    pub fn set(&self, variables: &[(&str, OsString)]) -> io::Result<u64> {
        let path = format!("/proc/{}/mem", self.pid);
        let memory = OpenOptions::new().read(true).write(true).open(path)?;
        let [arguments, environment, auxiliary] = read_table(&memory, self.pointer)?;
        let words = arguments.len() + environment.len() + auxiliary.len();
        let is_replaced = |it: &[u8]| variables.iter().any(|new| value_in(it, new.0).is_some());
        let kept = environment.iter().zip(&self.assignments);
        let kept = kept.filter(|(_, assignment)| !is_replaced(assignment));

        let mut table = arguments;
        table.extend(kept.map(|(&address, _)| address));
        let (mut strings, mut strings_start) = (Vec::new(), self.pointer + 8 * words as u64);
        for (name, value) in variables {
            let string = [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat();
            strings_start -= string.len() as u64;
            strings.splice(..0, string);
            table.push(strings_start);
        }
        table.push(0);
        table.extend(auxiliary);
        let mut bytes: Vec<_> = table.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let pointer = (strings_start - bytes.len() as u64) & !15;
        bytes.resize((strings_start - pointer) as usize, 0);
        bytes.extend(strings);
        // Only the lowest page can be missing, so a write that fails has changed nothing.
        memory.write_all_at(&bytes, pointer)?;
        Ok(pointer)
    }
}

fn value_in<'a>(assignment: &'a [u8], name: &str) -> Option<&'a OsStr> {
    let value = assignment
        .strip_prefix(name.as_bytes())?
        .strip_prefix(b"=")?;
    Some(OsStr::from_bytes(value.strip_suffix(b"\0")?))
}

/// Each of the three parts comes with the zeroes that end it.
fn read_table(mut memory: &File, pointer: u64) -> io::Result<[Vec<u64>; 3]> {
    memory.seek(SeekFrom::Start(pointer))?;
    let mut reader = BufReader::new(memory);
    let mut read_until = |is_whole: fn(&[u64]) -> bool| {
        let mut words = Vec::new();
        while !is_whole(&words) {
            let mut word = [0; 8];
            reader.read_exact(&mut word)?;
            words.push(u64::from_ne_bytes(word));
        }
        io::Result::Ok(words)
    };
    Ok([
        read_until(|words| words.len() > 1 && words.ends_with(&[0]))?,
        read_until(|words| words.ends_with(&[0]))?,
        read_until(|words| words.len() % 2 == 0 && words.ends_with(&[0, 0]))?,
    ])
}

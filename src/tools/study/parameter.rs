//! `NAME=VALUES`, where the values are a list that may hold ranges.

use std::collections::HashSet;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_VALUES: usize = 1000;
/// Beyond this, not every whole number is an `f64`.
const LARGEST_WHOLE: f64 = (1_u64 << 53) as f64;
const FORMS: &str =
    "write FIRST..LAST, FIRST..LAST:+STEP or FIRST..LAST:xFACTOR, as in 1e3..1e8:x2";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Parameter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, list) = (text.split_once('='))
            .ok_or("write NAME=VALUES, as in block=16,32,64 or n=1e3..1e8:x2")?;
        if !is_name(name) {
            return Err(format!(
                "{name:?} is not a name; use letters, digits, _ and -, with a letter first"
            ));
        }
        Ok(Self {
            name: name.into(),
            values: values(list)?,
        })
    }
}

/// The values in a list, in order and each once.
pub fn values(list: &str) -> Result<Vec<String>, String> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for item in items(list) {
        let item = item.trim();
        let expanded = match number(item) {
            _ if item.is_empty() => return Err("a value is empty; remove the stray comma".into()),
            // C's atol would read 1e3 as 1.
            Some(value) if is_whole(value) && item.contains(['e', 'E']) => vec![show(value)],
            _ if item.contains("..") && !is_path(item) => {
                range(item).map_err(|why| format!("the range {item} {why}"))?
            }
            _ if is_range_with_colons(item) => return Err(format!("{item} is no range; {FORMS}")),
            _ => vec![item.into()],
        };
        all.extend((expanded.into_iter()).filter(|value| seen.insert(value.clone())));
        if all.len() > MOST_VALUES {
            return Err(format!("there are over {MOST_VALUES} values; give fewer"));
        }
    }
    Ok(all)
}

/// Splits at commas, but for those written `\,`. No argument can hold a NUL.
fn items(list: &str) -> Vec<String> {
    let masked = list.replace("\\,", "\0");
    let items = masked.split(',');
    items.map(|item| item.replace('\0', ",")).collect()
}

fn is_path(item: &str) -> bool {
    item.contains("../") || item.contains("/..")
}

/// As in `1:8:x2` or `1e3:1e8`. A plain `4:2` may well be one value.
fn is_range_with_colons(item: &str) -> bool {
    let is_number = |part: &str| number(part.trim_start_matches(['x', '*'])).is_some();
    item.contains(':') && item.split(':').all(is_number) && item.contains(['x', '*', '+', 'e', 'E'])
}

fn range(text: &str) -> Result<Vec<String>, String> {
    let (ends, step) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = (ends.split_once(".."))
        .filter(|(_, last)| !last.starts_with('.'))
        .ok_or(format!("is malformed; {FORMS}"))?;
    let read = |part: &str| number(part).ok_or(format!("has {part:?} for a number; {FORMS}"));
    let factor = step.strip_prefix(['x', '*']);
    let (first, last, step) = (read(first)?, read(last)?, read(factor.unwrap_or(step))?);
    let steps = match factor {
        _ if last < first => return Err("runs backwards; put the smaller end first".into()),
        Some(_) if first <= 0.0 => return Err("multiplies, so it must start above 0".into()),
        Some(_) if step <= 1.0 => return Err("never ends; give a factor above 1".into()),
        None if step <= 0.0 => return Err("never ends; give a step above 0".into()),
        Some(_) => (last / first).ln() / step.ln(),
        None => (last - first) / step,
    };
    // Rounding must not lose the last value, as in 0.1..0.3:+0.1.
    let count = (steps + 1e-9).floor() + 1.0;
    if count > MOST_VALUES as f64 {
        return Err(format!(
            "has {} values, and the most is {MOST_VALUES}; give a larger step, such as :x2",
            show(count)
        ));
    }
    let value = |index: i32| match factor {
        Some(_) if is_whole(first) && is_whole(last) => (first * step.powi(index)).round(),
        Some(_) => first * step.powi(index),
        None => match first + step * f64::from(index) {
            sum if sum.abs() < step * 1e-9 => 0.0,
            sum => sum,
        },
    };
    Ok((0..count as i32).map(value).map(show).collect())
}

fn number(text: &str) -> Option<f64> {
    (text.trim().parse::<f64>().ok()).filter(|value| value.is_finite())
}

fn is_whole(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() <= LARGEST_WHOLE
}

/// Without the last digits of a fraction, which are rounding.
fn show(value: f64) -> String {
    let rounded = number(&format!("{value:.11e}")).unwrap_or(value);
    match rounded.abs() {
        _ if is_whole(value) => format!("{value}"),
        1e-6..LARGEST_WHOLE => format!("{rounded}"),
        _ => format!("{rounded:e}"),
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "_-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_ranges_give_their_values() {
        for (list, expected) in [
            ("16, 32,64,32", "16 32 64"),
            ("1..4", "1 2 3 4"),
            ("4:2,host:80", "4:2 host:80"),
            ("1,2,4..16:+4", "1 2 4 8 12 16"),
            ("1e3..1e4:x2", "1000 2000 4000 8000"),
            ("1e3..1e6:x10", "1000 10000 100000 1000000"),
            ("1..6:x1.3", "1 2 3 4 5"),
            ("0.1..0.3:0.1", "0.1 0.2 0.3"),
            ("-0.3..0:+0.1", "-0.3 -0.2 -0.1 0"),
            ("1e-9..1e-7:x10", "1e-9 1e-8 1e-7"),
            ("1e3,1e-3,007,2.0", "1000 1e-3 007 2.0"),
            ("static\\,4,../a.mtx,$(x);y", "static,4 ../a.mtx $(x);y"),
        ] {
            assert_eq!(values(list).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn a_malformed_parameter_says_what_is_wrong() {
        for (text, mention) in [
            ("n", "NAME=VALUES"),
            ("2n=1", "not a name"),
            ("n=", "empty"),
            ("n=1,,2", "empty"),
            ("n=1..", "\"\" for a number"),
            ("n=1k..1M", "\"1k\" for a number"),
            ("n=1e3:1e8:x2", "as in 1e3..1e8:x2"),
            ("n=1:9:+2", "is no range"),
            ("n=1...9", "malformed"),
            ("n=1..inf", "\"inf\" for a number"),
            ("n=1..9:y2", "\"y2\" for a number"),
            ("n=1..9:/2", "\"/2\" for a number"),
            ("n=9..1", "backwards"),
            ("n=0..8:x2", "above 0"),
            ("n=1..8:x1", "never ends"),
            ("n=1..8:+0", "never ends"),
            ("n=1e3..1e8", "has 99999001 values"),
            ("n=-1e308..1e308", "the most is 1000"),
            ("n=1..900,1001..1900", "over 1000"),
        ] {
            let error = text.parse::<Parameter>().unwrap_err();
            assert!(error.contains(mention), "{text}: {error}");
        }
    }
}

//! Adds fields to the rows of a profile's JSON as text. As a tree, the whole of a large one would
//! take many times its size, and most of the report's time.

use std::collections::HashMap;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::selection::Kind;
use crate::parallel::in_parts;
use crate::profile::{Profile, Row};

type EditRow<'a> = &'a (dyn Fn(&mut Value, &Row) + Sync);

/// `text` is what `profile` was read from. `edit_rest` gets the document with `null` for its lists.
pub fn rewrite(
    text: &str,
    profile: &Profile,
    edit_row: EditRow,
    edit_rest: impl FnOnce(&mut Value),
) -> serde_json::Result<String> {
    let (mut rest, lists) =
        serde_json::Deserializer::from_str(text).deserialize_map(Document { profile, edit_row })?;
    edit_rest(&mut rest);
    // Room for all at once: growing would copy hundreds of megabytes.
    let rows: usize = lists.values().flatten().map(String::len).sum();
    let mut json = String::with_capacity(rows + text.len());
    json.push('{');
    for (key, value) in rest.as_object().into_iter().flatten() {
        json += &format!("\n  {}: ", Value::from(key.as_str()));
        match lists.get(key) {
            Some(parts) => {
                json.push('[');
                json.extend(parts.iter().map(String::as_str));
                close(&mut json, "\n  ", ']');
            }
            None => push_indented(&mut json, value, "\n  "),
        }
        json.push(',');
    }
    close(&mut json, "\n", '}');
    Ok(json + "\n")
}

/// A line break inside a JSON string is escaped, so every real one is layout.
fn push_indented(json: &mut String, value: &Value, line_break: &str) {
    let text = serde_json::to_string_pretty(value).expect("a JSON value can be written");
    for (index, line) in text.split('\n').enumerate() {
        json.extend([if index > 0 { line_break } else { "" }, line]);
    }
}

/// Ends a list whose items, if it has any, each end in a comma.
fn close(json: &mut String, line_break: &str, bracket: char) {
    if json.ends_with(',') {
        json.pop();
        json.push_str(line_break);
    }
    json.push(bracket);
}

struct Document<'a> {
    profile: &'a Profile,
    edit_row: EditRow<'a>,
}

impl<'de> Visitor<'de> for Document<'_> {
    /// All but the lists of rows, and the text of each of those in parts.
    type Value = (Value, HashMap<String, Vec<String>>);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a profile")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let (mut rest, mut lists) = (Map::new(), HashMap::new());
        while let Some(key) = fields.next_key::<String>()? {
            match Kind::ALL
                .into_iter()
                .find(|kind| key.strip_suffix('s') == Some(kind.noun()))
            {
                Some(kind) => {
                    let list = List {
                        rows: kind.rows(self.profile),
                        edit_row: self.edit_row,
                    };
                    lists.insert(key.clone(), fields.next_value_seed(list)?);
                    rest.insert(key, Value::Null)
                }
                None => rest.insert(key, fields.next_value()?),
            };
        }
        Ok((rest.into(), lists))
    }
}

struct List<'a> {
    rows: &'a [Row],
    edit_row: EditRow<'a>,
}

impl<'de> DeserializeSeed<'de> for List<'_> {
    type Value = Vec<String>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for List<'_> {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut objects: A) -> Result<Self::Value, A::Error> {
        let mut batch = Vec::with_capacity(self.rows.len());
        for row in self.rows {
            batch.extend(
                objects
                    .next_element::<&RawValue>()?
                    .map(|text| (text.get(), row)),
            );
        }
        Ok(in_parts(&mut batch, |part| {
            let mut json = String::new();
            for (text, row) in part {
                json += "\n    ";
                push_row(&mut json, text, row, self.edit_row);
                json.push(',');
            }
            json
        }))
    }
}

/// New fields go after the row's own text, unless that may have some already, or has another layout.
fn push_row(json: &mut String, text: &str, row: &Row, edit_row: EditRow) {
    let mut object = Value::Object(Map::new());
    edit_row(&mut object, row);
    let is_known = |key: &String| text.contains(&format!("\"{key}\""));
    let is_new = object
        .as_object()
        .is_some_and(|added| !added.keys().any(is_known));
    match text
        .strip_suffix('}')
        .map(str::trim_end)
        .filter(|own| is_new && own.starts_with("{\n      \""))
    {
        Some(own) => {
            json.push_str(own);
            let brace = json.len();
            push_indented(json, &object, "\n    ");
            json.replace_range(brace..=brace, ",");
        }
        None => {
            object = serde_json::from_str(text).unwrap_or_default();
            edit_row(&mut object, row);
            push_indented(json, &object, "\n    ");
        }
    }
}

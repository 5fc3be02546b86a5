//! The reader, the generators and the formats.

mod formats;
mod reader;

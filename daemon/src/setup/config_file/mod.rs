//! An editor's JSON or TOML file, changed value by value so that the rest stays as it was written.

mod json;
mod line_endings;
mod toml;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

const BYTE_ORDER_MARK: &str = "\u{feff}";
const LARGEST_FILE: u64 = 10 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// With comments and trailing commas.
    Json,
    Toml,
}

/// What both formats' syntax trees can do. A path is a list of keys from the top of the file.
trait Document {
    fn value(&self) -> Result<Value>;
    /// The path's parent must exist.
    fn set(&mut self, parent: &[&str], key: &str, value: &Value) -> Option<()>;
    fn remove(&mut self, parent: &[&str], key: &str) -> Option<()>;
    fn text(&self) -> String;
}

impl Format {
    fn parse(self, text: &str) -> Result<Box<dyn Document>> {
        Ok(match self {
            Self::Json => Box::new(json::parse(text)?),
            Self::Toml => Box::new(toml::parse(text)?),
        })
    }

    /// A new file that holds `value`.
    pub fn render(self, value: &Value) -> Result<String> {
        ConfigFile::parse(self, String::new())?.rewritten(value)
    }
}

pub struct ConfigFile {
    format: Format,
    /// Empty when there is no such file.
    pub text: String,
    /// Always an object.
    pub value: Value,
}

impl ConfigFile {
    /// No error quotes the file, since any line of it may hold a token.
    pub fn read(path: &Path, format: Format) -> Result<Self> {
        let text = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                ensure!(!path.is_symlink(), "it is a link to a missing file");
                String::new()
            }
            Err(error) => return Err(error.into()),
            Ok(metadata) if !metadata.is_file() => bail!("it is not a file"),
            Ok(metadata) if metadata.len() > LARGEST_FILE => bail!("it is larger than 10 MiB"),
            Ok(_) => fs::read_to_string(path).map_err(name_encoding)?,
        };
        Self::parse(format, text)
    }

    fn parse(format: Format, text: String) -> Result<Self> {
        let value = format.parse(&plain(&text))?.value()?;
        ensure!(value.is_object(), "it does not hold an object");
        Ok(Self {
            format,
            text,
            value,
        })
    }

    /// The file's text, with only the edits that it takes to make it hold `wanted`.
    pub fn rewritten(&self, wanted: &Value) -> Result<String> {
        if *wanted == self.value {
            return Ok(self.text.clone());
        }
        let mut document = self.format.parse(&plain(&self.text))?;
        let edited = apply_differences(&mut *document, &[], &self.value, wanted).map(|()| {
            let original = self.text.trim_start_matches(BYTE_ORDER_MARK);
            let mark = &self.text[..self.text.len() - original.len()];
            mark.to_owned() + &line_endings::restore(original, &document.text())
        });
        // Someone's other settings are at stake, so the result is read back before it is trusted.
        edited
            .filter(|text| {
                Self::parse(self.format, text.clone()).is_ok_and(|new| new.value == *wanted)
            })
            .context("its layout cannot be edited safely")
    }
}

/// Whether `text` has neither a setting nor a comment.
pub fn is_blank(text: &str) -> bool {
    let is_filler = |character: char| character.is_whitespace() || "{}".contains(character);
    plain(text).chars().all(is_filler)
}

fn plain(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK)
        .replace("\r\n", "\n")
}

fn name_encoding(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::InvalidData => anyhow::anyhow!("it is not saved as UTF-8"),
        _ => error.into(),
    }
}

fn apply_differences(
    document: &mut dyn Document,
    path: &[&str],
    old: &Value,
    new: &Value,
) -> Option<()> {
    let (old, new) = (old.as_object()?, new.as_object()?);
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        document.remove(path, key)?;
    }
    for (key, value) in new {
        match old.get(key) {
            Some(previous) if previous == value => {}
            Some(previous) if previous.is_object() && value.is_object() => {
                apply_differences(document, &[path, &[key.as_str()]].concat(), previous, value)?;
            }
            _ => document.set(path, key, value)?,
        }
    }
    Some(())
}

//! TOML, as Codex keeps its settings.

use anyhow::{Result, anyhow};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::Document;

pub struct TomlDocument {
    tree: DocumentMut,
    /// Comments that stood above a removed table. They may be about anything, so they stay.
    orphaned_comments: String,
}

pub fn parse(text: &str) -> Result<TomlDocument> {
    let tree: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().split('\n').count();
        anyhow!("line {line} is not valid TOML ({})", error.message().trim())
    })?;
    Ok(TomlDocument {
        tree,
        orphaned_comments: String::new(),
    })
}

impl TomlDocument {
    fn item_at(&mut self, path: &[&str]) -> Option<&mut Item> {
        path.iter()
            .try_fold(self.tree.as_item_mut(), |item, key| item.get_mut(key))
    }
}

impl Document for TomlDocument {
    fn value(&self) -> Result<Value> {
        ::toml::from_str(&self.tree.to_string()).map_err(|error| anyhow!("{}", error.message()))
    }

    fn set(&mut self, parent: &[&str], key: &str, value: &Value) -> Option<()> {
        let mut new = item(value)?;
        // A new table goes at the very end, so that closing comments stay with what they followed.
        if let (Some(table), Some(closing)) =
            (first_header(&mut new), self.tree.trailing().as_str())
            && parent.len() < 2
            && closing.contains('#')
        {
            table
                .decor_mut()
                .set_prefix(format!("{}\n\n", closing.trim_end()));
            self.tree.set_trailing("");
        }
        let parent = self.item_at(parent)?;
        if parent.is_inline_table() {
            new.make_value();
        }
        let parent = parent.as_table_like_mut()?;
        match parent.get_mut(key) {
            Some(old) => {
                if let (Some(old), Some(new)) = (old.as_value(), new.as_value_mut()) {
                    *new.decor_mut() = old.decor().clone();
                }
                *old = new;
            }
            None => drop(parent.insert(key, new)),
        }
        Some(())
    }

    fn remove(&mut self, parent: &[&str], key: &str) -> Option<()> {
        let mut removed = self.item_at(parent)?.as_table_like_mut()?.remove(key)?;
        let above = first_header(&mut removed).and_then(|table| table.decor().prefix()?.as_str());
        if let Some(comments) = above.filter(|above| above.contains('#')) {
            self.orphaned_comments += &format!("{}\n", comments.trim_end());
        }
        Some(())
    }

    fn text(&self) -> String {
        self.tree.to_string() + &self.orphaned_comments
    }
}

/// The first table in `item` that is written with a `[header]`.
fn first_header(item: &mut Item) -> Option<&mut Table> {
    let table = item.as_table_mut()?;
    if !table.is_implicit() {
        return Some(table);
    }
    table.iter_mut().find_map(|(_, item)| first_header(item))
}

/// An entry is made of strings, lists of strings and tables.
fn item(value: &Value) -> Option<Item> {
    Some(match value {
        Value::String(text) => toml_edit::value(text),
        Value::Array(items) => {
            let items = items.iter().map(|each| item(each)?.into_value().ok());
            toml_edit::value(items.collect::<Option<Array>>()?)
        }
        Value::Object(fields) => {
            let mut table = Table::new();
            table.set_implicit(fields.values().all(Value::is_object));
            for (key, value) in fields {
                table.insert(key, item(value)?);
            }
            Item::Table(table)
        }
        _ => return None,
    })
}

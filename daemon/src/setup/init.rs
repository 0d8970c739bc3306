//! Adds the entry to an editor's file, or takes it out.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::config_file::{ConfigFile, is_blank};
use super::editors::{Place, ProjectDirectory};
use super::{Surroundings, entry};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Add,
    Update,
    Remove,
    /// The entry is already as it should be.
    Keep,
    /// There is no entry of this project to remove.
    Nothing,
}

/// What would happen to one file.
pub struct Plan {
    pub change: Change,
    pub note: Option<String>,
    path: PathBuf,
    text: String,
}

impl Plan {
    pub fn to_add(place: &Place, surroundings: &Surroundings) -> Result<Self> {
        let path = place.path(surroundings);
        let file = ConfigFile::read(&path, place.format)?;
        let existing = entry::find(place, &file.value)?;
        let mut wanted = file.value.clone();
        let name = existing.map_or(entry::NAME, |entry| entry.name);
        wanted[place.servers_key][name] = entry::wanted(place, existing, surroundings)?;
        let change = match existing {
            None => Change::Add,
            Some(_) if wanted == file.value => Change::Keep,
            Some(_) => Change::Update,
        };
        let note = match existing.and_then(|entry| entry.other_project(place, surroundings)) {
            Some(other) => Some(format!(
                "This file serves one project at a time; it was {}.",
                other.display()
            )),
            None if place.project_directory == ProjectDirectory::Absolute && !place.is_in_home => {
                Some(format!(
                    "{} needs this machine's paths, so keep the file out of git.",
                    place.editor.name()
                ))
            }
            None => None,
        };
        Ok(Self {
            change,
            note,
            path,
            text: file.rewritten(&wanted)?,
        })
    }

    pub fn to_remove(place: &Place, surroundings: &Surroundings) -> Result<Self> {
        let path = place.path(surroundings);
        let file = ConfigFile::read(&path, place.format)?;
        let existing = entry::find(place, &file.value)?;
        let is_ours = |entry: &entry::Entry| {
            entry.is_for_rebase() && entry.other_project(place, surroundings).is_none()
        };
        let Some(existing) = existing.filter(is_ours) else {
            return Ok(Self {
                change: Change::Nothing,
                note: None,
                path,
                text: file.text,
            });
        };
        let mut wanted = file.value.clone();
        remove_key(&mut wanted[place.servers_key], existing.name);
        let with_table = file.rewritten(&wanted);
        let text = if wanted[place.servers_key] == json!({}) {
            remove_key(&mut wanted, place.servers_key);
            let without_table = file.rewritten(&wanted)?;
            // An empty table goes too, unless a comment would go with it.
            let comments = |text: &str| text.matches(['/', '#']).count();
            with_table
                .ok()
                .filter(|text| comments(text) > comments(&without_table))
                .unwrap_or(without_table)
        } else {
            with_table?
        };
        Ok(Self {
            change: Change::Remove,
            note: None,
            path,
            text,
        })
    }

    pub fn apply(&self, surroundings: &Surroundings) -> Result<()> {
        match self.change {
            Change::Keep | Change::Nothing => Ok(()),
            Change::Remove if is_blank(&self.text) && !self.path.is_symlink() => {
                fs::remove_file(&self.path)?;
                // An empty settings directory would pass for a trace of that editor.
                let mut directories = self.path.ancestors().skip(1).take_while(|&directory| {
                    directory != surroundings.project && directory != surroundings.user_home
                });
                let _ = directories.try_for_each(fs::remove_dir);
                Ok(())
            }
            _ => save(&self.path, &self.text),
        }
    }
}

/// A file with only our entry, for a person to read or copy. It holds nothing of the existing one.
pub fn sample(place: &Place, surroundings: &Surroundings) -> Result<String> {
    let entry = entry::wanted(place, None, surroundings)?;
    place
        .format
        .render(&json!({ place.servers_key: { entry::NAME: entry } }))
}

fn remove_key(object: &mut Value, key: &str) {
    if let Some(fields) = object.as_object_mut() {
        fields.shift_remove(key);
    }
}

/// Replaces a file in one step. A link to it stays a link, and its permissions stay as they are.
fn save(path: &Path, text: &str) -> Result<()> {
    let Ok(target) = fs::canonicalize(path) else {
        fs::create_dir_all(path.parent().context("it has no directory")?)?;
        return Ok(fs::write(path, text)?);
    };
    let permissions = fs::metadata(&target)?.permissions();
    ensure!(!permissions.readonly(), "it is read-only");
    let mut draft =
        tempfile::NamedTempFile::new_in(target.parent().context("it has no directory")?)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(permissions)?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}

//! Printing for people. Text from agents and backends can neither move the cursor nor forge a line.

use std::fmt::Write as _;
use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::path::Path;

use anyhow::ensure;
use serde::Serialize;

/// `text` on one line, with everything that a terminal would act on or hide spelt out as JSON does.
pub fn safe(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_invisible = matches!(character as u32,
            0xad | 0x61c | 0x180e | 0x200b..=0x200f | 0x2028..=0x202e | 0x2060..=0x206f | 0xfeff | 0xe0000..=0xe007f);
        if character.is_control() || is_invisible {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Like [`safe`], for text whose own lines are wanted.
pub fn safe_lines(text: &str) -> String {
    text.split('\n')
        .map(|line| safe(&line.replace('\t', "    ")))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Prints a line as it is. A reader that has left, such as `head`, ends the program quietly.
pub fn print(line: &str) {
    if writeln!(stdout(), "{line}").is_err() {
        std::process::exit(0);
    }
}

/// Prints text that may hold other people's words.
pub fn say(text: &str) {
    print(&safe_lines(text));
}

pub fn complain(text: &str) {
    let _ = writeln!(stderr(), "{}", safe_lines(text));
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    say(&serde_json::to_string_pretty(value)?);
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// `text`, which must be [`safe`], in `style` when it goes to a terminal that wants colour.
pub fn styled(style: Style, text: &str) -> String {
    let is_wanted = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    if is_wanted && stdout().is_terminal() {
        format!("\x1b[{}m{text}\x1b[0m", style as u8)
    } else {
        text.into()
    }
}

/// Prints aligned columns, leaving out those that are empty in every row.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| safe(&cell)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widest = rows
            .iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0);
        if widest == 0 {
            0
        } else {
            widest.max(header[column].len())
        }
    });
    let line = |cells: &[String; N]| {
        let shown = cells.iter().zip(widths).filter(|(_, width)| *width > 0);
        shown
            .map(|(cell, width)| format!("  {cell:0$}", width.min(200)))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    if header.iter().any(|title| !title.is_empty()) {
        print(&styled(Style::Dim, &line(&header.map(String::from))));
    }
    rows.iter().for_each(|row| print(&line(row)));
}

/// `path` with the home directory as `~`.
pub fn short_path(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(below) => Path::new("~").join(below).display().to_string(),
        None => path.display().to_string(),
    }
}

/// Such as `1 warning` or `2 warnings`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn is_interactive() -> bool {
    stdin().is_terminal() && stdout().is_terminal()
}

/// Fails with `why` unless a person can be asked.
pub fn require_person(why: &str) -> anyhow::Result<()> {
    ensure!(
        is_interactive(),
        "{why} needs a person at a terminal. Nothing was changed."
    );
    Ok(())
}

pub fn ask(question: &str) -> anyhow::Result<String> {
    write!(stdout(), "{} ", safe(question))?;
    stdout().flush()?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(answer.trim().into())
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    Ok(matches!(
        &*ask(&format!("{question} [y/N]"))?.to_lowercase(),
        "y" | "yes"
    ))
}

/// A secret from a prompt that does not echo, or else the next line of standard input.
pub fn read_secret(name: &str) -> anyhow::Result<String> {
    if stdin().is_terminal() {
        return Ok(rpassword::prompt_password(format!("{name}: "))?);
    }
    let mut line = String::new();
    stdin().read_line(&mut line)?;
    Ok(line
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n'])
        .into())
}

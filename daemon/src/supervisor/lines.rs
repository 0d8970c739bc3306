//! Turns the bytes of a child's output into plain, masked lines of bounded length.

use std::io::{BufRead, BufReader, Read};

use crate::results::Masker;

const LONGEST_LINE: usize = 64 * 1024;

/// Read beyond the cut, so that a secret which straddles it is still recognised.
const OVERHANG: usize = 16 * 1024;

/// PocketBase prints a link whose token lets anyone create a superuser.
const INSTALLER_LINK: &str = "/#/pbinstal";

/// Reads `output` to its end and hands it on in batches of whole lines.
pub fn relay(output: impl Read, masker: &Masker, mut deliver: impl FnMut(&str)) {
    let mut output = BufReader::with_capacity(LONGEST_LINE, output);
    let mut line = Vec::new();
    let mut batch = String::new();
    loop {
        line.clear();
        let mut limited = output.by_ref().take((LONGEST_LINE + OVERHANG) as u64);
        if limited.read_until(b'\n', &mut line).unwrap_or(0) == 0 {
            return;
        }
        let is_partial = limited.limit() == 0 && !line.ends_with(b"\n");
        let text = plain(&String::from_utf8_lossy(&line));
        if line.len() > LONGEST_LINE {
            let masked = masker.apply(&text);
            let excess = line.len() - LONGEST_LINE;
            batch += &masked[..masked.floor_char_boundary(masked.len().saturating_sub(excess))];
            batch += " [line cut]";
        } else {
            batch += &text;
        }
        batch.push('\n');
        // The next read may wait, and what has arrived must be readable meanwhile.
        if is_partial || memchr::memchr(b'\n', output.buffer()).is_none() {
            deliver(&masker.apply(&batch));
            batch.clear();
        }
        if is_partial {
            let _ = output.skip_until(b'\n');
        }
    }
}

/// What a terminal would be left showing of one line, less the installer's token.
fn plain(line: &str) -> String {
    let line = line.trim_end_matches(['\r', '\n']);
    let mut text = if line.contains(char::is_control) {
        let drafts = line.rsplit('\r').map(|draft| {
            // The stripper drops tabs along with the other control characters.
            let cells: Vec<_> = draft
                .split('\t')
                .map(strip_ansi_escapes::strip_str)
                .collect();
            cells.join("\t")
        });
        let mut drafts = drafts.skip_while(String::is_empty);
        // The stripper lets DEL through.
        drafts.next().unwrap_or_default().replace('\x7f', "")
    } else {
        line.to_owned()
    };
    if let Some(link) = text.find(INSTALLER_LINK) {
        text.replace_range(link.., "/ [installer link withheld]");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "a-secret-that-is-long-enough";

    fn relayed(output: impl Read) -> String {
        let mut all = String::new();
        let masker = Masker::new([SECRET]);
        relay(output, &masker, |batch| all += batch);
        all
    }

    #[test]
    fn colour_and_redrawn_text_go_and_tabs_stay() {
        let output = "\x1b[32mok\x1b[0m\tfine\r\n10%\r90%\r\x1b[K\nno newline";
        assert_eq!(relayed(output.as_bytes()), "ok\tfine\n90%\nno newline\n");
    }

    #[test]
    fn a_character_or_secret_split_between_reads_is_joined() {
        let output = format!("é {SECRET}\n");
        for split in 1..output.len() {
            let (head, tail) = output.as_bytes().split_at(split);
            let text = relayed(head.chain(tail));
            assert!(text.starts_with("é ") && !text.contains("secret"), "{text}");
        }
    }

    #[test]
    fn an_endless_line_is_cut_without_exposing_part_of_a_secret() {
        for cut in [LONGEST_LINE, LONGEST_LINE + OVERHANG] {
            let (head, tail) = ("x".repeat(cut - 12), "y".repeat(1 << 20));
            let text = relayed(format!("{head}{SECRET}{tail}\nnext\n").as_bytes());
            assert!(text.len() < LONGEST_LINE + 100 && text.ends_with(" [line cut]\nnext\n"));
            assert!(!text.contains("a-secret"));
        }
    }
}

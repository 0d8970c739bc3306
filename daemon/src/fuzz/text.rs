//! Text from files and child processes.

use rebase_mcp_tests::fuzz::Fuzz;

use crate::backend::escape;
use crate::projects::dotenv;
use crate::results::Masker;
use crate::supervisor::lines;

const SECRET: &str = "s3cr/et \"value\"+é";

#[test]
fn a_dotenv_file_reads_the_same_with_windows_line_ends_and_a_byte_order_mark() {
    let fuzz = Fuzz {
        examples: &[
            "A=1\nexport B = 'two' # note\nC: three\n",
            "KEY=\"line\nline\\n\\\"\"\nD=`x`\n# E=5\njunk\n",
            "A=x\u{2028}'y'\u{2028}\"z\n",
        ],
        words: "=|#|`|export |A=|\u{2028}'|\\\"|: ",
        rounds: 1000,
    };
    fuzz.text(|text, _| {
        let windows = format!(
            "\u{feff}{}",
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        );
        let (plain, windows) = (
            dotenv::parse(text.as_bytes()),
            dotenv::parse(windows.as_bytes()),
        );
        assert!(plain.iter().eq(windows.iter()));
    });
}

#[test]
fn a_dotenv_value_of_many_unclosed_quotes_is_read_in_one_pass() {
    let value = "x\u{2028}'y".repeat(200_000);
    let variables = dotenv::parse(format!("A={value}").as_bytes());
    assert!(variables.raw("A") == Some(&*value));
}

#[test]
fn no_spelling_of_a_secret_survives_masking() {
    let fuzz = Fuzz {
        examples: &[
            "postgres://ann:pw@db.invalid/app?password=pw&a=1 failed",
            r#"{"url":"http://x.invalid/?a=1\u0026token=abc","n":1}"#,
        ],
        words: "://|@|?token=|&|=|u0026|s3cr|[redacted]",
        rounds: 1000,
    };
    let masker = Masker::new([SECRET]);
    let spellings = [SECRET.into(), escape(SECRET), SECRET.replace('"', "\\\"")];
    fuzz.text(|text, random| {
        let (head, tail) = text.split_at(text.floor_char_boundary(random.usize(..=text.len())));
        let masked = masker.apply(&[head, random.choice(&spellings).unwrap(), tail].concat());
        assert!(!masked.contains("value"), "{masked}");
    });
}

#[test]
fn secrets_that_overlap_are_hidden_whole() {
    let masker = Masker::new([SECRET, "password", "12345678ab", "ab87654321"]);
    let text = format!("?token={SECRET}&password=other 12345678ab87654321");
    let expected = "?token=[redacted]&[redacted]=[redacted] [redacted]";
    assert_eq!(masker.apply(&text), expected);
}

#[test]
fn a_childs_output_becomes_plain_bounded_lines() {
    let fuzz = Fuzz {
        examples: &[
            "\x1b[32mok\x1b[0m\tfine\r\n10%\r90%\r\x1b[K\nlast",
            "\x1b]0;title\x07http://127.0.0.1/_/#/pbinstal/abc\n",
        ],
        words: "\x1b|\x1b[|\x1b]|\x1bP|\x07|\x08|\x7f|\u{9b}|\u{85}|m",
        rounds: 1000,
    };
    let masker = Masker::new([SECRET]);
    fuzz.bytes(|bytes, _| {
        let mut output = String::new();
        lines::relay(bytes, &masker, |batch| output += batch);
        for line in output.split('\n') {
            assert!(line.len() < 256 << 10);
            assert!(
                !line.contains(|c: char| c.is_control() && c != '\t'),
                "{line:?}"
            );
            assert!(!line.contains("/#/pbinstal"));
        }
    });
}

//! Checks a backend's JSON and strips its spacing without rebuilding it, so that numbers and key
//! order stay the backend's.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use wide::u8x16;

use super::Failure;

const MAX_DEPTH: usize = 128;
/// As many bytes as a mask has bits.
const BLOCK: usize = 64;

pub fn compact(body: &[u8]) -> Result<Cow<'_, str>, Failure> {
    let text = simdutf8::basic::from_utf8(body).map_err(|_| Failure::not_json(body))?;
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    serde_json::from_str::<IgnoredAny>(text).map_err(|_| Failure::not_json(body))?;

    let (mut stripped, mut copied, mut depth) = (String::new(), 0, 0);
    for index in brackets_and_spacing(text.as_bytes()) {
        match text.as_bytes()[index] {
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(Failure::new(
                    "The backend's JSON is over the limit of 128 levels deep.",
                ));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {
                stripped.push_str(&text[copied..index]);
                copied = index + 1;
            }
        }
    }
    Ok(if copied == 0 {
        text.into()
    } else {
        (stripped + &text[copied..]).into()
    })
}

/// Where valid JSON has these outside its strings. A mask has one bit for each byte of a block.
fn brackets_and_spacing(json: &[u8]) -> impl Iterator<Item = usize> {
    let (blocks, rest) = json.as_chunks::<BLOCK>();
    let mut last = [b'0'; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let (mut starts_escaped, mut starts_in_string) = (false, false);
    let blocks = blocks.iter().copied().chain([last]).enumerate();
    blocks.flat_map(move |(number, block)| {
        let mut escaped = u64::from(std::mem::take(&mut starts_escaped));
        for place in bits(mask(&block, |bytes| is(bytes, b'\\'))) {
            if escaped >> place & 1 == 0 {
                escaped |= 2 << place;
                starts_escaped = place == BLOCK - 1;
            }
        }
        // A byte is in a string when an odd number of quotes has come so far.
        let quotes = mask(&block, |bytes| is(bytes, b'"')) & !escaped;
        let in_string = [1, 2, 4, 8, 16, 32]
            .into_iter()
            .fold(quotes ^ u64::from(starts_in_string), |odd, step| {
                odd ^ odd << step
            });
        starts_in_string = in_string >> (BLOCK - 1) == 1;
        let wanted = mask(&block, |bytes| {
            // This bit is all that tells a square bracket from a curly one.
            let (space, curly) = (u8x16::splat(b' '), bytes | u8x16::splat(0x20));
            is(curly, b'{') | is(curly, b'}') | is(bytes.max(space), b' ')
        });
        bits(wanted & !in_string).map(move |place| number * BLOCK + place)
    })
}

fn is(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

fn mask(block: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let quarters = block.as_chunks::<16>().0.iter().rev();
    quarters.fold(0, |mask, &bytes| {
        mask << 16 | u64::from(test(bytes.into()).to_bitmask())
    })
}

/// The places of the bits that are set, lowest first.
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spacing_goes_and_strings_stay_wherever_a_block_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut text = || -> String {
                let length = random.usize(..150);
                let letters = ['\\', '\\', '"', ' ', '[', '}', 'é', '\n'];
                (0..length).filter_map(|_| random.choice(letters)).collect()
            };
            let value = json!({text(): [text(), 1.5, {text(): null}], "": [[], text()]});
            let spaced = format!("{value:#}").replace('\n', "\r\n\t");
            assert_eq!(compact(spaced.as_bytes()).unwrap(), value.to_string());
        }
    }
}

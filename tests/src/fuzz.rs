//! Seeded inputs for property tests: examples, mutated. `FUZZ_SECONDS` makes a test a fuzzer.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

pub use fastrand::Rng;

/// Every so many inputs, one has a part repeated up to [`PUMPED_LENGTH`].
const PUMP_INTERVAL: u64 = 100;
const PUMPED_LENGTH: usize = 256 << 10;
/// At that length linear work takes a small part of a second, and quadratic work takes minutes.
const DEADLINE: Duration = Duration::from_secs(20);

/// What tends to upset any parser, separated by `|`.
const COMMON_WORDS: &str = "\"|'|\\|\n|\r|\t| |\0|é|🌊|\u{2028}|\u{feff}|%|.|/|,|:|-0|1e999|null|\
    18446744073709551615|[|]|{|}|\\ud800";

pub struct Fuzz<'a> {
    pub examples: &'a [&'a str],
    /// Pieces that mean something to the code under test, separated by `|`.
    pub words: &'a str,
    /// How many inputs the ordinary test run tries.
    pub rounds: u64,
}

impl Fuzz<'_> {
    /// Gives `check` each input, and a generator for any further choices that it makes.
    pub fn bytes(&self, mut check: impl FnMut(&[u8], &mut Rng)) {
        let number = |name| std::env::var(name).ok().map(|it| it.parse().expect(name));
        let (seed, seconds) = (number("FUZZ_SEED").unwrap_or(0), number("FUZZ_SECONDS"));
        let (started, mut seeds) = (Instant::now(), Rng::with_seed(seed));
        let words: Vec<_> = [self.words, COMMON_WORDS]
            .map(|it| Vec::from_iter(it.split('|')))
            .into();
        let mut round = 0;
        while seconds.map_or(round < self.rounds, |it| started.elapsed().as_secs() < it) {
            round += 1;
            let mut random = seeds.fork();
            let input = self.input(&words, round % PUMP_INTERVAL == 0, &mut random);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                let began = Instant::now();
                check(&input, &mut random);
                assert!(began.elapsed() < DEADLINE, "worse than linear time");
            }));
            if let Err(panic) = outcome {
                let head = input[..input.len().min(1000)].escape_ascii();
                eprintln!("Seed {seed}, round {round}, {} bytes: {head}", input.len());
                resume_unwind(panic);
            }
        }
        println!("{round} inputs");
    }

    pub fn text(&self, mut check: impl FnMut(&str, &mut Rng)) {
        self.bytes(|input, random| check(&String::from_utf8_lossy(input), random));
    }

    fn input(&self, words: &[Vec<&str>], is_pumped: bool, random: &mut Rng) -> Vec<u8> {
        let mut input = random.choice(self.examples).unwrap().as_bytes().to_vec();
        let word = |random: &mut Rng| {
            let list = random.choice(words).unwrap();
            random.choice(list).unwrap().as_bytes().to_vec()
        };
        for _ in 0..random.usize(..5) {
            let place = span(&input, random);
            let other = random.choice(self.examples).unwrap().as_bytes();
            let (replaced, piece) = match random.u8(..8) {
                0 => (place, Vec::new()),
                1 => (place, vec![random.u8(..)]),
                2 => (place, other[span(other, random)].to_vec()),
                3 | 4 => (place, word(random)),
                _ => (place.start..place.start, word(random)),
            };
            input.splice(replaced, piece);
        }
        if is_pumped {
            let place = span(&input, random);
            let piece = match random.bool() {
                true => input[place.clone()].to_vec(),
                false => [word(random), word(random), word(random)][..random.usize(1..4)].concat(),
            };
            input.splice(place, piece.repeat(PUMPED_LENGTH / piece.len().max(1)));
        }
        input
    }
}

fn span(bytes: &[u8], random: &mut Rng) -> std::ops::Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(..12))
}

//! Timings and their percentiles.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn of(count: usize, mut work: impl FnMut()) -> Self {
        let mut samples = Self::default();
        (0..count).for_each(|_| samples.time(&mut work));
        samples
    }

    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let value = work();
        self.0.push(started.elapsed());
        value
    }

    /// In milliseconds.
    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() - 1) * percent / 100].as_secs_f64() * 1000.0
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

impl std::fmt::Display for Samples {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "median {:8.3} ms   p99 {:8.3} ms",
            self.median(),
            self.percentile(99)
        )
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn verdict(measure: &str, ratio: f64, goal: f64) {
    let word = if ratio >= goal { "met" } else { "MISSED" };
    println!("  => {measure}: {ratio:.1}x the faster peer; goal {goal}x {word}");
}

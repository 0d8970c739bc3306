//! What a call costs: the time added to direct HTTP, and calls a second from many sessions.

use std::time::{Duration, Instant};

use crate::client::{HttpClient, StdioClient, checked};
use crate::contenders::{ALL, Arena, pocketbase_with_posts};
use crate::samples::{Samples, median, verdict};
use crate::stub;

/// Calls in a row before the next contender's turn.
const TURN: usize = 10;
/// An agent's session seldom makes more than a hundred calls.
const YOUNG_TURNS: usize = 10;
/// Node's compiler needs this many calls to reach its speed.
const WARM_UP: usize = 2000;
pub const SESSIONS: usize = 16;
const ROUND: Duration = Duration::from_secs(2);
const ROUNDS: usize = 5;

pub fn added_time() {
    let pocketbase = pocketbase_with_posts(500);
    let arena = Arena::new(&pocketbase.url(), pocketbase.token());
    for (rows, turns) in [(1, 300), (20, 300), (500, 100)] {
        let sessions =
            || ALL.map(|contender| (arena.session(contender, rows), contender.list(rows)));
        let mut direct = (
            HttpClient::connect(&pocketbase.url()),
            arena.direct_request(rows),
        );
        let bytes = direct.0.exchange(&direct.1).len();

        println!(
            "  {rows} rows, {bytes} bytes, in a session's first {} calls",
            TURN * YOUNG_TURNS
        );
        let mut timings = Timings::default();
        for _ in 0..turns / YOUNG_TURNS {
            timings.take_turns(YOUNG_TURNS, &mut direct, &mut sessions());
        }
        timings.report();

        println!("  {rows} rows, {bytes} bytes, in a session that Node's compiler has warmed to");
        let (mut timings, mut clients) = (Timings::default(), sessions());
        for (client, request) in &mut clients {
            (0..WARM_UP.min(100_000 / rows)).for_each(|_| _ = client.exchange(request));
        }
        timings.take_turns(turns, &mut direct, &mut clients);
        timings.report();
    }
}

#[derive(Default)]
struct Timings {
    direct: Samples,
    contenders: [Samples; 3],
}

impl Timings {
    fn take_turns(
        &mut self,
        turns: usize,
        (http, get): &mut (HttpClient, Vec<u8>),
        clients: &mut [(StdioClient, Vec<u8>); 3],
    ) {
        for _ in 0..turns {
            (0..TURN).for_each(|_| _ = self.direct.time(|| http.exchange(get).len()));
            for ((client, request), samples) in clients.iter_mut().zip(&mut self.contenders) {
                (0..TURN).for_each(|_| _ = samples.time(|| client.exchange(request).len()));
                checked(client.last_answer());
            }
        }
    }

    fn report(&self) {
        println!("  {:20} {}", "direct HTTP", self.direct);
        let added = self
            .contenders
            .each_ref()
            .map(|samples| samples.median() - self.direct.median());
        for ((contender, samples), added) in ALL.iter().zip(&self.contenders).zip(added) {
            println!("  {contender:20} {samples}   added {added:.3} ms");
        }
        verdict(
            "added time",
            added[1].min(added[2]) / added[0].max(0.001),
            4.0,
        );
    }
}

pub fn throughput() {
    const ROWS: usize = 20;
    let url = stub::start(ROWS);
    let arena = Arena::new(&url, &stub::token());
    let direct = |_| {
        let (mut http, get) = (HttpClient::connect(&url), arena.direct_request(ROWS));
        Box::new(move |_| _ = http.exchange(&get)) as Caller
    };
    let mut teams = vec![(
        "direct HTTP".to_owned(),
        (0..SESSIONS).map(direct).collect(),
    )];
    for contender in ALL {
        let session = |_| {
            let (mut client, request) = (arena.session(contender, ROWS), contender.list(ROWS));
            Box::new(move |is_checked| check_if(is_checked, client.exchange(&request))) as Caller
        };
        teams.push((contender.to_string(), (0..SESSIONS).map(session).collect()));
    }
    let rates = race(teams);
    verdict("calls a second", rates[1] / rates[2].max(rates[3]), 3.0);
}

/// Makes one call, and checks its answer when told to.
pub type Caller = Box<dyn FnMut(bool) + Send>;

pub fn check_if(is_checked: bool, answer: &[u8]) {
    if is_checked {
        checked(answer);
    }
}

/// Each team's calls a second, with all its callers at once. Teams take turns; the first rounds warm up.
pub fn race(mut teams: Vec<(String, Vec<Caller>)>) -> Vec<f64> {
    let mut rates = vec![Vec::new(); teams.len()];
    for _ in 0..2 * ROUNDS {
        for ((_, callers), rates) in teams.iter_mut().zip(&mut rates) {
            rates.push(rate(callers));
        }
    }
    let report = |((name, _), mut rates): (&(String, _), Vec<f64>)| {
        let rate = median(rates.split_off(ROUNDS));
        println!("  {name:20} {rate:8.0} calls a second");
        rate
    };
    teams.iter().zip(rates).map(report).collect()
}

fn rate(callers: &mut [Caller]) -> f64 {
    let started = Instant::now();
    let work = |call: &mut Caller| {
        (0..)
            .take_while(|_| started.elapsed() < ROUND)
            .map(|n| call(n % 200 == 0))
            .count()
    };
    let calls: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = callers
            .iter_mut()
            .map(|call| scope.spawn(|| work(call)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    calls as f64 / started.elapsed().as_secs_f64()
}

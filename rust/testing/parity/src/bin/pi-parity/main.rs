// SPDX-License-Identifier: GPL-2.0

//! `pi-parity`: runs scenarios with the stock drivers and with ours, and fails where ours do worse.
//! `make parity` starts it in the toolchain root, at the top of the checkout.

#![forbid(unsafe_code)]

mod lab;
mod tally;

use anyhow::{anyhow, Result};
use clap::{value_parser, Parser};
use lab::Lab;
use parity::{draw, judge::Run, shrink::shrink};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Mutex,
    thread,
    time::Instant,
};
use tally::Tally;

/// Where the scripts and the logs of scenarios that have failed are kept.
const RESULTS: &str = "build/parity";

/// Compares our drivers with the stock ones, on scenarios that are drawn from a seed.
#[derive(Parser)]
#[command(
    after_help = "Exit status: 0 no scenario failed, 1 one did, 2 bad usage, 3 the lab broke down"
)]
struct Args {
    #[arg(long)]
    seed: u64,
    /// How many scenarios to run
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..1 << 32))]
    scenarios: u64,
    /// The number of the first
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u64).range(1..1 << 32))]
    first: u64,
    /// Run these scenarios of the seed instead, such as 3,17
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["scenarios", "first"])]
    only: Vec<u64>,
    /// The pairs of guests that run at once; each takes 2 GiB
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u16).range(1..))]
    labs: u16,
    /// The runs in which the stock drivers must do better before ours are blamed
    #[arg(long, default_value_t = 10)]
    stock_runs: usize,
    /// Keep each scenario's first run with the stock drivers in this folder of the checkout, and
    /// use the runs that are there already. Empty the folder when the kernel or the lab changes
    #[arg(long, value_name = "DIR")]
    stock_results: Option<PathBuf>,
    /// Leave a scenario that fails as it is
    #[arg(long)]
    no_shrink: bool,
    /// Print the scenarios, and run none
    #[arg(long)]
    list: bool,
}

/// How a run has ended, and what became of any damage.
fn summary(run: &Run) -> String {
    let notable = run
        .steps
        .iter()
        .filter(|step| step.1 != parity::judge::Outcome::Ok);
    let notable = Vec::from_iter(notable.map(|(step, outcome)| format!("{step} {outcome}")));
    if notable.is_empty() {
        "ok".into()
    } else if run.has_stock_crash() {
        notable.join(", ") + " (a stock guest)"
    } else {
        notable.join(", ")
    }
}

fn test(args: &Args, lab: &mut Lab, number: u64, tally: &Mutex<Tally>) -> Result<()> {
    let (start, mut scenario) = (Instant::now(), draw::scenario(args.seed, number));
    let name = format!("{}-{number}", args.seed);
    let stock_file = args.stock_results.as_ref().map(|folder| folder.join(&name));
    let trial = lab.try_scenario(&scenario, args.stock_runs, stock_file.as_deref())?;
    tally
        .lock()
        .map_err(|_| anyhow!("another lab has panicked"))?
        .add(&trial);
    let (stock, ours) = (summary(&trial.stock), summary(&trial.ours));
    let verdict = if trial.fault.is_some() {
        "FAIL"
    } else {
        "ok  "
    };
    let doubt = match trial.stock_runs {
        count if count > 1 && trial.fault.is_none() => format!("; stock run {count} did as badly"),
        _ => String::new(),
    };
    println!(
        "{verdict} scenario {number} ({} s): stock: {stock}; ours: {ours}{doubt}",
        start.elapsed().as_secs()
    );

    let file = Path::new(RESULTS).join(name);
    if trial.stock.failure().or(trial.ours.failure()).is_some() {
        let (stock, ours) = (&trial.stock.log, &trial.ours.log);
        fs::write(
            file.with_extension("log"),
            format!("{scenario}\n--- stock\n{stock}\n--- ours\n{ours}"),
        )?;
    }
    let Some(fault) = trial.fault else {
        return Ok(());
    };
    if !args.no_shrink {
        scenario = shrink(scenario, |smaller| lab.repeats(smaller, &fault))?;
    }
    let (file, seed) = (file.with_extension("sh"), args.seed);
    let usage = format!("scripts/vm --pair {}", file.display());
    let script =
        format!("# Scenario {number} of seed {seed}: {fault}\n# Run it with: {usage}\n{scenario}");
    println!("{script}");
    Ok(fs::write(file, script)?)
}

/// Returns the number of scenarios that have failed.
fn run(args: &Args) -> Result<usize> {
    let mut numbers: Box<dyn Iterator<Item = u64> + Send> = match args.only.is_empty() {
        true => Box::new(args.first..args.first + args.scenarios),
        false => Box::new(args.only.iter().copied()),
    };
    if args.list {
        numbers.for_each(|number| {
            println!("# Scenario {number}\n{}", draw::scenario(args.seed, number))
        });
        return Ok(0);
    }
    fs::create_dir_all(RESULTS)?;
    args.stock_results.iter().try_for_each(fs::create_dir_all)?;
    let (numbers, tally) = (Mutex::new(&mut numbers), Mutex::new(Tally::default()));
    let has_broken_down = AtomicBool::new(false);
    let work = |lane| {
        let mut lab = Lab::start(lane)?;
        // The other labs take no further scenario once one has broken down.
        std::iter::from_fn(|| numbers.lock().ok()?.next())
            .take_while(|_| !has_broken_down.load(Relaxed))
            .try_for_each(|number| test(args, &mut lab, number, &tally))
            .inspect_err(|_| has_broken_down.store(true, Relaxed))
    };
    let result = thread::scope(|scope| {
        let lanes =
            Vec::from_iter((0..args.labs.into()).map(|lane| scope.spawn(move || work(lane))));
        lanes
            .into_iter()
            .try_for_each(|lane| lane.join().map_err(|_| anyhow!("a lab has panicked"))?)
    });
    let tally = tally.into_inner()?;
    println!("\nSEED={}\n{tally}", args.seed);
    result.map(|()| tally.faults)
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(faults) => ExitCode::from(u8::from(faults != 0)),
        Err(error) => {
            eprintln!("pi-parity: {error:#}");
            ExitCode::from(3)
        }
    }
}

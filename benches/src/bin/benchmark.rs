//! Times cases, and writes the results as JSON.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use lexopt::prelude::*;
use tilekit_benchmark::random::{Draw, MAX_COUNT};
use tilekit_benchmark::{families, peers, runner};

const USAGE: &str = "usage: benchmark [OPTION...] [NAME...]

  NAME               a case, as op/type/shape[/options]; a group; or all
  --random SEED COUNT
                     also so many cases that are drawn from the seed, with a summary
  --sweep            also time each variant and configuration of GEMM, attention and permutes, for the JSON
  --list             print the cases, and run nothing
  --output FILE      for the JSON (benchmarks.json)
  --commit TEXT      what this program was built from, for the JSON
  --without PEERS    leave out peers, such as cub,torch-compile

It runs on the best device, or on the one that TILEKIT_DEVICE names.";

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error:#}")).map_or(1, |()| 0).into()
}

fn run() -> Result<()> {
    let (mut names, mut without) = (Vec::new(), Vec::new());
    let (mut output, mut commit) = (PathBuf::from("benchmarks.json"), String::from("unknown"));
    let (mut list, mut once, mut sweeps, mut random) = (false, false, false, None);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Value(name) => names.push(name.string()?),
            Long("random") => {
                let (seed, count) = (parser.value()?.parse()?, parser.value()?.parse()?);
                ensure!(
                    (1..=MAX_COUNT).contains(&count),
                    "COUNT is {count}; it must be 1 to {MAX_COUNT}"
                );
                random = Some(Draw { seed, count });
            }
            Long("list") => list = true,
            Long("sweep") => sweeps = true,
            Long("once") => once = true,
            Long("output") => output = parser.value()?.into(),
            Long("commit") => commit = parser.value()?.string()?,
            Long("without") => without.extend(parser.value()?.string()?.split(',').map(From::from)),
            Long("help") | Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            other => return Err(other.unexpected().into()),
        }
    }
    without.iter().try_for_each(|name: &String| peers::check_name(name))?;
    names.extend(random.into_iter().flat_map(Draw::cases).map(|(_, name)| name));
    let plans = families::plan_all(&names)?;
    ensure!(!plans.is_empty(), "name a case or a group\n{USAGE}");
    if list {
        plans.iter().for_each(|(case, _)| println!("{case}"));
        return Ok(());
    }
    if once {
        runner::once(&plans[0].1)
    } else {
        runner::run(&plans, random, without, sweeps, &commit, &output)
    }
}

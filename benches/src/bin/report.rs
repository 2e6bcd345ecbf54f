//! Merges runs into docs/benchmarks.json, and renders docs/performance.md from that.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use lexopt::prelude::*;
use tilekit_benchmark::report;
use tilekit_benchmark::results::Results;

const USAGE: &str = "usage: report [--docs FOLDER] [RESULTS.json...]

Merges the runs into benchmarks.json in the folder, by default the checkout's docs, and renders
performance.md and its plots there.";

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error:#}")).map_or(1, |()| 0).into()
}

fn run() -> Result<()> {
    let (mut docs, mut runs) = (PathBuf::from(report::DOCS), Vec::new());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) => runs.push(PathBuf::from(path)),
            Long("docs") => docs = parser.value()?.into(),
            Long("help") | Short('h') => {
                println!("{USAGE}");
                return Ok(());
            }
            other => return Err(other.unexpected().into()),
        }
    }
    let stored = docs.join(report::RESULTS);
    let mut paths = stored.exists().then_some(&stored).into_iter().chain(&runs);
    let first = paths.next().with_context(|| format!("there is no {}", stored.display()))?;
    let mut results = Results::read(first)?;
    for path in paths {
        results.merge(Results::read(path)?).with_context(|| path.display().to_string())?;
    }

    let files = report::render(&results)?;
    let plots = docs.join(report::PLOTS);
    fs::create_dir_all(&plots).with_context(|| format!("cannot make {}", plots.display()))?;
    results.write(&stored)?;
    for (name, text) in files {
        fs::write(docs.join(&name), text).with_context(|| format!("cannot write {name}"))?;
    }
    Ok(())
}

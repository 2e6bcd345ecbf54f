//! One run of the benchmark.

use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use tilekit::timing::Timing;
use tilekit::{Device, Platform};

use crate::case::Case;
use crate::peers::Peers;
use crate::plan::{Method, Plan};
use crate::race::Bench;
use crate::random::{Draw, summary};
use crate::report::format;
use crate::results::{Measured, Results, Row};

/// Opening a GPU takes far longer than what these samples time.
const FRESH_PROCESSES: usize = 5;

/// Measures the cases, prints each, and keeps `output` up to date so that a run that is cut short
/// loses one case. A failure does not stop the later cases.
pub fn run(
    plans: &[(Case, Plan)],
    random: Option<Draw>,
    without: Vec<String>,
    sweeps: bool,
    commit: &str,
    output: &Path,
) -> Result<()> {
    let (began, best) = (Instant::now(), Device::best()?);
    let (device, machine) = (best.info().name.clone(), describe_machine(&best));
    let mut results = Results { device, machine, commit: commit.into(), random, cases: Vec::new() };
    results.write(output)?;

    let peers = Rc::new(Peers::new(&best, without)?);
    peers.prepare(plans.iter().map(|(_, plan)| plan).filter(|plan| plan.device.is_none()));
    println!("{best}, {}; the peers took {:.1?} to prepare", results.machine, began.elapsed());

    let mut failures = 0;
    for (case, plan) in plans {
        match measure(case, plan, &best, &peers, sweeps) {
            Ok(measured) => {
                let (bytes, flops, commit) = (plan.bytes, plan.flops, commit.into());
                let row = Row { case: case.to_string(), measured, bytes, flops, commit };
                println!("{}", format::line(&row));
                row.measured.failures.iter().for_each(|why| eprintln!("error: {case}: {why}"));
                failures += usize::from(!row.measured.failures.is_empty());
                results.cases.push(row);
                results.write(output)?;
            }
            Err(error) => {
                eprintln!("error: {case}: {error:#}");
                failures += 1;
            }
        }
    }
    if let Some(draw) = random {
        println!("\n{}", summary(draw, &results.cases));
    }
    println!("Wrote {} after {:.1?}", output.display(), began.elapsed());
    ensure!(failures == 0, "{failures} of {} cases failed or lack a peer", plans.len());
    Ok(())
}

fn describe_machine(device: &Device) -> String {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    let host = format!("{} threads of {}", rayon::current_num_threads(), model.unwrap_or("a CPU"));
    match device.info().platform {
        Platform::Cpu => host,
        _ => format!("{}, {host}", device.info().driver),
    }
}

fn device_for(plan: &Plan, best: &Device) -> Result<Device> {
    let device = plan.device.map_or(Ok(best.clone()), Device::open)?;
    let (needed, memory) = (plan.bytes, device.info().memory_bytes);
    ensure!(needed <= memory / 2, "its {needed} bytes are over half of the {memory} of {device}");
    Ok(device)
}

fn measure(
    case: &Case,
    plan: &Plan,
    best: &Device,
    peers: &Rc<Peers>,
    sweeps: bool,
) -> Result<Measured> {
    let device = device_for(plan, best)?;
    let Method::Race(race) = &plan.method else {
        // The first process warms the caches on disk.
        let samples = (0..=FRESH_PROCESSES).map(|_| sample_in_child(case));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        return Ok(Measured::new(&Timing::from_samples(samples.into_iter().skip(1))?));
    };
    let (cub, torch) = (plan.cub.clone(), plan.torch.clone());
    let (stream, peers) = (device.stream()?, peers.clone());
    let measured = race(&Bench { stream, peers, bytes: plan.bytes, sweeps, cub, torch });
    device.trim()?;
    measured
}

fn sample_in_child(case: &Case) -> Result<Duration> {
    let mut child = Command::new(env::current_exe()?);
    let output = child.arg("--once").arg(case.to_string()).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "its process ended with {}", output.status);
    let nanoseconds = String::from_utf8(output.stdout)?.trim().parse();
    Ok(Duration::from_nanos(nanoseconds.context("its process printed no time")?))
}

/// The child's part of a [`Plan::fresh`]: takes one sample and prints its nanoseconds.
pub fn once(plan: &Plan) -> Result<()> {
    let Method::Fresh(sample) = &plan.method else {
        bail!("--once is for a case that needs a fresh process");
    };
    println!("{}", sample(&device_for(plan, &Device::best()?)?.stream()?)?.as_nanos());
    Ok(())
}

//! The ops that the benchmark knows, and the groups of cases that it reports.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use crate::case::Case;
use crate::plan::Plan;

/// Calls `function::<T>(case)` for the case's element type, which must be among those listed.
macro_rules! typed {
    ($function:ident, $($type:ident)|+) => {
        |case| match case.element.as_str() {
            $(stringify!($type) => $function::<$type>(case),)+
            _ => Err(super::OtherType(stringify!($($type),+)).into()),
        }
    };
}

mod attention;
mod attention_backward;
mod basic;
mod checker;
mod conv;
mod decoder;
mod elementwise;
mod encoder;
mod functions;
mod gated_mlp;
mod gemm;
mod gemm_steps;
mod lanes;
mod launch;
mod moe;
mod norm;
mod norm_backward;
mod packed;
mod quantize;
mod random;
mod reduce;
mod sample;
mod scaled;
mod select;
mod serving;
mod sort;
mod statistics;
mod steps;
mod training;
mod transfer;

const FAMILIES: &[Family] = &[
    launch::FAMILY,
    basic::FAMILY,
    transfer::FAMILY,
    elementwise::FAMILY,
    functions::FAMILY,
    reduce::FAMILY,
    statistics::FAMILY,
    norm::FAMILY,
    sort::FAMILY,
    select::FAMILY,
    random::FAMILY,
    gemm::FAMILY,
    scaled::FAMILY,
    packed::FAMILY,
    quantize::FAMILY,
    moe::FAMILY,
    attention::FAMILY,
    serving::FAMILY,
    sample::FAMILY,
    decoder::FAMILY,
    attention_backward::FAMILY,
    norm_backward::FAMILY,
    training::FAMILY,
    conv::FAMILY,
    gated_mlp::FAMILY,
    encoder::FAMILY,
    steps::FAMILY,
    gemm_steps::FAMILY,
    checker::FAMILY,
];

/// The groups, in the order of docs/performance.md.
pub const GROUPS: &[Group] = &[
    Group { name: "core", title: "Launches and elementwise ops", plot: Plot::Peers },
    Group { name: "sizes", title: "An add at each size", plot: Plot::Sweep("elements") },
    Group { name: "runtime", title: "Graphs and transfers", plot: Plot::Peers },
    Group { name: "memory", title: "Ops that are bound by memory", plot: Plot::Peers },
    Group { name: "widths", title: "Row ops at each width", plot: Plot::Sweep("columns") },
    Group { name: "select", title: "Sorting, selection and random numbers", plot: Plot::Peers },
    Group { name: "gemm", title: "Matrix products", plot: Plot::Peers },
    Group {
        name: "shapes",
        title: "Matrix products at the shapes of models, and at odd ones",
        plot: Plot::PeersAndMean,
    },
    Group { name: "quant", title: "Narrow types and experts", plot: Plot::Peers },
    Group { name: "attention", title: "Attention, and a whole model", plot: Plot::Peers },
    Group { name: "sequences", title: "Attention at other shapes", plot: Plot::Peers },
    Group { name: "serving", title: "Serving a language model", plot: Plot::Peers },
    Group { name: "backward", title: "Training", plot: Plot::Peers },
    Group { name: "conv", title: "Convolution and pooling", plot: Plot::Peers },
    Group {
        name: "tiles",
        title: "Users' kernels on the tile layer, and the portable variants",
        plot: Plot::Peers,
    },
    Group { name: "steps", title: "From a thread an element to the limit", plot: Plot::None },
    Group { name: "gemm-steps", title: "From a plain loop to the full pipeline", plot: Plot::None },
    Group { name: "latency", title: "One-time costs and the checker", plot: Plot::None },
];

/// An op has only these element types.
#[derive(Debug, thiserror::Error)]
#[error("the type is not one of {0}")]
struct OtherType(&'static str);

/// Related ops, in one file.
struct Family {
    ops: &'static [Op],
    /// The cases that it adds to each group.
    cases: &'static [(&'static str, &'static [&'static str])],
}

/// One op. Several may share a name if their options or types differ.
struct Op {
    name: &'static str,
    /// Beside `cpu`, which every op takes. One that has values ends in `=`.
    options: &'static [&'static str],
    /// Checks the case, and touches no device.
    plan: fn(&Case) -> Result<Plan>,
}

/// A name for a list of cases, and a section of the page.
pub struct Group {
    /// What the command takes.
    pub name: &'static str,
    /// The section's heading.
    pub title: &'static str,
    /// The section's picture.
    pub plot: Plot,
}

/// How a group is drawn.
#[derive(Clone, Copy)]
pub enum Plot {
    /// It is not.
    None,
    /// A bar for each case: our speed over the fastest peer's.
    Peers,
    /// The same, with the geometric mean and the least for each peer that is in every case.
    PeersAndMean,
    /// A line for each op and side: the rate by the last extent, which has this name.
    Sweep(&'static str),
}

impl Group {
    /// The names of its cases.
    pub fn cases(&self) -> impl Iterator<Item = &'static str> {
        let widths = norm::WIDTH_CASES.iter().map(String::as_str).filter(|_| self.name == "widths");
        let lists = FAMILIES.iter().flat_map(|family| family.cases);
        let own = lists.filter(|(group, _)| *group == self.name);
        own.flat_map(|(_, cases)| cases.iter().copied()).chain(widths)
    }
}

/// Whether some group has this case.
pub fn is_grouped(name: &str) -> bool {
    GROUPS.iter().any(|group| group.cases().any(|it| it == name))
}

/// Plans each case and group that is named, once.
pub fn plan_all(names: &[String]) -> Result<Vec<(Case, Plan)>> {
    let mut cases = Vec::new();
    for name in names {
        let mut groups = GROUPS.iter().filter(|it| name == it.name || name == "all").peekable();
        match groups.peek() {
            Some(_) => groups.for_each(|group| group.cases().for_each(|case| cases.push(case))),
            None if name.contains('/') => cases.push(name),
            None => {
                let groups: Vec<_> = GROUPS.iter().map(|group| group.name).collect();
                bail!("`{name}` is neither op/type/shape nor a group: all, {}", groups.join(", "));
            }
        }
    }
    let first = cases.iter().enumerate().filter(|(index, case)| !cases[..*index].contains(case));
    first.map(|(_, name)| plan(name).with_context(|| format!("`{name}`"))).collect()
}

fn plan(name: &str) -> Result<(Case, Plan)> {
    let case: Case = name.parse()?;
    let ops = || FAMILIES.iter().flat_map(|family| family.ops);
    let named: Vec<_> = ops().filter(|op| op.name == case.op).collect();
    if named.is_empty() {
        let known: Vec<_> = ops().map(|op| op.name).collect();
        bail!("there is no op `{}`; there are {}", case.op, known.join(", "));
    }
    let takes = |op: &Op, option: &str| option == "cpu" || op.options.contains(&option);
    let mut types = Vec::new();
    let mut fitting = named.iter().filter(|op| case.option_names().all(|it| takes(op, &it)));
    let plan = fitting.find_map(|op| match (op.plan)(&case).map_err(|it| it.downcast()) {
        Ok(plan) => Some(Ok(plan)),
        Err(Err(error)) => Some(Err(error)),
        Err(Ok(OtherType(own))) => {
            types.push(own);
            None
        }
    });
    let Some(plan) = plan.transpose()? else {
        let types = types.join(", ");
        ensure!(types.is_empty(), "the type is `{}`, not one of {types}", case.element);
        let mut seen = HashSet::new();
        let options = named.iter().flat_map(|op| op.options).chain(&["cpu"]);
        let options = Vec::from_iter(options.copied().filter(|it| seen.insert(*it)));
        bail!("the options of `{}` are {}", case.op, options.join(", "));
    };
    let plan = if case.has("cpu") { plan.on("cpu") } else { plan };
    Ok((case, plan))
}

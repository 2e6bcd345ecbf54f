//! Renders docs/performance.md and its plots.

pub(crate) mod format;
mod plots;

use std::collections::BTreeSet;

use anyhow::Result;

use crate::families::{GROUPS, Plot, is_grouped};
use crate::random::{Draw, summary};
use crate::results::{Results, Row};

/// The checkout's docs.
pub const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");
/// The stored results, in the docs.
pub const RESULTS: &str = "benchmarks.json";
/// The folder of the plots, in the docs.
pub const PLOTS: &str = "plots";

/// The cases of the README's table, for its chart.
const HEADLINE: [&str; 7] = [
    "add/f32/268435456",
    "launch/f32/1024",
    "softmax/bf16/5341x50257",
    "gemm/bf16/8192x8192x8192",
    "gemm/bf16/4095x4097x4099",
    "attention/bf16/4x16x4096x128",
    "encoder/f16/1x128",
];

/// Each file's path in the docs, and its text.
pub fn render(results: &Results) -> Result<Vec<(String, String)>> {
    let (mut files, mut sections) = (Vec::new(), String::new());
    let find = |name| results.cases.iter().find(|row| row.case == name);
    let headline = plots::against_peers(&Vec::from_iter(HEADLINE.into_iter().filter_map(find)))?;
    files.extend(headline.map(|svg| (format!("{PLOTS}/headline.svg"), svg)));
    for group in GROUPS {
        let rows: Vec<_> = group.cases().filter_map(find).collect();
        if rows.is_empty() {
            continue;
        }
        sections +=
            &format!("## {}\n\nThe group `{}`.\n\n{}\n", group.title, group.name, table(&rows));
        let plot = match group.plot {
            Plot::None => None,
            Plot::Peers => plots::against_peers(&rows)?,
            Plot::PeersAndMean => {
                sections += &means(&rows);
                plots::against_peers(&rows)?
            }
            Plot::Sweep(axis) => Some(plots::sweep(&rows, axis)?),
        };
        if let Some(svg) = plot {
            let path = format!("{PLOTS}/{}.svg", group.name);
            sections += &format!("![{}]({path})\n\n", group.title);
            files.push((path, svg));
        }
    }
    if let Some(draw @ Draw { seed, count }) = results.random {
        let (title, path) = ("Shapes that nobody tuned for", format!("{PLOTS}/random.svg"));
        sections += &format!(
            "## {title}\n\nThe cases of `--random {seed} {count}`, against the best peer of each. Means are \
             geometric.\n\n{}\n![{title}]({path})\n\n",
            summary(draw, &results.cases)
        );
        let mut families = draw.by_family(&results.cases);
        families.retain(|(.., rows)| !rows.is_empty());
        files.push((path, plots::ranked(&families)?));
    }
    let drawn = results.random.map_or(Vec::new(), Draw::cases);
    let is_other = |row: &&Row| !is_grouped(&row.case) && drawn.iter().all(|it| it.1 != row.case);
    let others: Vec<_> = results.cases.iter().filter(is_other).collect();
    if !others.is_empty() {
        sections += &format!("## Other cases\n\n{}\n", table(&others));
    }

    let commits = BTreeSet::from_iter(results.cases.iter().map(|row| format!("`{}`", row.commit)));
    let page = include_str!("page.md")
        .replace("{device}", &results.device)
        .replace("{machine}", &results.machine)
        .replace("{commits}", &Vec::from_iter(commits).join(", "))
        .replace("{sections}\n\n", &sections);
    files.push(("performance.md".into(), page));
    Ok(files)
}

fn means(rows: &[&Row]) -> String {
    let summary = |peer: &String| {
        let speed = |row: &&Row| Some(row.measured.peers.get(peer)? / row.measured.us);
        let speeds = rows.iter().map(speed).collect::<Option<Vec<_>>>()?;
        let mean = (speeds.iter().map(|speed| speed.ln()).sum::<f64>() / rows.len() as f64).exp();
        let least = speeds.into_iter().fold(f64::MAX, f64::min);
        Some(format!(
            "Against {peer}, the geometric mean is {mean:.2}× and the least {least:.2}×.\n\n"
        ))
    };
    rows[0].measured.peers.keys().filter_map(summary).collect()
}

/// A column is left out if no row has anything for it.
fn table(rows: &[&Row]) -> String {
    let mut columns: Vec<(&str, Vec<Option<String>>)> = Vec::new();
    let mut column = |title, cell: &dyn Fn(&Row) -> Option<String>| {
        columns.push((title, rows.iter().map(|row| cell(row)).collect()));
    };
    column("Case", &|row| Some(format!("`{}`", row.case)));
    column("Time", &|row| Some(format::time(row.measured.us)));
    column("Spread", &|row| {
        Some(format!("{:.1}%", 100.0 * row.measured.spread_us / row.measured.us))
    });
    column("Rate", &format::our_rate);
    for peer in BTreeSet::from_iter(rows.iter().flat_map(|row| row.measured.peers.keys())) {
        column(peer, &|row| row.measured.peers.get(peer).map(|&us| format::speed(row, us)));
    }
    column("Heap allocations", &|row| row.measured.allocations.map(|count| count.to_string()));
    columns.retain(|(_, cells)| cells.iter().any(Option::is_some));

    let line = |cells: Vec<&str>| format!("| {} |\n", cells.join(" | "));
    let mut text = line(columns.iter().map(|(title, _)| *title).collect());
    text += &format!("|---|{}\n", "--:|".repeat(columns.len() - 1));
    for index in 0..rows.len() {
        text += &line(columns.iter().map(|(_, it)| it[index].as_deref().unwrap_or("")).collect());
    }
    text
}

//! Each family's mean and worst cases.

use super::draw::{Draw, FAMILIES};
use crate::results::Row;

/// So that a peer's own cliff hides none of ours.
const CAP: f64 = 1.25;
/// A shorter case is mostly its launch, and too noisy to be called the worst.
const SHORT_US: f64 = 10.0;
/// A case that moves more than this is held to the copy too.
const LARGE_BYTES: usize = 256_000_000;
const WORST: usize = 3;

/// The best peer's time over ours. The copy is a bound, and no peer.
pub fn speed(row: &Row) -> Option<f64> {
    let peers = row.measured.peers.iter().filter(|(name, _)| *name != "copy");
    Some(peers.map(|(_, &us)| us).reduce(f64::min)? / row.measured.us)
}

impl Draw {
    /// Each family's title, how many cases it drew, and those of them that are among `rows`.
    pub fn by_family(self, rows: &[Row]) -> Vec<(&'static str, usize, Vec<&Row>)> {
        let cases = self.cases();
        let family = |&(title, _): &(&'static str, _)| {
            let own = Vec::from_iter(cases.iter().filter(|it| it.0 == title).map(|it| &it.1));
            (title, own.len(), rows.iter().filter(|row| own.contains(&&row.case)).collect())
        };
        FAMILIES.iter().map(family).filter(|(_, drawn, _)| *drawn > 0).collect()
    }
}

/// As Markdown. A case that failed or has no peer still counts among those drawn.
pub fn summary(draw: Draw, rows: &[Row]) -> String {
    let mut means = format!(
        "| Family | With a peer | Mean | Capped at {CAP} | Tenth percentile |\n|---|--:|--:|--:|--:|\n"
    );
    let mut worst = String::from("| Among the worst | Speed | Of |\n|---|--:|---|\n");
    for (title, drawn, rows) in draw.by_family(rows) {
        let ranked = slowest_first(&rows, speed);
        let mean = |cap: f64| {
            let logs = ranked.iter().map(|(speed, _)| speed.min(cap).ln());
            (logs.sum::<f64>() / ranked.len() as f64).exp()
        };
        let figures = match ranked.get(ranked.len().saturating_sub(1) / 10) {
            Some((tenth, _)) => format!("{:.2}× | {:.2}× | {tenth:.2}×", mean(f64::MAX), mean(CAP)),
            None => "| |".into(),
        };
        means += &format!("| {title} | {} of {drawn} | {figures} |\n", ranked.len());

        let long = ranked.iter().filter(|(_, row)| row.measured.us > SHORT_US).take(WORST);
        let of_copy = slowest_first(&rows, |row| {
            let copy = row.measured.peers.get("copy").filter(|_| row.bytes > LARGE_BYTES)?;
            Some(copy / row.measured.us)
        });
        let listed =
            long.map(|it| (it, "the best peer")).chain(of_copy.first().map(|it| (it, "a copy")));
        for ((speed, row), peer) in listed {
            worst += &format!("| `{}` | {speed:.2}× | {peer} |\n", row.case);
        }
    }
    format!("{means}\n{worst}")
}

fn slowest_first<'a>(rows: &[&'a Row], speed: impl Fn(&Row) -> Option<f64>) -> Vec<(f64, &'a Row)> {
    let mut ranked = Vec::from_iter(rows.iter().filter_map(|&row| Some((speed(row)?, row))));
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::render;
    use crate::results::{Measured, Results};

    fn results(draw: Draw, times: &[(f64, &[(&str, f64)])]) -> Results {
        let names = draw.cases().into_iter().step_by(FAMILIES.len());
        let row = |((_, case), &(us, peers)): (_, &(f64, &[(&str, f64)]))| {
            let peers = peers.iter().map(|&(name, us)| (name.into(), us)).collect();
            let measured = Measured { us, peers, ..Measured::default() };
            Row { case, measured, bytes: 1 << 29, flops: None, commit: "c".into() }
        };
        let (cases, text) = (names.zip(times).map(row).collect(), String::new);
        Results { device: text(), machine: text(), commit: text(), random: Some(draw), cases }
    }

    #[test]
    fn the_figures_are_those_worked_out_by_hand() {
        let draw = Draw { seed: 3, count: 5 * FAMILIES.len() };
        let rows = results(
            draw,
            &[
                (100.0, &[("cublas", 800.0), ("torch", 900.0)]),
                (100.0, &[("cublas", 50.0), ("copy", 10.0)]),
                (8.0, &[("cublas", 2.0)]),
                (100.0, &[("copy", 20.0)]),
            ],
        )
        .cases;
        let text = summary(draw, &rows);
        // The cube roots of 8 · 0.5 · 0.25, and of 1.25 · 0.5 · 0.25.
        assert!(text.contains("| 16-bit GEMM | 3 of 5 | 1.00× | 0.54× | 0.25× |"), "{text}");
        assert!(text.contains("| Attention | 0 of 5 | | | |"), "{text}");
        let [fast, slow] = [0, 1].map(|index| &rows[index].case);
        let worst = format!(
            "| `{slow}` | 0.50× | the best peer |\n| `{fast}` | 8.00× | the best peer |\n\
             | `{slow}` | 0.10× | a copy |\n"
        );
        assert!(text.ends_with(&format!("---|\n{worst}")), "{text}");
    }

    #[test]
    fn a_later_draw_replaces_the_earlier_on_the_page() {
        let run = |seed| results(Draw { seed, count: 1 }, &[(20.0, &[("cublas", 30.0)])]);
        let mut stored = run(1);
        stored.merge(run(2)).unwrap();
        assert_eq!(stored, run(2));
        let files = render(&stored).unwrap();
        assert!(
            files.iter().any(|(name, svg)| name == "plots/random.svg" && svg.contains("16-bit"))
        );
        let page = &files.last().unwrap().1;
        assert!(page.contains("--random 2 1") && !page.contains("Other cases"), "{page}");
    }
}

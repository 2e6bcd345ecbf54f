//! The page's pictures, as SVG.

use std::collections::BTreeMap;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::format;
use crate::case::Case;
use crate::random::speed;
use crate::results::Row;

const WIDTH: u32 = 860;
const FONT: (&str, u32) = ("sans-serif", 16);

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(0, 0, 0),
];

fn svg(
    height: u32,
    draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<()>,
) -> Result<String> {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area();
    area.fill(&WHITE)?;
    draw(&area)?;
    area.present()?;
    drop(area);
    Ok(text)
}

/// A bar for each case that has a peer: our speed over the fastest one's.
pub fn against_peers(rows: &[&Row]) -> Result<Option<String>> {
    let bar = |row: &&Row| {
        let (peer, &us) = row.measured.peers.iter().min_by(|a, b| a.1.total_cmp(b.1))?;
        Some((row.case.clone(), us / row.measured.us, format!("{} {peer}", format::speed(row, us))))
    };
    let bars: Vec<_> = rows.iter().rev().filter_map(bar).collect();
    if bars.is_empty() {
        return Ok(None);
    }
    let (longest, count) = (bars.iter().map(|bar| bar.1).fold(1.0, f64::max), bars.len() as f64);
    let picture = svg(70 + 26 * bars.len() as u32, |area| {
        let mut frame = ChartBuilder::on(area);
        frame.margin(10).margin_left(330).x_label_area_size(50);
        let mut chart = frame.build_cartesian_2d(0.0..longest * 1.4, 0.0..count)?;
        let title = "speed over the fastest peer's";
        chart.configure_mesh().disable_mesh().label_style(FONT).x_desc(title).draw()?;
        chart.draw_series(LineSeries::new([(1.0, 0.0), (1.0, count)], BLACK.mix(0.4)))?;
        let text = |side| TextStyle::from(FONT).pos(Pos::new(side, VPos::Center));
        for (index, (case, speed, label)) in bars.iter().enumerate() {
            let (y, canvas) = (index as f64 + 0.5, chart.plotting_area());
            canvas.draw(&Rectangle::new(
                [(0.0, y - 0.35), (*speed, y + 0.35)],
                COLOURS[0].filled(),
            ))?;
            let (start, end) =
                (chart.backend_coord(&(0.0, y)), chart.backend_coord(&(speed.max(1.0), y)));
            area.draw_text(case, &text(HPos::Right), (start.0 - 8, start.1))?;
            area.draw_text(label, &text(HPos::Left), (end.0 + 8, end.1))?;
        }
        Ok(())
    });
    picture.map(Some)
}

/// A line for each family: its speeds over the best peer's, from the least to the greatest.
pub fn ranked(families: &[(&str, usize, Vec<&Row>)]) -> Result<String> {
    svg(420, |area| {
        let mut frame = ChartBuilder::on(area);
        frame.margin(20).x_label_area_size(50).y_label_area_size(70);
        let mut chart = frame.build_cartesian_2d(0.0..100.0, 0.0..2.0)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(FONT)
            .x_label_formatter(&|share| format!("{share:.0}%"))
            .x_desc("of the family's cases")
            .y_desc("speed over the best peer's, up to 2")
            .draw()?;
        for ((title, _, rows), colour) in families.iter().zip(COLOURS.iter().cycle()) {
            let mut speeds = Vec::from_iter(rows.iter().filter_map(|row| speed(row)));
            speeds.sort_by(f64::total_cmp);
            let (each, style) = (100.0 / speeds.len() as f64, colour.stroke_width(2));
            let points =
                speeds.iter().enumerate().map(|(i, it)| ((i as f64 + 0.5) * each, it.min(2.0)));
            chart
                .draw_series(LineSeries::new(points, style).point_size(2))?
                .label(*title)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::LowerRight).label_font(FONT);
        Ok(legend.background_style(WHITE).border_style(BLACK.mix(0.2)).draw()?)
    })
}

/// A line for each op and side: the rate by the case's last extent.
pub fn sweep(rows: &[&Row], axis: &str) -> Result<String> {
    let mut lines = BTreeMap::<_, Vec<(f64, f64)>>::new();
    for row in rows {
        let case: Case = row.case.parse()?;
        let x = (case.shape[case.shape.len() - 1] as f64).log2();
        let peers = row.measured.peers.iter().map(|(name, us)| (name.as_str(), *us));
        for (side, us) in peers.chain([("tilekit", row.measured.us)]) {
            // The copy's rate is the same for every op.
            let name = if side == "copy" { side.into() } else { format!("{}, {side}", case.op) };
            lines.entry((side != "tilekit", name)).or_default().push((x, format::rate(row, us).0));
        }
    }
    lines.values_mut().for_each(|line| line.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let points = || lines.values().flatten();
    let left = points().map(|point| point.0).fold(f64::MAX, f64::min).floor();
    let (right, top) = points().fold((left + 1.0, 0.0), |(x, y), it| (it.0.max(x), it.1.max(y)));
    svg(420, |area| {
        let mut frame = ChartBuilder::on(area);
        frame.margin(20).margin_right(40).x_label_area_size(50).y_label_area_size(70);
        let mut chart = frame.build_cartesian_2d(left..right.ceil(), 0.0..top * 1.05)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(FONT)
            .x_labels(8)
            .x_label_formatter(&|exponent| format!("{:.0}", exponent.exp2()))
            .y_label_formatter(&|rate| format!("{rate:.0}"))
            .x_desc(axis)
            .y_desc(format::rate(rows[0], 1.0).1)
            .draw()?;
        for (((is_peer, name), line), colour) in lines.iter().zip(COLOURS.iter().cycle()) {
            let style = colour.stroke_width(if *is_peer { 1 } else { 3 });
            chart
                .draw_series(LineSeries::new(line.iter().copied(), style).point_size(2))?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::LowerRight).label_font(FONT);
        Ok(legend.background_style(WHITE).border_style(BLACK.mix(0.2)).draw()?)
    })
}

//! A picture's file, as the model was trained to see it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader, Limits, Rgb, RgbImage};

/// How pictures are prepared, under the names that timm's `pretrained_cfg` has.
#[derive(Debug, Clone, Copy, serde::Deserialize)]
pub struct Preparation {
    input_size: [u16; 3],
    /// The share of the shorter side that is kept.
    crop_pct: f64,
    mean: [f32; 3],
    std: [f32; 3],
}

impl Preparation {
    pub(crate) fn check(self) -> Result<Self> {
        let Self { input_size: size @ [channels, height, width], crop_pct, std, .. } = self;
        let is_square = channels == 3 && height == width && (1..=2048).contains(&width);
        ensure!(
            is_square,
            "`input_size` is {size:?}; it must be 3 channels of a square of up to 2,048"
        );
        ensure!(
            crop_pct > 0.0 && crop_pct <= 1.0,
            "`crop_pct` is {crop_pct}; it must be over 0, and at most 1"
        );
        ensure!(std.iter().all(|&it| it > 0.0), "`std` is {std:?}; each must be over 0");
        Ok(self)
    }

    /// Of a prepared picture.
    pub fn side(&self) -> usize {
        self.input_size[1].into()
    }

    /// The middle of a JPEG, PNG or WebP file, upright and on white, as `[side, side, 3]`.
    pub fn read(&self, file: &Path) -> Result<Vec<f32>> {
        let whole = decode(file).with_context(|| format!("cannot read {}", file.display()))?;
        let (width, height, side) = (whole.width(), whole.height(), self.input_size[1].into());
        let kept = (f64::from(width.min(height)) * self.crop_pct).ceil() as u32;
        let middle =
            whole.crop_imm((width - kept) / 2, (height - kept) / 2, kept, kept).into_rgba8();
        let on_white = RgbImage::from_fn(kept, kept, |x, y| {
            let [colours @ .., alpha] = middle.get_pixel(x, y).0.map(u16::from);
            Rgb(colours.map(|colour| (255 - (255 - colour) * alpha / 255) as u8))
        });
        let levels = imageops::resize(&on_white, side, side, FilterType::CatmullRom).into_raw();
        let scaled = |(i, level): (usize, u8)| {
            (f32::from(level) / 255.0 - self.mean[i % 3]) / self.std[i % 3]
        };
        Ok(levels.into_iter().enumerate().map(scaled).collect())
    }
}

fn decode(file: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(file)?.with_guessed_format()?.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes()).context("its pixels take over 512 MiB")?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

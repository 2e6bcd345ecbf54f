//! The name of a measurement: `op/type/shape[/options]`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

/// No device holds this much, and counts of bytes cannot overflow below it.
const MAX_ELEMENTS: usize = 1 << 48;

/// A parsed name, such as `permute/bf16/64x16x128/order=0,2,1`.
#[derive(Debug, Clone)]
pub struct Case {
    name: String,
    /// The first part.
    pub op: String,
    /// The element type's name in Rust.
    pub element: String,
    /// The extents, none of them 0.
    pub shape: Vec<usize>,
    options: Vec<(String, Vec<usize>)>,
}

impl FromStr for Case {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parts: Vec<_> = name.split('/').collect();
        let [op, element, shape, rest @ ..] = &parts[..] else {
            bail!("a case is op/type/shape[/options], such as add/f32/1024");
        };
        // A model is named by its billions of weights.
        let extent = |text: &str| {
            text.strip_suffix('b')
                .map_or(number(text), |it| Ok(number(it)?.saturating_mul(1_000_000_000)))
        };
        let shape = shape.split('x').map(extent).collect::<Result<Vec<_>>>()?;
        let elements = shape.iter().fold(1, |all: usize, &extent| all.saturating_mul(extent));
        ensure!((1..=MAX_ELEMENTS).contains(&elements), "a shape has from 1 to 2^48 elements");

        let mut options: Vec<(String, Vec<usize>)> = Vec::new();
        for word in rest.iter().flat_map(|part| part.split(',')) {
            let is_number = word.starts_with(|first: char| first.is_ascii_digit());
            if let Some((_, values)) = options.last_mut().filter(|_| is_number) {
                values.push(number(word)?);
                continue;
            }
            // One such as `scale=row` or `top-p=0.9` is an option as a whole.
            let numeric = word
                .split_once('=')
                .filter(|(_, it)| !it.starts_with(char::is_alphabetic) && !it.starts_with("0."));
            let (key, value) = numeric.map_or((word, None), |(key, value)| (key, Some(value)));
            ensure!(options.iter().all(|(known, _)| known != key), "`{key}` is given twice");
            options.push((key.into(), value.map(number).into_iter().collect::<Result<_>>()?));
        }
        Ok(Self { name: name.into(), op: (*op).into(), element: (*element).into(), shape, options })
    }
}

fn number(text: &str) -> Result<usize> {
    let number = text.parse().ok().filter(|&number| number <= MAX_ELEMENTS);
    number.with_context(|| format!("`{text}` is not a whole number up to 2^48"))
}

impl Case {
    /// The product of the extents.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The shape, which must have `N` extents.
    pub fn extents<const N: usize>(&self) -> Result<[usize; N]> {
        let found = self.shape.len();
        self.shape[..].try_into().map_err(|_| anyhow!("the shape needs {N} extents, not {found}"))
    }

    /// The options, each with a final `=` if it has values.
    pub fn option_names(&self) -> impl Iterator<Item = String> {
        let mark = |values: &[usize]| if values.is_empty() { "" } else { "=" };
        self.options.iter().map(move |(key, values)| match key.split_once("=0.") {
            Some((name, _)) => format!("{name}="),
            None => format!("{key}{}", mark(values)),
        })
    }

    /// Whether an option is given.
    pub fn has(&self, option: &str) -> bool {
        self.list(option).is_some()
    }

    /// The word after `option=`, if there is one.
    pub fn choice(&self, option: &str) -> Result<Option<&str>> {
        let keys = self.options.iter().filter_map(|(key, _)| key.split_once('='));
        let mut words = keys.filter(|(key, _)| *key == option).map(|(_, word)| word);
        let first = words.next();
        ensure!(words.next().is_none(), "`{option}` is given twice");
        Ok(first)
    }

    /// An option's values, if it is given.
    pub fn list(&self, option: &str) -> Option<&[usize]> {
        self.options.iter().find(|(key, _)| key == option).map(|(_, values)| &values[..])
    }

    /// An option's values, if it is given, of which there must be `N`.
    pub fn values<const N: usize>(&self, option: &str) -> Result<Option<[usize; N]>> {
        let exactly = |values: &[usize]| {
            values.try_into().map_err(|_| anyhow!("`{option}` needs {N} values, not {values:?}"))
        };
        self.list(option).map(exactly).transpose()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

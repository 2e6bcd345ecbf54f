//! The random choices behind one operand, drawn before its shape is known so that they shrink apart
//! from it.

use fastrand::Rng;

use super::shrink::Drawn;
use super::sizes::draw_offset;

/// Operands past this many share recipes, though not values.
const RECIPES: usize = 8;

/// The default is the plainest operand: packed, aligned, and holding 1, 2, 3 and so on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Recipe {
    pub seed: u64,
    pub offset: usize,
    pub permuted: bool,
    pub flipped: bool,
    pub broadcast: bool,
    /// The fastest axis skips elements.
    pub stepped: bool,
    /// Gaps of any size between rows.
    pub padded: bool,
    /// Gaps between rows that make each start aligned.
    pub pitched: bool,
    pub random_values: bool,
    pub special_values: bool,
}

impl Recipe {
    /// Fast paths need every operand to be tidy at once, so `mess` is shared by a case.
    fn draw(rng: &mut Rng, mess: u8) -> Self {
        let offset = if mess >= 2 { draw_offset(rng) } else { 0 };
        let seed = rng.u64(..);
        let mut sometimes = |from_mess, one_in| mess >= from_mess && rng.u8(..one_in) == 0;
        Self {
            seed,
            offset,
            pitched: sometimes(1, 2),
            padded: sometimes(2, 2),
            permuted: sometimes(3, 2),
            broadcast: sometimes(3, 4),
            flipped: sometimes(4, 3),
            stepped: sometimes(4, 3),
            random_values: true,
            special_values: sometimes(0, 2),
        }
    }

    fn simpler(self) -> impl Iterator<Item = Self> {
        [
            Self { seed: self.seed, ..Self::default() },
            Self { permuted: false, ..self },
            Self { flipped: false, ..self },
            Self { broadcast: false, ..self },
            Self { stepped: false, ..self },
            Self { padded: false, ..self },
            Self { pitched: false, ..self },
            Self { special_values: false, ..self },
            Self { random_values: false, ..self },
        ]
        .into_iter()
        .filter(move |simpler| *simpler != self)
        .chain((0..self.offset).map(move |offset| Self { offset, ..self }))
    }
}

pub(super) fn recipes() -> Drawn<Vec<Recipe>> {
    let draw = |rng: &mut Rng| {
        let mess = rng.u8(..6);
        (0..RECIPES).map(|_| Recipe::draw(rng, mess)).collect()
    };
    Drawn::new(draw, |recipes: &Vec<Recipe>| {
        let with =
            |place: usize, simpler| [&recipes[..place], &[simpler], &recipes[place + 1..]].concat();
        // The later ones first, as most tests leave them unused.
        let places = (0..RECIPES).rev();
        places.flat_map(|place| recipes[place].simpler().map(move |it| with(place, it))).collect()
    })
}

//! The tokens' choices in the order of their experts.

use crate::ops::checks::{check_one_each, check_single};
use crate::prelude::*;
use crate::{Checked, divisor};

const EXPERT_BITS: i32 = 13;
/// Each has a counter in shared memory.
pub const MAX_EXPERTS: usize = 1 << EXPERT_BITS;
const MAX_CHOICES: usize = 1 << 29;
/// One wave ranks a block's choices. Up to twice so many, one block does without a first launch.
const STRETCH: usize = 256;
/// Each block adds up the counts of all.
const MAX_BLOCKS: usize = 64;

/// Gives each choice of an expert a row of a [`GroupedGemm`](super::GroupedGemm): by expert, and within one in the
/// order of the choices.
///
/// An id of -1 is padding. It gets no row, and nor does any other that is no expert's, which is counted.
///
/// ```
/// use tilekit::ops::*;
/// use tilekit::prelude::*;
///
/// let (ids, mut sizes, mut tokens, mut rows, mut bad) = ([2, -1, 4, 2], [0; 4], [0; 4], [0; 4], [0]);
/// SortByExpert::run(SortByExpertArgs::new(ids.view([2, 2])?, &mut sizes, &mut tokens, &mut rows, &mut bad))?;
/// assert_eq!((sizes, tokens, rows, bad), ([0, 0, 2, 0], [0, 1, -1, -1], [0, -1, -1, 1], [1]));
/// # Ok::<(), Error>(())
/// ```
pub struct SortByExpert;

/// The arguments of [`SortByExpert`].
#[derive(Debug, OpArgs)]
pub struct SortByExpertArgs<'a> {
    ids: View<'a, i32>,
    sizes: SliceMut<'a, i32>,
    tokens: SliceMut<'a, i32>,
    rows: SliceMut<'a, i32>,
    bad_count: SliceMut<'a, i64>,
}

impl<'a> SortByExpertArgs<'a> {
    /// `ids` is `[tokens, top]`. `sizes` gets each expert's count. `tokens` and `rows` have an element for each id:
    /// the first gets each row's token, and the second each choice's row, with -1 for none. The bad ids are added
    /// to the one element of `bad_count`.
    pub fn new(
        ids: impl Into<View<'a, i32>>,
        sizes: impl Into<SliceMut<'a, i32>>,
        tokens: impl Into<SliceMut<'a, i32>>,
        rows: impl Into<SliceMut<'a, i32>>,
        bad_count: impl Into<SliceMut<'a, i64>>,
    ) -> Self {
        let (sizes, tokens, rows) = (sizes.into(), tokens.into(), rows.into());
        Self { ids: ids.into(), sizes, tokens, rows, bad_count: bad_count.into() }
    }
}

pub fn check_ids(ids: &View<'_, i32>, (name, experts): (&str, usize)) -> Result<()> {
    if ids.rank() != 2 || ids.len() > MAX_CHOICES {
        let problem =
            format!("is {:?}; it must be [tokens, top], with up to 2²⁹ in all", ids.shape());
        return Err(Error::invalid_argument("ids", problem));
    }
    if experts > MAX_EXPERTS {
        let problem = format!("is for {experts} experts, and the limit is {MAX_EXPERTS}");
        return Err(Error::invalid_argument(name, problem));
    }
    Ok(())
}

impl Launch for SortByExpert {
    type Arguments<'a> = SortByExpertArgs<'a>;

    fn check_arguments(args: &Self::Arguments<'_>) -> Result<()> {
        check_ids(&args.ids, ("sizes", args.sizes.len()))?;
        check_one_each("tokens", Some(args.tokens.len()), args.ids.len(), "ids")?;
        check_one_each("rows", Some(args.rows.len()), args.ids.len(), "ids")?;
        check_single("bad_count", Some(args.bad_count.len()))
    }

    enqueue_through_launch!();

    fn dispatch(stream: &Stream, checked: Checked<'_, Self>) -> Result<()> {
        let (SortByExpertArgs { ids, sizes, tokens, rows, bad_count }, _) = checked.into_parts();
        let stretch = match ids.len() {
            len if len <= 2 * STRETCH => 2 * STRETCH,
            len => len.div_ceil(MAX_BLOCKS).max(STRETCH),
        };
        let blocks = ids.len().div_ceil(stretch).max(1);
        let mut counts = stream.scratch(if blocks > 1 { blocks * sizes.len() } else { 0 })?;
        let mut args = SortChoicesArgs {
            only_counts: blocks > 1,
            blocks: blocks as u32,
            stretch: stretch as i32,
            top: divisor(ids.shape()[1].max(1)),
            counts: counts.as_slice_mut(),
            sizes,
            tokens,
            places: rows,
            bad_count,
            ids,
        };
        if args.only_counts {
            SortChoices::launch_by_ref(stream, &mut args)?;
        }
        SortChoices::launch(stream, SortChoicesArgs { only_counts: false, ..args })
    }
}

#[derive(KernelArgs)]
struct SortChoicesArgs<'a> {
    only_counts: bool,
    blocks: u32,
    stretch: i32,
    top: [u32; 3],
    /// By block, and then by expert.
    counts: SliceMut<'a, i32>,
    sizes: SliceMut<'a, i32>,
    tokens: SliceMut<'a, i32>,
    places: SliceMut<'a, i32>,
    bad_count: SliceMut<'a, i64>,
    ids: View<'a, i32>,
}

#[kernel(source = "device/ops/moe/sort.hpp", constants = [EXPERT_BITS, MAX_EXPERTS], max_threads = 256)]
struct SortChoices;

// SAFETY: only `dispatch` makes the arguments, of checked lengths. An id is bounded before it is followed, and
// both launches read the same ids, so the rows are distinct and fewer than the choices.
unsafe impl TiledKernel for SortChoices {
    type Args<'a> = SortChoicesArgs<'a>;

    fn validate(_args: &Self::Args<'_>) -> Result<()> {
        Ok(())
    }

    fn block_size(_args: &Self::Args<'_>, _device: &DeviceInfo) -> Dim3 {
        Dim3::x(256)
    }

    fn grid_size(args: &Self::Args<'_>, _block: Dim3, _device: &DeviceInfo) -> Result<Dim3> {
        Ok(Dim3::x(args.blocks))
    }
}

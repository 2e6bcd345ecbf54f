//! `#[derive(OpArgs)]` finds all the memory of an op that has no kernel of its own.

use args_tests::instances::{LookUp, Table};
use tilekit::ops::*;
use tilekit::prelude::*;

use crate::{assert_says, stream};

/// Its two slices differ only in their lifetimes, which the derive's bounds must cope with.
#[derive(OpArgs)]
enum Addend<'a, 'b, T: Element> {
    Nothing,
    Pair(Slice<'a, T>, Slice<'b, T>),
}

/// `F` is no argument itself, though a field's type names it.
#[derive(OpArgs)]
struct BothArgs<'a, F: ElementwiseFn> {
    mapped: ElementwiseArgs<'a, F>,
    addend: Addend<'a, 'a, f32>,
    sum: SliceMut<'a, f32>,
}

struct Both;

impl Launch for Both {
    type Arguments<'a> = BothArgs<'a, LookUp>;

    fn enqueue(stream: &Stream, args: Self::Arguments<'_>, _variant: Variant) -> Result<()> {
        Elementwise::launch(stream, args.mapped)?;
        match args.addend {
            Addend::Nothing => Ok(()),
            Addend::Pair(a, b) => VectorAdd::launch(stream, VectorAddArgs::new(a, b, args.sum)),
        }
    }
}

#[test]
fn run_copies_memory_at_any_depth() -> Result<()> {
    let pair = Addend::Pair((&[1.0]).into(), (&[2.0]).into());
    for (addend, expected) in [(pair, 3.0), (Addend::Nothing, -1.0)] {
        let (mut found, mut sum) = ([0], [-1.0]);
        let table = Table { offset: 1, entries: (&[5, 6]).into() };
        let mapped = ElementwiseArgs::new(table, (&[1],), &mut found);
        Both::run(BothArgs { mapped, addend, sum: (&mut sum).into() })?;
        assert_eq!((found, sum), ([7], [expected]));
    }
    Ok(())
}

#[test]
fn launch_names_host_memory_by_its_field_and_place() -> Result<()> {
    let stream = stream();
    let (entries, indices, a) = (stream.zeros(1)?, stream.zeros(1)?, stream.zeros(1)?);
    let (mut found, mut sum) = (stream.zeros(1)?, stream.zeros(1)?);
    let table = Table { offset: 0, entries: entries.as_slice() };
    let args = BothArgs {
        mapped: ElementwiseArgs::new(table, (&indices,), &mut found),
        addend: Addend::Pair(a.as_slice(), (&[2.0]).into()),
        sum: sum.as_slice_mut(),
    };
    assert_says(Both::launch(&stream, args), &["Both", "addend[1]", "host"]);
    Ok(())
}

#[test]
fn a_skeletons_enqueue_refuses_an_unknown_variant() -> Result<()> {
    let stream = stream();
    let (entries, mut found) = (stream.upload(&[5, 6])?, stream.zeros(1)?);
    let (table, places) = (Table { offset: 1, entries: entries.as_slice() }, stream.upload(&[1])?);
    let args = ElementwiseArgs::<LookUp>::new(table, (&places,), &mut found);
    let refused = Elementwise::enqueue(&stream, args, Variant::portable("unknown"));
    assert_says(refused, &["`variant` is `unknown`"]);
    Ok(())
}

//! ndarray's views in `run` and in the kit.

use futures_lite::future::block_on;
use ndarray::{Array2, ArrayD, Axis, Ix2, arr0, arr1, arr2, s};
use tilekit::ops::*;
use tilekit::prelude::*;
use tilekit::testing::*;

fn counting(rows: usize, cols: usize) -> Array2<i32> {
    Array2::from_shape_fn((rows, cols), |(row, col)| (row * cols + col) as i32)
}

#[test]
fn any_view_goes_into_run() {
    let (x, row) = (counting(6, 7), arr1(&[1, 2, 3]));
    let sources = [
        x.view(),
        x.t(),
        x.slice(s![1..;2, ..;-3]),
        x.slice(s![2..3, 1..4]),
        x.slice(s![..0, ..]),
        row.broadcast((4, 3)).unwrap(),
    ];
    for device in devices() {
        for source in sources {
            let (rows, cols) = source.dim();
            let (mut y, mut expected) =
                (counting(2 * cols, rows + 1), counting(2 * cols, rows + 1));
            let place = s![..;-2, 1..];
            Transpose::run_on(device, TransposeArgs::new(source, y.slice_mut(place))).unwrap();
            expected.slice_mut(place).assign(&source.t());
            assert_eq!(y, expected);
        }
        let mut total = arr0(0);
        Reduce::run_on(device, ReduceArgs::new(Reduction::Sum, x.view(), total.view_mut()))
            .unwrap();
        assert_eq!(total, arr0(x.sum()));
    }
}

#[test]
fn the_gaps_of_a_view_are_left_to_their_owner() {
    for device in devices() {
        let mut array = counting(2, 3);
        let (x, y, mut other) = array.multi_slice_mut((s![.., ..1], s![.., 1..2], s![.., 2..]));
        let running = Cast::<i32, i32>::run_async_on(device, CastArgs::new(x.view(), y));
        other.fill(-1);
        block_on(running).unwrap();
        assert_eq!(array, arr2(&[[0, 0, -1], [3, 3, -1]]));
    }
}

#[test]
fn a_dynamic_rank_is_checked() {
    let mut array = ArrayD::<f32>::zeros(vec![1; 8]);
    assert_eq!(ViewMut::try_from(array.view_mut()).unwrap().rank(), 8);
    let refusal = View::try_from(array.view().insert_axis(Axis(0))).unwrap_err();
    assert_eq!(refusal.to_string(), "`shape` has 9 axes; the limit is 8");
}

#[test]
fn the_kit_takes_values_and_references_from_ndarray() {
    let given = counting(3, 5);
    assert_eq!(Array::from(given.t())[[4, 1]], 9);
    Property::new().variants_due(|_, _| false).example(|case| {
        let x = case.input::<i32>("x", strided([5, 3]), given.t().into());
        assert_eq!(x.to_ndarray().into_dimensionality::<Ix2>().unwrap(), given.t());
        let sums = x.to_ndarray().sum_axis(Axis(0));
        let y = case.output::<i32>("y", packed([3]), |at| sums[at]);
        case.launch::<Reduce<i32>>(|on| {
            ReduceArgs::new(Reduction::Sum, on.view(&x), on.view_mut(&y)).axis(0)
        })
    });
}

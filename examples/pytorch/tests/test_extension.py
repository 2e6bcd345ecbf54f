import gc
import weakref

import pytest
import torch
from tilekit_torch import gated_norm, iota

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=needs_a_gpu)]
)


def numbers(*shape, device="cpu", dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(device, dtype)


def assert_is_gated_norm(y, x, gate, weight):
    assert (y.dtype, y.device) == (x.dtype, x.device)
    normed = torch.nn.functional.rms_norm(
        x.double(), x.shape[-1:], weight.double(), 1e-6
    )
    expected = normed * torch.nn.functional.silu(gate.double())
    tolerance = 1 / 250 if x.dtype == torch.bfloat16 else 1e-5
    torch.testing.assert_close(y.double(), expected, rtol=tolerance, atol=0)


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_matches_torch_at_any_strides(device, dtype):
    def make(*shape):
        return numbers(*shape, device=device, dtype=dtype)

    for x, gate, weight in [
        (make(3, 5, 1025), make(3, 5, 1025).flip(0), make(1025)),
        (make(40, 9)[3:36].T, make(33), make(40)[1:34]),
        (make(4, 66)[:, ::2], make(4, 1), make(33)),
        (make(0, 8), make(8), make(8)),
    ]:
        assert_is_gated_norm(gated_norm(x, gate, weight), x, gate, weight)


@on_each_device
def test_an_exported_buffer_is_an_ordinary_tensor(device):
    for length in [0, 1, 1000]:
        tail = iota(length, device)[length // 2 :]
        gc.collect()
        others = [iota(length, device).neg_() for _ in range(4)]
        assert tail.device.type == device
        assert tail.tolist() == list(range(length // 2, length))
        assert all(other.sum() == -sum(range(length)) for other in others)


def test_no_tensor_is_kept_after_a_result_or_an_error():
    for weights in [8, 7]:
        array = numbers(2, 8).numpy().copy()
        alive, x = weakref.ref(array), torch.from_numpy(array)
        try:
            gated_norm(x, x, numbers(weights))
        except ValueError:
            assert weights == 7
        del array, x
        assert alive() is None


@pytest.mark.parametrize(
    ("wrong", "kind", "message"),
    [
        ({"x": [1.0]}, TypeError, "`x` is a list, not a tensor"),
        ({"x": numbers(2, 8).double()}, TypeError, "`x` holds f64, not f32 or bf16"),
        (
            {"gate": numbers(2, 8) > 0},
            TypeError,
            "`gate` holds bool, but `x` holds f32",
        ),
        ({"gate": numbers(2, 8).to_sparse()}, TypeError, "`gate` is torch.sparse_coo"),
        ({"gate": numbers(3, 8)}, ValueError, r"`gate` is \[3, 8\], .* to \[2, 8\]"),
        ({"gate": numbers(*[1] * 9)}, ValueError, "`gate` has 9 axes; the limit is 8"),
        (
            {"weight": numbers(7)},
            ValueError,
            "`weight` has 7 elements and `a row` has 8",
        ),
        ({"weight": numbers(2, 4)}, ValueError, r"`weight` is \[2, 4\]"),
        ({"weight": numbers(8, device="meta")}, ValueError, "`weight` is on meta"),
        (
            {"weight": numbers(8).requires_grad_()},
            ValueError,
            "`weight` requires a gradient",
        ),
    ],
)
def test_an_error_names_the_argument(wrong, kind, message):
    right = {"x": numbers(2, 8), "gate": numbers(2, 8), "weight": numbers(8)}
    with pytest.raises(kind, match=message):
        gated_norm(**right | wrong)


@needs_a_gpu
def test_tensors_on_two_devices_are_refused():
    x = numbers(2, 8, device="cuda")
    with pytest.raises(ValueError, match="`weight` is on cpu, but the stream is on"):
        gated_norm(x, x, numbers(8))


@needs_a_gpu
def test_it_runs_in_the_order_of_the_current_stream_and_does_not_wait():
    source, weight = numbers(64, 512, device="cuda"), numbers(512, device="cuda")
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        # The first round loads the kernels and fills the allocator, either of which may wait.
        for cycles in [1, 1_000_000_000]:
            x = torch.zeros_like(source)
            torch.cuda._sleep(cycles)
            x.copy_(source)
            y = gated_norm(x, x, weight)
            x.zero_()
            is_busy = not side.query()
            side.synchronize()
            assert_is_gated_norm(y, source, source, weight)
    assert is_busy


@needs_a_gpu
def test_a_graph_of_torch_captures_it():
    x, weight = numbers(2, 8, device="cuda"), numbers(8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = gated_norm(2 * x, x, weight)
        with pytest.raises(RuntimeError, match="outlive the capture"):
            iota(3, "cuda")
        with pytest.raises(ValueError, match="does not broadcast"):
            gated_norm(x, weight[:3], weight)
    for _ in range(2):
        x += 1
        graph.replay()
        assert_is_gated_norm(y, 2 * x, x, weight)
    assert_is_gated_norm(gated_norm(x, x, weight), x, x, weight)

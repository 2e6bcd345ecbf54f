"""Runs PyTorch programs for torch.rs: a line of JSON in, a line of JSON out."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

Function = Callable[..., Any]

# As in tilekit::timing.
MAX_FILLS = 64
# The largest ‖output − reference‖ / ‖reference‖; integers must be exact.
TOLERANCES = {
    torch.float64: 1e-12,
    torch.float32: 1e-4,
    torch.float16: 2e-3,
    torch.bfloat16: 1e-2,
    torch.float8_e4m3fn: 5e-2,
}


def compiled(function: Function) -> Function:
    # Otherwise a later shape would recompile only up to a limit, and then run eagerly.
    torch.compiler.reset()
    # Other processes compile ahead on a busy card, so their tuning is not to be trusted.
    options = {"autotune_local_cache": False}
    result: Function = torch.compile(
        function, dynamic=False, fullgraph=True, options=options
    )
    return result


def captured(inner: Function) -> Function:
    """The first call's tensors are those of every replay."""
    graph = torch.cuda.CUDAGraph()
    outputs: list[Any] = []

    def replay(*inputs: torch.Tensor) -> Any:
        if not outputs:
            inner(*inputs)
            with torch.cuda.graph(graph):
                outputs.append(inner(*inputs))
        graph.replay()
        return outputs[0]

    return replay


def with_attention(backend: str) -> Callable[[Function], Function]:
    def wrap(function: Function) -> Function:
        def call(*inputs: torch.Tensor) -> Any:
            attention = torch.nn.attention
            with attention.sdpa_kernel(getattr(attention.SDPBackend, backend)):
                return function(*inputs)

        return call

    return wrap


MODES: dict[str, Callable[[Function], Function]] = {
    "torch": lambda function: function,
    "torch-compile": compiled,
    "torch-graph": lambda function: captured(compiled(function)),
    "torch-flex": compiled,
    "cudnn": with_attention("CUDNN_ATTENTION"),
    "torch-flash": with_attention("FLASH_ATTENTION"),
}


def random_tensor(dtype: str, shape: list[int], scale: float) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="cuda")
    if not tensor.is_floating_point():
        return tensor.random_(*((-128, 128) if dtype == "int8" else (0, 100)))
    if tensor.element_size() == 1:
        return random_tensor("float32", shape, scale).to(tensor.dtype)
    return tensor.uniform_(-scale, scale)


def widened(x: Any) -> Any:
    if not torch.is_tensor(x):
        return x
    return x.double() if x.is_floating_point() else x.clone()


def as_tuple(outputs: Any) -> tuple[torch.Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


class Side:
    """One program in one mode, with its tensors."""

    def __init__(self, mode: str, program: dict[str, Any], models: str) -> None:
        names = ", ".join(name for name, *_ in program["inputs"] + program["derived"])
        scope = {"__name__": __name__, "MODE": mode}
        exec(models, scope)
        self.plain: Function = eval(f"lambda {names}: {program['expression']}", scope)
        self.layers: int = program["layers"]
        wrap = MODES["torch" if program["compiles_itself"] else mode]
        self.function = (captured if self.layers > 1 else wrap)(self.plain)
        self.inputs = [random_tensor(*details) for _, *details in program["inputs"]]
        self.inputs += [eval(text, scope) for _, text in program["derived"]]
        self.outputs = self.function(*self.inputs)
        self.fills = 1
        self.by_host_clock: bool = program["by_host_clock"]
        torch.cuda.synchronize()

    def sample(self, filler: torch.Tensor) -> float:
        return (self.on_host if self.by_host_clock else self.on_device)(filler)

    def on_host(self, filler: torch.Tensor) -> float:
        filler.zero_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        self.outputs = self.function(*self.inputs)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    def on_device(self, filler: torch.Tensor) -> float:
        """Seconds on the device. The fills evict the cache, and hide the time that Python takes."""
        while True:
            self.outputs = None
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            for _ in range(self.fills):
                filler.zero_()
            start.record()
            self.outputs = self.function(*self.inputs)
            end.record()
            may_have_idled = start.query()
            end.synchronize()
            if not may_have_idled or self.fills == MAX_FILLS:
                return float(start.elapsed_time(end)) / 1e3
            self.fills *= 2

    def check(self) -> None:
        wide = [widened(x) for x in self.inputs]
        with torch.backends.cudnn.flags(enabled=True, benchmark=False):
            references = as_tuple(self.plain(*wide))
        for output, reference in zip(as_tuple(self.outputs), references, strict=True):
            error = torch.dist(output.double(), reference.double()).item()
            limit = TOLERANCES.get(output.dtype, 0.0) * reference.double().norm().item()
            limit *= self.layers**0.5
            if output.is_floating_point():
                # No output can be nearer than half the step between subnormal numbers.
                info = torch.finfo(output.dtype)
                limit += info.smallest_normal * info.eps / 2 * output.numel() ** 0.5
            if not error <= limit:
                raise ValueError(
                    f"it is {error} from float64's, and the limit is {limit}"
                )


def serve(ordinal: int, filler_bytes: int, models: str) -> None:
    # Whatever a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    torch.cuda.set_device(ordinal)
    torch.set_grad_enabled(False)
    # cuDNN tries its convolutions and keeps the fastest, and f32 stays f32.
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    filler = torch.empty(filler_bytes // 4, dtype=torch.int32, device="cuda")
    sides: dict[str, Side] = {}

    def answer(verb: str, mode: str, program: dict[str, Any]) -> float | None:
        match verb:
            case "load":
                sides[mode] = Side(mode, program, models)
            case "sample":
                return sides[mode].sample(filler)
            case "check":
                sides[mode].check()
            case "drop":
                del sides[mode]
                torch.cuda.empty_cache()
        return None

    for line in sys.stdin:
        reply: dict[str, Any]
        try:
            reply = {"value": answer(**json.loads(line))}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    # A pool of compilers would start in the background, while other sides are being timed.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])

"""The paper's model on this machine's default device: parity with the CPU, then speed beside plain PyTorch.

python -m benchmarks.network [--audio] [--compile]

On a GPU it compares both at TF32 and at bfloat16, and adds torch.compile.
"""

import argparse
from typing import Any, NamedTuple

import numpy as np

import lgss_jax
from benchmarks.measure import in_new_process, median_seconds, print_markdown
from benchmarks.training_clock import Widths, epochs_per_second, ticks_on_synthetic_films

VISUAL: Widths = {"place": 2048, "cast": 512, "action": 512}
FLOP_PER_BOUNDARY = 166e6
PRECISIONS = ("float32", "tensorfloat32", "bfloat16")


def matrix_rate() -> dict[str, Any]:
    """The best float32 GFLOP/s that JAX or PyTorch reaches on large square matrices."""
    import jax
    import torch

    backend, size = jax.default_backend(), 2048 if jax.default_backend() == "cpu" else 8192
    ours, theirs = jax.random.normal(jax.random.key(0), (size, size)), torch.randn(2048, 2048)
    product = jax.jit(lambda x: x @ x)
    rates = (
        size**3 / median_seconds(lambda: product(ours).block_until_ready(), 15),
        2048**3 / median_seconds(lambda: theirs @ theirs),
    )
    return {"gflops": 2 * max(rates) / 1e9, "backend": backend, "device": jax.devices()[0].device_kind}


def outputs(platform: str | None, widths: Widths, precision: str) -> dict[str, np.ndarray]:
    """Three training steps at a config's `precision`, then a film through the network and the grouping."""
    import jax

    jax.config.update("jax_platforms", platform)
    settings = {"epochs": 1, "batch_size": 2, "optimizer.learning_rate": 1e-5, "precision": precision}
    ticks = ticks_on_synthetic_films("paper", settings, widths, films=1, shots=40)
    [result] = ticks[-1].model.predict([lgss_jax.synthetic_film(0, 40, widths)])
    losses = np.concatenate([tick.losses for tick in ticks])
    return {
        "losses": losses,
        "scores": np.asarray(result.local.scores),
        "grouped scores": np.asarray(result.final.scores),
    }


class Sizes(NamedTuple):
    films: int
    shots: int
    batch_size: int
    epochs: int


def lgss_jax_figures(widths: Widths, precision: str, sizes: Sizes) -> dict[str, float]:
    """Training is timed from the end of the first epoch; padding is not counted as work."""
    dtype = "bfloat16" if precision == "bfloat16" else "float32"
    settings = {
        "epochs": sizes.epochs,
        "batch_size": sizes.batch_size,
        "model.dtype": dtype,
        "precision": precision,
    }
    ticks = ticks_on_synthetic_films("paper", settings, widths, sizes.films, sizes.shots)
    model, film = ticks[-1].model, lgss_jax.synthetic_film(0, sizes.shots, widths)
    network, draft = median_seconds(lambda: model.draft(film)), model.draft(film)
    return {
        "training": epochs_per_second(ticks) * sizes.films * (sizes.shots - 1),
        "inference": (sizes.shots - 1) / network,
        "grouping / network": median_seconds(draft.group) / network,
    }


def torch_figures(widths: Widths, precision: str, batch_size: int, compiled: bool) -> dict[str, float]:
    """The batches are ready on the device, and windows do not overlap at inference: both favour PyTorch."""
    import torch

    from benchmarks.torch_lgss import TorchLGSS

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_default_device(device)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "float32"
    model = torch.compile(TorchLGSS(widths)) if compiled else TorchLGSS(widths)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=device == "cuda")
    shapes = {name: width if isinstance(width, tuple) else (width,) for name, width in widths.items()}
    features = {name: torch.rand(batch_size, 13, *shape) for name, shape in shapes.items()}
    labels, weights = (torch.rand(batch_size * 10) < 0.1).long(), torch.tensor([0.5, 5.0])
    calls = 1 if device == "cpu" else 10

    def rate(train: bool) -> float:
        def run() -> None:
            for _ in range(calls):
                with torch.autocast(device, torch.bfloat16, precision == "bfloat16"):
                    logits = model(features).flatten(0, 1)
                if train:
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(logits.float(), labels, weights).backward()
                    optimizer.step()
            logits.sum().item()  # Waits for the device.

        model.train(train)
        with torch.set_grad_enabled(train):
            try:
                return calls * len(labels) / median_seconds(run, 2)
            except torch.OutOfMemoryError:
                return 0.0

    return {"training": rate(True), "inference": rate(False)}


def compare(widths: Widths, precision: str, on_cpu: bool, options: argparse.Namespace) -> dict[str, float]:
    sizes = Sizes(1, 390, 48, 2) if options.audio else Sizes(10, 1500, 128, 2)
    if not on_cpu:
        sizes = Sizes(4, 1500, 128, 3) if options.audio else Sizes(40, 1500, 128, 6)
    ours = in_new_process(lgss_jax_figures, widths, precision, sizes)
    batches = options.torch_batches or ([1, 4] if on_cpu else [32, 128])
    eager = {size: in_new_process(torch_figures, widths, precision, size, False) for size in batches}
    theirs = {f"PyTorch, batch {size}": figures for size, figures in eager.items()}
    peers = {"PyTorch eager": list(theirs.values())}
    if options.compile or not on_cpu:
        size = max(batches, key=lambda size: eager[size]["training"])
        theirs[f"torch.compile, batch {size}"] = in_new_process(torch_figures, widths, precision, size, True)
        peers["the fastest PyTorch"] = list(theirs.values())
    ratios = {
        f"ratio to {name}": {
            key: ours[key] / max(row[key] for row in rows) for key in ("training", "inference")
        }
        for name, rows in peers.items()
    }
    table = {"lgss-jax": ours, **theirs, **ratios}
    print_markdown([{f"boundaries/s, {precision}": name, **row} for name, row in table.items()])
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", action="store_true", help="add spectrograms, on less data")
    parser.add_argument("--compile", action="store_true", help="add torch.compile on a CPU too")
    parser.add_argument("--parity", action="store_true", help="on a CPU too, where it only tries the code")
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS)
    parser.add_argument("--torch-batches", type=int, nargs="+", help="the best is reported")
    options = parser.parse_args()
    widths: Widths = {**VISUAL, "audio": (257, 90)} if options.audio else VISUAL
    machine = in_new_process(matrix_rate)
    on_cpu = machine["backend"] == "cpu"
    print(f"Matrix products on {machine['device']}: {machine['gflops']:.0f} GFLOP/s\n")
    if options.parity or not on_cpu:
        cpu = in_new_process(outputs, "cpu", widths, "float32")
        for precision in ("tensorfloat32", "float32"):  # The default, and the strictest.
            here = in_new_process(outputs, None, widths, precision)
            gaps = {key: float(np.abs(here[key] - cpu[key]).max()) for key in here if key != "peak_gb"}
            print_markdown([{"largest gap to the CPU": f"{machine['device']}, {precision}", **gaps}])
    for precision in options.precision or (["float32"] if on_cpu else ["tensorfloat32", "bfloat16"]):
        ours = compare(widths, precision, on_cpu, options)
        if not options.audio:
            share = ours["training"] * FLOP_PER_BOUNDARY / machine["gflops"] / 1e9
            print(f"Training runs at {share:.0%} of the matrix-product rate\n")


if __name__ == "__main__":
    main()

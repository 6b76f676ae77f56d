"""Training, inference and grouping at the paper's size, beside plain PyTorch and the matrix-product rate.

python -m benchmarks.network [--audio]
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.measure import in_new_process, median_seconds, print_markdown

Widths = dict[str, int | tuple[int, ...]]
VISUAL: Widths = {"place": 2048, "cast": 512, "action": 512}
FLOP_PER_BOUNDARY = 166e6


def matrix_rate() -> dict[str, float]:
    """The best float32 GFLOP/s that JAX or PyTorch reaches on large square matrices."""
    import jax
    import torch

    size = 2048 if jax.default_backend() == "cpu" else 8192
    ours, theirs = jax.random.normal(jax.random.key(0), (size, size)), torch.randn(size, size)
    product = jax.jit(lambda x: x @ x)
    seconds = min(
        median_seconds(lambda: product(ours).block_until_ready(), 15), median_seconds(lambda: theirs @ theirs)
    )
    return {"gflops": 2 * size**3 / seconds / 1e9}


def lgss_jax_figures(widths: Widths, films: int, shots: int, batch_size: int) -> dict[str, float]:
    """Training is timed over the second epoch of the real pipeline; padding is not counted as work."""
    import jax

    import lgss_jax
    from lgss_jax.models.registry import build_module
    from lgss_jax.training import dataset, hosts, step, stepper, store

    with tempfile.TemporaryDirectory() as folder:
        for seed in range(films + 1):
            split = "train" if seed else "val"
            lgss_jax.synthetic_film(seed, shots, widths).save(Path(folder, split, f"{seed}.npz"))
        config = lgss_jax.load_config("paper", {"data.path": folder, "epochs": 2, "batch_size": batch_size})
        data, module = dataset.open_dataset(config), build_module(config.model.to_dict())
        state = hosts.replicate(step.initial_state(module, tuple(data.schema.shapes.items()), 0))
        with store.open_store(data, "auto", Path(folder, "stream")) as fetch:
            steps, clock = stepper.Stepper(config, module, data, fetch), {}
            for state, done, _ in steps.run(state, 0):  # noqa: B007, B020
                clock[done] = time.perf_counter()
        training = films * (shots - 1) / (clock[steps.total_steps] - clock[steps.steps_per_epoch])
        film = data.splits["val"][0].load()
    model = lgss_jax.SceneModel({}, module, jax.device_put(state.variables), data.schema)
    scored = list(model.log_odds([film]))
    network = median_seconds(lambda: list(model.log_odds([film])))
    grouping = median_seconds(lambda: model.decide(scored))
    return {
        "training": training,
        "inference": (shots - 1) / network,
        "grouping / network": grouping / network,
    }


def torch_figures(widths: Widths, batch_size: int) -> dict[str, float]:
    """The batches are ready in memory, and windows do not overlap at inference: both favour PyTorch."""
    import torch

    from benchmarks.torch_lgss import TorchLGSS

    model = TorchLGSS(widths)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    shapes = {name: width if isinstance(width, tuple) else (width,) for name, width in widths.items()}
    features = {name: torch.rand(batch_size, 13, *shape) for name, shape in shapes.items()}
    labels, weights = (torch.rand(batch_size * 10) < 0.1).long(), torch.tensor([0.5, 5.0])

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(features).flatten(0, 1), labels, weights).backward()
        optimizer.step()

    training = median_seconds(step, 2)
    model.eval()
    with torch.inference_mode():
        inference = median_seconds(lambda: model(features), 2)
    return {"training": len(labels) / training, "inference": len(labels) / inference}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", action="store_true", help="add spectrograms, on less data")
    parser.add_argument(
        "--torch-batches", type=int, nargs="+", default=[1, 4, 16], help="the best is reported"
    )
    options = parser.parse_args()
    widths: Widths = {**VISUAL, "audio": (257, 90)} if options.audio else VISUAL
    rate = in_new_process(matrix_rate)["gflops"]
    ours = in_new_process(lgss_jax_figures, widths, *((1, 390, 48) if options.audio else (10, 1500, 128)))
    theirs = {size: in_new_process(torch_figures, widths, size) for size in options.torch_batches}
    rows: list[dict[str, Any]] = [{"boundaries/s": "lgss-jax", **ours}]
    rows += [{"boundaries/s": f"PyTorch, batch {size}", **figures} for size, figures in theirs.items()]
    ratios = {key: ours[key] / max(row[key] for row in theirs.values()) for key in ("training", "inference")}
    print_markdown([*rows, {"boundaries/s": "ratio to PyTorch's best", **ratios}])
    print(f"Matrix products: {rate:.0f} GFLOP/s")
    if not options.audio:
        print(f"Training runs at {ours['training'] * FLOP_PER_BOUNDARY / rate / 1e9:.0%} of that")


if __name__ == "__main__":
    main()

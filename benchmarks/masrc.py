"""MASRC's training speed on this machine's default device, beside plain PyTorch.

python -m benchmarks.masrc [--torch-batches 32 128 512]

Both have the released size, two modalities of 2048 numbers, dropout and Adam.
"""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import lgss_jax
from benchmarks.measure import in_new_process, print_markdown

FEATURES = 2048
SPEED = "cuts/s"
# Of one epoch's film, in cuts. An accelerator needs more work to be timed well.
CPU_CUTS = 2000
ACCELERATOR_CUTS = 50_000


def speed_of(work: Callable[[], int]) -> dict[str, float]:
    """`work` returns the cuts that it trained on. Its first call, which may compile, is not timed."""
    work()
    start, cpu_start = time.perf_counter(), time.process_time()
    cuts = work()
    return {
        SPEED: cuts / (time.perf_counter() - start),
        "cuts per CPU second": cuts / (time.process_time() - cpu_start),
    }


def lgss_jax_speed() -> dict[str, float]:
    """An epoch of `configs/masrc.py` through the real input pipeline. Padding is not counted as work."""
    import jax

    from lgss_jax.scenes.networks import build_module
    from lgss_jax.training import hosts
    from lgss_jax.training.dispatch import steps_of_one
    from lgss_jax.training.input.batches import Batches
    from lgss_jax.training.input.dataset import open_dataset
    from lgss_jax.training.input.feature_store import open_store
    from lgss_jax.training.step import Learner, initial_state

    cuts = CPU_CUTS if jax.default_backend() == "cpu" else ACCELERATOR_CUTS
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for seed, (split, shots) in enumerate({"train": cuts + 1, "val": 30}.items()):
            film = lgss_jax.synthetic_film(seed, shots, {"entity": FEATURES, "place": FEATURES})
            film.save(Path(folder, split, f"{split}.npz"))
        config = lgss_jax.load_config("masrc", {"data.path": folder})
        module = build_module(config.model.to_dict())
        learner, dataset = Learner.from_config(config, module), open_dataset(config, module)
        fetch = stack.enter_context(open_store(dataset, config.runtime.input, Path(folder, "stream")))
        batches = Batches(config, module, dataset, fetch)
        state = hosts.replicate(initial_state(learner, tuple(dataset.shapes.items()), np.uint32(0), {}))

        def epoch() -> int:
            nonlocal state
            for planned in batches.from_step(0):
                state, _ = steps_of_one(learner, state, planned.dispatch)
                if planned.next_step == batches.steps_per_epoch:
                    break
            jax.block_until_ready(state)
            return cuts

        return speed_of(epoch)


def torch_speed(batch_size: int) -> dict[str, float]:
    """The batch is ready on the device, which favours PyTorch."""
    import torch

    from benchmarks.torch_masrc import SHOTS, TorchMASRC

    on_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if on_gpu else "cpu")
    torch.backends.cuda.matmul.allow_tf32 = True  # As JAX does by default.
    model = TorchMASRC(FEATURES)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, (0.9, 0.98), weight_decay=1e-4, fused=True)
    entity, place = torch.rand(2, batch_size, SHOTS, FEATURES)
    is_boundary = torch.rand(batch_size) < 0.1
    labels, weights = is_boundary.float(), torch.where(is_boundary, 5.0, 0.5)
    steps = max((ACCELERATOR_CUTS if on_gpu else CPU_CUTS // 4) // batch_size, 1)

    def train() -> int:
        for _ in range(steps):
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(model(entity, place), labels, weights)
            loss.backward()
            optimizer.step()
        loss.item()  # Waits for the device.
        return steps * batch_size

    return speed_of(train)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-batches", type=int, nargs="+", default=[32, 128, 512], help="in cuts")
    options = parser.parse_args()
    ours = in_new_process(lgss_jax_speed)
    theirs = {f"PyTorch, batch {size}": in_new_process(torch_speed, size) for size in options.torch_batches}
    table = {"lgss-jax, batch 512": ours, **theirs}
    print_markdown([{"training": name, **row} for name, row in table.items()])
    print(f"Ratio to the fastest PyTorch: {ours[SPEED] / max(row[SPEED] for row in theirs.values()):.2f}")


if __name__ == "__main__":
    main()

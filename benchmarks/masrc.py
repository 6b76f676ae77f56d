"""MASRC's training speed on this machine's default device, beside plain PyTorch.

python -m benchmarks.masrc [--torch-batches 32 128 512]

Both have the released size, two modalities of 2048 numbers, dropout and Adam.
"""

import argparse

from benchmarks.measure import in_new_process, median_seconds, print_markdown
from benchmarks.training_clock import epochs_per_second, ticks_on_synthetic_films

FEATURES = 2048
SPEED = "cuts/s"
# Of one epoch's film, in cuts. An accelerator needs more work to be timed well.
CPU_CUTS = 2000
ACCELERATOR_CUTS = 50_000


def lgss_jax_speed() -> dict[str, float]:
    """An epoch of `configs/masrc.py` through the real input pipeline. Padding is not counted as work."""
    import jax

    cuts = CPU_CUTS if jax.default_backend() == "cpu" else ACCELERATOR_CUTS
    widths = {"entity": FEATURES, "place": FEATURES}
    ticks = ticks_on_synthetic_films("masrc", {"epochs": 2}, widths, films=1, shots=cuts + 1)
    return {SPEED: cuts * epochs_per_second(ticks)}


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

    def train() -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(model(entity, place), labels, weights)
            loss.backward()
            optimizer.step()
        loss.item()  # Waits for the device.

    return {SPEED: steps * batch_size / median_seconds(train, 1)}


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

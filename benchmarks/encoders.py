"""Each encoder beside transformers on PyTorch, from pixels of the same size, in float32 and in bfloat16.

python -m benchmarks.encoders [ROLE...]

transformers is timed at several batch sizes, and its best counts. The ratio is of lgss-jax as users get it
to the faster of transformers' two types.
"""

import argparse
import functools
import os
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from benchmarks.measure import in_new_process, median_seconds, print_markdown
from lgss_jax.features.weights import DEFAULT_WEIGHTS, Weights, network

if TYPE_CHECKING:
    import torch


class Case(NamedTuple):
    """An encoder, transformers' class and method for it, and the inputs that are timed."""

    kind: str
    class_name: str
    method: str
    input_shape: tuple[int, ...]
    batch_sizes: tuple[int, ...]


CASES = {
    "place": Case("dinov2", "Dinov2Model", "forward", (224, 224, 3), (4, 8, 32)),
    "entity": Case("resnet", "ResNetModel", "forward", (224, 224, 3), (4, 16)),
    "search": Case("siglip", "SiglipModel", "get_image_features", (224, 224, 3), (4, 8)),
    "action": Case("xclip", "XCLIPModel", "get_video_features", (8, 224, 224, 3), (2, 4)),
    "detector": Case("detr", "DetrForObjectDetection", "forward", (320, 512, 3), (1, 4)),
}


def load_reference(model_class: type["torch.nn.Module"], name: str) -> "torch.nn.Module":
    """DETR gets transformers' own ResNet-50, with the checkpoint's weights, so that timm is not needed."""
    if "Detr" not in model_class.__name__:
        return model_class.from_pretrained(name).eval()
    import transformers
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    resnet = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=resnet, num_labels=91)
    model = model_class.from_pretrained(name, config=config).eval()
    saved = load_file(hf_hub_download(name, "model.safetensors"))
    for key, tensor in model.model.backbone.state_dict().items():
        tensor.copy_(saved[f"model.backbone.conv_encoder.model.{timm_name(key)}"])
    return model


def timm_name(key: str) -> str:
    """What timm calls a tensor of transformers' ResNet."""
    is_norm, tensor = "normalization" in key, key.rpartition(".")[2]
    part = "bn" if is_norm else "conv"
    numbers = [int(number) for number in re.findall(r"\d+", key)]
    if not numbers:
        return f"{part}1.{tensor}"
    block = f"layer{numbers[0] + 1}.{numbers[1]}"
    if "shortcut" in key:
        return f"{block}.downsample.{1 if is_norm else 0}.{tensor}"
    return f"{block}.{part}{numbers[2] + 1}.{tensor}"


def our_rate(role: str, precision: str) -> dict[str, float]:
    os.environ["LGSS_ENCODER_PRECISION"] = precision
    case = CASES[role]
    encoder = network(Weights({}).open(role, case.kind))
    run = encoder.detect_pixels if case.kind == "detr" else encoder.embed_pixels
    if case.kind == "dinov2":  # It takes pictures of any size, and is compared at the usual one.
        run = encoder.for_size(*case.input_shape[:2])
    shape = (max(*case.batch_sizes, run.size), *case.input_shape)
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    return {"rate": len(pixels) / median_seconds(lambda: run(pixels))}


def their_rate(role: str, dtype: str) -> dict[str, float]:
    import torch
    import transformers

    case, device = CASES[role], "cuda" if torch.cuda.is_available() else "cpu"
    model = load_reference(getattr(transformers, case.class_name), DEFAULT_WEIGHTS[role])
    forward = getattr(model.to(device, getattr(torch, dtype)), case.method)

    @torch.inference_mode()
    def run(pixels: "torch.Tensor") -> None:
        forward(pixel_values=pixels.to(device))
        if device == "cuda":
            torch.cuda.synchronize()

    rates = []
    for size in case.batch_sizes:
        # Channels stay last in memory, which PyTorch's convolutions prefer.
        pixels = torch.randn(size, *case.input_shape, dtype=getattr(torch, dtype)).movedim(-1, -3)
        rates.append(size / median_seconds(functools.partial(run, pixels)))
    return {"rate": max(rates)}


def compare(role: str) -> dict[str, str | float]:
    ours = in_new_process(our_rate, role, "auto")["rate"]
    theirs = {dtype: in_new_process(their_rate, role, dtype)["rate"] for dtype in ("float32", "bfloat16")}
    return {
        "inputs/s": DEFAULT_WEIGHTS[role],
        "lgss-jax": ours,
        "lgss-jax, float32": in_new_process(our_rate, role, "float32")["rate"],
        **{f"transformers, {dtype}": rate for dtype, rate in theirs.items()},
        "ratio": ours / max(theirs.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roles", nargs="*", default=list(CASES), help=f"of {', '.join(CASES)}")
    print_markdown([compare(role) for role in parser.parse_args().roles])


if __name__ == "__main__":
    main()

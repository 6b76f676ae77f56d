"""Each Flax encoder beside transformers on PyTorch, in float32 on the same inputs.

python -m benchmarks.encoders
"""

import re
from typing import Any

import numpy as np

from benchmarks.measure import in_new_process, median_seconds, print_markdown
from lgss_jax.features.weights import DEFAULT_WEIGHTS, Weights, network

# Role, kind, transformers' class and method, and the shape of a few inputs.
ENCODERS = (
    ("place", "dinov2", "Dinov2Model", "forward", (8, 224, 224, 3)),
    ("detector", "detr", "DetrForObjectDetection", "forward", (2, 320, 512, 3)),
    ("action", "xclip", "XCLIPModel", "get_video_features", (2, 8, 224, 224, 3)),
    ("search", "siglip", "SiglipModel", "get_image_features", (4, 224, 224, 3)),
)


def load_reference(model_class: Any, name: str) -> Any:
    """DETR gets transformers' own ResNet-50, with the checkpoint's weights, so that timm is not needed."""
    if "Detr" not in model_class.__name__:
        return model_class.from_pretrained(name).eval()
    import torch
    import transformers
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config = transformers.DetrConfig(
        backbone_config=transformers.ResNetConfig(out_features=["stage4"]), num_labels=91
    )
    model, saved = (
        model_class.from_pretrained(name, config=config).eval(),
        load_file(hf_hub_download(name, "model.safetensors")),
    )
    for ours, tensor in model.model.backbone.state_dict().items():
        is_norm, numbers = "normalization" in ours, list(map(int, re.findall(r"\d+", ours)))
        layer = f"{'bn' if is_norm else 'conv'}{numbers[2] + 1 if len(numbers) == 3 else 1}"
        layer = f"downsample.{int(is_norm)}" if "shortcut" in ours else layer
        block = f"layer{numbers[0] + 1}.{numbers[1]}." if numbers else ""
        with torch.no_grad():
            tensor.copy_(saved[f"model.backbone.conv_encoder.model.{block}{layer}.{ours.rpartition('.')[2]}"])
    return model


def flax_rates() -> dict[str, float]:
    rates = {}
    for role, kind, _, _, shape in ENCODERS:
        encoder, pixels = (
            network(Weights({}).open(role, kind)),
            np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8),
        )
        run = encoder.detect_pixels if kind == "detr" else encoder.embed_pixels
        rates[role] = len(pixels) / median_seconds(lambda: run(pixels))  # noqa: B023
    return rates


def torch_rates() -> dict[str, float]:
    import torch
    import transformers

    rates = {}
    for role, _, class_name, method, shape in ENCODERS:
        run = getattr(load_reference(getattr(transformers, class_name), DEFAULT_WEIGHTS[role]), method)
        pixels = torch.randn(shape).movedim(-1, -3).contiguous()
        with torch.inference_mode():
            rates[role] = len(pixels) / median_seconds(lambda: run(pixel_values=pixels))  # noqa: B023
    return rates


def main() -> None:
    ours, theirs = in_new_process(flax_rates), in_new_process(torch_rates)
    print_markdown(
        [
            {
                "inputs/s": DEFAULT_WEIGHTS[role],
                "lgss-jax": ours[role],
                "transformers": theirs[role],
                "ratio": ours[role] / theirs[role],
            }
            for role, *_ in ENCODERS
        ]
    )


if __name__ == "__main__":
    main()

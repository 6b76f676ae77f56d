"""Adding videos to an index and removing them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lgss_jax.features import audio
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import Modality, Weights, embedding, network
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.index_file import Entry, Store, find_video
from lgss_jax.scenes.model import SceneModel
from lgss_jax.segmentation import segment
from lgss_jax.support.progress import progress_bar
from lgss_jax.video.sound import Sound
from lgss_jax.video.subtitles import Cue, video_cues

_DESCRIPTOR = Modality(
    "descriptor", "cuhk/1", lambda shots: descriptor.describe([picture for [picture] in shots])
)


def index_video(
    video: str | Path,
    index: str | Path,
    model: SceneModel | str | Path = "default",
    *,
    transcribe: bool = False,
    weights: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Adds or updates one video. Its "status" is added, updated, moved or unchanged."""
    path, store, chosen = Path(video), Store(index), Weights(weights or {})
    known = store.videos()
    made_by = known[0]["encoder"] if known else None
    embedder = embedding("search", chosen.open("search", "siglip", made_by=made_by))
    if known:
        store.require_encoder(known[0]["encoder"], embedder.encoder)
    scenes = segment(path, model, weights=weights)
    if (footage := scenes.footage) is None:
        raise scenes.film.error("only videos can be indexed")
    cues = video_cues(path, footage.origin)
    cues += _transcript(footage, chosen, transcribe)
    scene_of_shot = np.append(0, np.cumsum(np.asarray(scenes.film.prediction)))
    texts = _scene_texts(cues, footage.times[scenes.spans[1:, 0], 0])
    recipe = hashlib.sha256(
        json.dumps([footage.shots.tolist(), scene_of_shot.tolist(), texts]).encode()
    ).hexdigest()
    content, address = footage.cache.content_id, str(path.resolve())
    earlier = next((row for row in known if row["content"] == content), None)
    if earlier and earlier["recipe"] == recipe:
        status = "unchanged" if earlier["path"] == address else "moved"
        store.move(content, address)
    else:
        status = "updated" if earlier or any(row["path"] == address for row in known) else "added"
        rows = footage.describe([embedder, _DESCRIPTOR])
        vectors = [np.array(rows[name]) for name in ("search", "descriptor")]
        store.put(
            Entry(
                content,
                address,
                embedder.encoder,
                recipe,
                footage.times,
                scene_of_shot,
                texts,
                vectors[0],
                vectors[1],
                footage.thumbnails(),
            )
        )
    return {
        "video": address,
        "status": status,
        "shots": len(footage.shots),
        "scenes": len(texts),
        "cues": len(cues),
    }


def remove_video(video: str | Path, index: str | Path) -> dict[str, Any]:
    """Removes a video by its path or name; the file need not exist any more."""
    store = Store(index)
    known = store.videos()
    row = known[find_video([row["path"] for row in known], video, store.folder)]
    store.remove(row["content"])
    return {"video": row["path"], "status": "removed"}


def _scene_texts(cues: list[Cue], later_starts: np.ndarray) -> list[str]:
    texts: list[list[str]] = [[] for _ in range(len(later_starts) + 1)]
    for cue in sorted(cues):
        texts[np.searchsorted(later_starts, (cue.start + cue.end) / 2, "right")].append(cue.text)
    return [" ".join(lines) for lines in texts]


def _transcript(footage: Footage, weights: Weights, wanted: bool) -> list[Cue]:
    """Whisper's words. Once made they are cached, and stay when the video is indexed again without asking."""
    saved = footage.cache.get("transcript")
    checkpoint = weights.open("transcriber", "whisper") if wanted else None
    if checkpoint and (not saved or saved["encoder"] != checkpoint.identity):
        saved = {
            "encoder": np.array(checkpoint.identity),
            "cues": np.array(json.dumps(_listen(footage, checkpoint))),
        }
        footage.cache.put(saved, "transcript")
    return [Cue(*cue) for cue in json.loads(str(saved["cues"]))] if saved else []


def _listen(footage: Footage, checkpoint: Checkpoint) -> list[Cue]:
    cues, length, start, held = [], footage.times[-1, 1], 0.0, np.zeros(0, np.float32)
    with (
        Sound(footage.path, footage.origin, audio.RATE) as sound,
        progress_bar("Transcribing", length) as advance,
    ):
        while sound.exists and start < length:
            samples = np.append(held, sound.read(start + len(held) / audio.RATE, start + 30)[0])[
                : 30 * audio.RATE
            ]
            # Stop at the quietest tenth of a second near the end, so that no word is split.
            loudness = np.abs(samples[25 * audio.RATE :][: 49 * 1600]).reshape(-1, 1600).mean(axis=1)
            samples, held = np.split(samples, [25 * audio.RATE + 1600 * int(loudness.argmin()) + 800])
            if audio.is_audible(samples):
                cues += [
                    Cue(start + a, start + b, text) for a, b, text in network(checkpoint).transcribe(samples)
                ]
            start += len(samples) / audio.RATE
            advance(len(samples) / audio.RATE)
    return cues

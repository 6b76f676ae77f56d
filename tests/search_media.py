"""Files for the tests of search, made without the ffmpeg program."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import av
import numpy as np

from lgss_jax.retrieval.index_file import Analysis, Entry, IndexFile
from lgss_jax.retrieval.index_format import SHOT, quantise
from lgss_jax.video.writer import write_video

NOBODY = 65534
FPS, RATE = 10, 16_000


def card(number):
    """Coloured blocks. No two cards are alike, so the cuts between them are plain to any detector."""
    blocks = np.random.default_rng(number).integers(0, 2, (4, 4, 3), np.uint8) * np.uint8(255)
    return blocks.repeat(16, axis=0).repeat(16, axis=1)


def write_cards(path, cards, seconds=2, heard=None):
    """A shot for each card. There is sound only if `heard` is given: a tone in that range of seconds."""
    sound = None
    if heard:
        times = np.arange(len(cards) * seconds * RATE) / RATE
        sound = np.where((heard[0] <= times) & (times < heard[1]), 0.3 * np.sin(2000 * times), 0)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, (card(number) for number in cards for _ in range(seconds * FPS)), FPS, sound=sound)
    return path


def write_subrip(path, *cues, encoding="utf-8"):
    """Each cue is a start and an end in whole seconds below 60, and a text."""
    blocks = (
        f"{n}\n00:00:{a:02},000 --> 00:00:{b:02},000\n{text}\n" for n, (a, b, text) in enumerate(cues, 1)
    )
    path.write_text("\n".join(blocks), encoding=encoding)
    return path


def mux(path, *sources):
    """Copies the first stream of each source into one file."""
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(av.open(path, "w"))
        inputs = [stack.enter_context(av.open(source)) for source in sources]
        streams = [output.add_stream_from_template(source.streams[0]) for source in inputs]
        for source, stream in zip(inputs, streams, strict=True):
            for packet in source.demux(source.streams[0]):
                if packet.size:
                    packet.stream = stream
                    output.mux(packet)
    return path


def put_vectors(index, path, embeddings, lines=(), descriptors=None, shots_a_scene=4, thumbnails=()):
    """Adds a video that exists only as numbers, with a shot every 4 seconds."""
    count = len(embeddings)
    shots = np.zeros(count, SHOT)
    shots["start"], shots["end"] = 4 * np.arange(count), 4 * np.arange(1, count + 1)
    shots["scene"] = np.arange(count) // shots_a_scene
    codes, shots["scale"] = quantise(embeddings)
    descriptors = np.zeros((count, 238)) if descriptors is None else descriptors
    vectors = {"embedding": codes.tobytes(), "descriptor": descriptors.astype("<f2").tobytes()}
    entry = Entry(path, path, "", "", path, "made up", "made up", False, 0.0, count)
    IndexFile(index).put(entry, Analysis(0.0, shots, vectors, thumbnails), lines)


@contextlib.contextmanager
def read_only_copy(folder):
    """A copy that cannot be written. Permissions do not bind root, so root becomes nobody meanwhile."""
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(folder, name, dirs_exist_ok=True))
        for path in [*copy.rglob("*"), copy]:
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or NOBODY)
        try:
            yield copy
        finally:
            os.seteuid(user)

"""Scenes as text. Each function takes `Scenes.as_record()`; a file's name never acts as syntax."""

import json
from pathlib import Path
from typing import Any

from lgss_jax.film import ASSUMED_FPS
from lgss_jax.support.csv_output import csv_text
from lgss_jax.support.timecode import clock

Record = dict[str, Any]


def _file_name(record: Record) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in Path(record["input"]).name)


def as_json(record: Record) -> str:
    return json.dumps(record, indent=1) + "\n"


def as_csv(record: Record) -> str:
    rows = (
        {"scene": n, **scene, "video": _file_name(record)}
        for n, scene in enumerate(record["scenes"], start=1)
    )
    return csv_text(list(rows))


def as_webvtt(record: Record) -> str:
    cues = (
        f"{number}\n{clock(scene['start'])} --> {clock(scene['end'])}\nScene {number}\n"
        for number, scene in enumerate(record["scenes"], start=1)
    )
    return "\n".join(["WEBVTT\n", *cues])


def as_ffmetadata(record: Record) -> str:
    chapters = (
        f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={round(1000 * scene['start'])}\n"
        f"END={round(1000 * scene['end'])}\ntitle=Scene {number}\n"
        for number, scene in enumerate(record["scenes"], start=1)
    )
    return "\n".join([";FFMETADATA1", *chapters])


def _frame_ranges(record: Record) -> tuple[float, list[tuple[int, int]]]:
    """An editor's constant rate, and each scene's first and next frame at that rate."""
    fps = record["fps"] or ASSUMED_FPS
    nearest = min([round(fps), round(fps * 1.001) / 1.001], key=lambda rate: abs(rate - fps))
    fps = nearest if abs(nearest - fps) < 0.01 else fps
    return fps, [(round(scene["start"] * fps), round(scene["end"] * fps)) for scene in record["scenes"]]


def as_edl(record: Record) -> str:
    """CMX 3600, with non-drop timecode."""
    fps, ranges = _frame_ranges(record)

    def timecode(frame: int) -> str:
        seconds, frames = divmod(frame, max(round(fps), 1))
        return f"{clock(seconds)[:-4]}:{frames:02d}"

    lines = [f"TITLE: {_file_name(record)[:70]}", "FCM: NON-DROP FRAME"]
    for number, frames in enumerate(ranges, start=1):
        times = " ".join(map(timecode, frames * 2))
        lines += [
            "",
            f"{number:03d}  AX       B     C        {times}",
            f"* FROM CLIP NAME: {_file_name(record)}",
        ]
    return "\n".join(lines) + "\n"


def as_otio(record: Record) -> str:
    import opentimelineio as otio

    fps, ranges = _frame_ranges(record)
    track, address = otio.schema.Track("Scenes"), Path(record["input"]).resolve().as_uri()
    for number, (first, end) in enumerate(ranges, start=1):
        span = otio.opentime.TimeRange(
            *(otio.opentime.RationalTime(value, fps) for value in (first, end - first))
        )
        track.append(otio.schema.Clip(f"Scene {number}", otio.schema.ExternalReference(address), span))
    return otio.core.serialize_json_to_string(otio.schema.Timeline(_file_name(record), [track]))

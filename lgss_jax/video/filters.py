"""FFmpeg filter chains that follow a change of frame size or format."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
import av.filter

Chain = list[tuple[str, str]]


class FrameFilter:
    """Runs each frame through the chain that `plan` gives for frames of its kind."""

    def __init__(self, plan: Callable[[av.VideoFrame], Chain]) -> None:
        self._plan = plan
        self._kind: tuple[int, int, str] | None = None
        self._graph: Any = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        kind = (frame.width, frame.height, frame.format.name)
        if kind != self._kind:
            self._kind, self._graph = kind, av.filter.Graph()
            graph = self._graph
            graph.threads = 1
            source = graph.add_buffer(
                width=kind[0], height=kind[1], format=frame.format, time_base=Fraction(1)
            )
            filters = [graph.add(name, options or None) for name, options in self._plan(frame)]
            graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
        self._graph.vpush(frame)
        return self._graph.vpull()


def upright(frame: av.VideoFrame) -> Chain:
    """The filters that undo the frame's stored rotation."""
    turns = {1: [("transpose", "cclock")], 2: [("hflip", ""), ("vflip", "")], 3: [("transpose", "clock")]}
    return turns.get(round(frame.rotation / 90) % 4, [])

"""FFmpeg filter chains that follow a change of frame size or format."""

from collections.abc import Callable
from fractions import Fraction

import av
import av.filter

Chain = list[tuple[str, str]]
"""Each filter's name and options."""
Plan = Callable[[av.VideoFrame], Chain]

_QUARTER_TURNS: dict[int, Chain] = {
    0: [],
    1: [("transpose", "cclock")],
    2: [("hflip", ""), ("vflip", "")],
    3: [("transpose", "clock")],
}


class FrameFilter:
    """Runs each frame through the chain that `plan` gives for frames of its kind.

    A chain that ends in YUV gives BT.601 in the video range, unless its `scale` names another.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._kind: tuple[int, int, str] | None = None
        self._graph = av.filter.Graph()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        kind = (frame.width, frame.height, frame.format.name)
        if kind != self._kind:
            self._kind, self._graph = kind, self._graph_for(frame)
        self._graph.vpush(frame)
        return self._graph.vpull()

    def _graph_for(self, frame: av.VideoFrame) -> av.filter.Graph:
        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
        )
        filters = [graph.add(name, options or None) for name, options in self._plan(frame)]
        graph.link_nodes(source, *filters, graph.add("buffersink")).configure()
        return graph


def quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def upright(frame: av.VideoFrame) -> Chain:
    """The filters that undo the frame's stored rotation."""
    return _QUARTER_TURNS[quarter_turns(frame)]

"""Final Cut Pro 7's XML (xmeml), which Premiere and Resolve import."""

from lgss_jax.exports.cutlist import Cutlist
from lgss_jax.exports.pages import render
from lgss_jax.exports.text import one_line
from lgss_jax.exports.timelines import events_of

_FIELD_DOMINANCE = {"top": "upper", "bottom": "lower", None: "none"}
# The format knows pixel shapes only by name.
_PIXEL_SHAPES = {
    "square": 1,
    "NTSC-601": 10 / 11,
    "PAL-601": 12 / 11,
    "HD-(1440x1080)": 4 / 3,
    "HD-(1280x1080)": 3 / 2,
}
_WIDESCREEN_STRETCH = 4 / 3  # Of standard definition that is stored squeezed.
_WIDEST_SD = 720


def as_final_cut_xml(cutlist: Cutlist) -> str:
    """A sequence with one picture track and a track for each sound channel, linked clip by clip."""
    media = cutlist.media
    anamorphic = media.width <= _WIDEST_SD and media.pixel_aspect > _PIXEL_SHAPES["PAL-601"] + 0.05
    aspect = media.pixel_aspect / _WIDESCREEN_STRETCH if anamorphic else media.pixel_aspect
    return render(
        "exports/final_cut.xml",
        name=one_line(media.name),
        reel=one_line(media.reel or ""),
        kind=cutlist.kind,
        address=cutlist.video_path.absolute().as_uri().replace("file://", "file://localhost", 1),
        media=media,
        events=events_of(cutlist),
        channels=range(1, sum(media.channels) + 1),
        field_dominance=_FIELD_DOMINANCE[media.first_field],
        anamorphic=anamorphic,
        pixel_shape=min(_PIXEL_SHAPES, key=lambda shape: abs(_PIXEL_SHAPES[shape] - aspect)),
    )

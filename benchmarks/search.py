"""Search quality on model-labelled queries, and speed on synthetic libraries.

python -m benchmarks.search quality DATA [--half tune]
python -m benchmarks.search speed
python -m benchmarks.search reindex
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.search_quality import quality
from benchmarks.search_speed import reindex, speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "speed", "reindex"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--videos", type=int, help="1,000 for speed and 20,000 for reindex")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "quality":
            quality(options.data, options.half, Path(folder))
        elif options.what == "speed":
            speed(Path(folder), options.videos or 1000)
        else:
            reindex(Path(folder), options.videos or 20_000)


if __name__ == "__main__":
    main()

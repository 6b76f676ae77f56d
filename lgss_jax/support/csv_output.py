"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

_FORMULA_START = re.compile(r"^(?=\s*[=+\-@])")


def csv_text(rows: Sequence[Mapping[str, object]], headings: Sequence[str] | None = None) -> str:
    """CSV under `headings`, by default the first row's keys.

    Text that a spreadsheet would run as a formula gets an apostrophe first.
    """
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(headings or rows[0])
    for row in rows:
        writer.writerow(
            _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell for cell in row.values()
        )
    return file.getvalue()

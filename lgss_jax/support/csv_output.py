"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """CSV with a heading row. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(re.sub(r"^(?=\s*[=+\-@])", "'", v) if isinstance(v, str) else v for v in row.values())
    return file.getvalue()

"""CSV, as spreadsheets save it: with any usual separator, empty rows and columns, and a title above the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from app.files.reading.passages import ROW_CHARACTERS
from app.files.reading.text import Text

_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'\A"?sep=(.)"?\n')
_SAMPLE_ROWS = 50


def read_table(source: str) -> Text:
    """Every row is written again with commas, on one line."""
    csv.field_size_limit(len(source) + 1)
    declared = _DECLARED.match(source)
    source = _DECLARED.sub("", source)
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _evenness(source, each))
    rows = list(_rows(source, separator))
    widths = [sum(map(bool, row)) for row in rows[:_SAMPLE_ROWS]]
    top = next((number for number, width in enumerate(widths) if 2 * width > max(widths)), 0)
    lines = [_line(row) for row in rows]
    # Between Chinese or Japanese characters, a comma would end a name.
    rejoined = [line for line in map(" ".join, rows) if not line.isascii()]
    if top + 1 >= len(lines) or len(header := "\n".join(lines[: top + 1])) > ROW_CHARACTERS:
        return Text(["\n".join(lines)], rejoined=rejoined)
    return Text(["\n".join(lines[top + 1 :])], table_header=header, rejoined=rejoined)


def _rows(source: str, separator: str) -> Iterator[list[str]]:
    for row in csv.reader(io.StringIO(source), delimiter=separator, skipinitialspace=True):
        if any(cells := [" ".join(cell.split()) for cell in row]):
            yield cells


def _evenness(source: str, separator: str) -> tuple[int, int]:
    """How many of the first rows a separator cuts into the same number of cells, and that number."""
    widths = Counter(len(row) for row in islice(_rows(source, separator), _SAMPLE_ROWS) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _line(cells: Iterable[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(cells)
    return line.getvalue().rstrip(",")

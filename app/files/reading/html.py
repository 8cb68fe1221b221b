from html.parser import HTMLParser
from urllib.parse import unquote

from app.files.reading.text import Text

_INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins", "kbd"),
    *("mark", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr"),
}
_CELLS = ("td", "th")
_PRESENTATION = ("class", "style", "d", "rel", "type", "lang", "charset")


def read_html(source: str) -> Text:
    parser = _Parser()
    parser.feed(source)
    parser.close()
    lines = "".join(parser.shown).split("\n")
    return Text(["\n".join(map(str.strip, lines))], hidden=list(dict.fromkeys(parser.hidden)))


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.shown = [""]
        self.hidden: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = (value for name, value in attrs if value and name not in _PRESENTATION)
        self.hidden += (unquote(value) for value in values if not value.startswith("data:"))
        if tag in _CELLS:
            self.shown.append("" if self.shown[-1] == "\n" else " | ")
        elif tag not in _INLINE:
            self.shown.append("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag not in _INLINE and tag not in _CELLS:
            self.shown.append("\n")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem == "script":
            self.hidden.append(data)
        elif self.cdata_elem != "style" and (data.strip() or self.shown[-1] != "\n"):
            if self.shown[-1][-1:].isalnum() and data[:1].isalnum():  # a style sheet may set the two apart
                self.hidden.append(f"{self.shown[-1]} {data}")
            self.shown.append(data.replace("\n", " "))

    def handle_comment(self, data: str) -> None:
        self.hidden.append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """As a browser does. Python's own parser raises at a `<![` that it does not know."""
        return self.parse_bogus_comment(i)

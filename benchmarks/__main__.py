"""Measures Forgetwell and its peers side by side, and prints Markdown tables. Needs the `bench` extra."""

import argparse
import json
import sys
from pathlib import Path
from time import monotonic

import uvloop

from benchmarks import locomo, report
from benchmarks.bench import Bench
from benchmarks.corpus import Corpus
from benchmarks.peers.process import NAMES
from benchmarks.results import Row
from benchmarks.sections import (
    connectors,
    console,
    erasure,
    exactness,
    files,
    graph,
    imports,
    languages,
    learning,
    limits,
    mcp,
    neighbours,
    operations,
    quality,
    residue,
    runs,
    scale,
    soak,
    speed,
)

SECTIONS = {
    "quality": quality.measure,
    "speed": speed.measure,
    "residue": residue.measure,
    "exactness": exactness.measure,
    "scale": scale.measure,
    "neighbours": neighbours.measure,
    "erasure": erasure.measure,
    "runs": runs.measure,
    "learning": learning.measure,
    "files": files.measure,
    "graph": graph.measure,
    "mcp": mcp.measure,
    "imports": imports.measure,
    "connectors": connectors.measure,
    "console": console.measure,
    "languages": languages.measure,
    "operations": operations.measure,
    "limits": limits.measure,
    "soak": soak.measure,
}
NEED_NO_DATA = {
    "connectors",
    "files",
    "graph",
    "imports",
    "languages",
    "learning",
    "limits",
    "mcp",
    "operations",
    "residue",
    "soak",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--locomo", type=Path, metavar="FILE", help="the LoCoMo data set, as JSON")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections to run")
    parser.add_argument("--peers", nargs="*", choices=NAMES, default=list(NAMES), help="with no names, no peers")
    parser.add_argument("--peer-threads", type=int, default=1, help="how many cores a peer embeds each text on")
    parser.add_argument("--size", type=float, default=1, help="build the large databases at this share of their size")
    parser.add_argument("--model-url", metavar="URL", help="learn with the chat model at this API root, not the stub")
    parser.add_argument("--model-name", default="local", help="its name there")
    parser.add_argument("--soak-minutes", type=float, default=Bench.soak_minutes, help="how long the soak lasts")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the headline figures here, as SVG")
    options = parser.parse_args()
    if not (options.locomo or set(options.only) <= NEED_NO_DATA):
        parser.error("these sections need --locomo")
    if options.chart and not {"quality", "speed"} <= set(options.only):
        parser.error("--chart needs the sections quality and speed")
    return options


async def main(options: argparse.Namespace) -> None:
    corpus = Corpus(locomo.load(options.locomo) if options.locomo else [])
    bench = Bench(
        corpus,
        options.peers,
        options.size,
        options.model_url,
        options.model_name,
        options.soak_minutes,
        options.peer_threads,
    )
    results: dict[str, list[Row]] = {}
    for name in options.only:
        print(f"Measuring {name}…", file=sys.stderr)
        start = monotonic()
        results[name] = await SECTIONS[name](bench)
        print(f"That took {monotonic() - start:.0f} s.\n", file=sys.stderr)
        print(report.markdown(name.capitalize(), results[name]), flush=True)
        if options.json:  # after each section, so that a later failure loses nothing
            options.json.write_text(json.dumps(report.as_json(results), indent=2) + "\n")
    if options.chart:
        from benchmarks import chart  # matplotlib is slow to import

        chart.draw(results["quality"] + results["speed"], options.chart)


if __name__ == "__main__":
    uvloop.run(main(parse_options()))

"""Recall outside English, with the default embedder and with a multilingual one.

The facts, the questions and their pairing in `languages.toml` are model-written and model-labelled, and few: read the
figures as a direction. Each language is one end user's facts, asked about in that language and in English. The
questions mostly avoid their answer's words. With so few facts a top ten says little, so the measure is the top three.
Chance is 3 in 16.
"""

import tomllib
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.results import Row, Unit, p50
from benchmarks.server import start_server
from benchmarks.system import Ask, Note
from benchmarks.workloads import Answer

EMBEDDERS = {
    "Multilingual": {"local_embedder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"},
    "Default": {},
}
TOP = 3

# In each language, the same [fact, question] pairs in the same order.
PAIRS: dict[str, list[list[str]]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
OTHERS = [language for language in PAIRS if language != "English"]
CASES = {f"Recall@{TOP}, {language}": [(language, language)] for language in PAIRS} | {
    f"Recall@{TOP}, English questions about facts in the others": [(language, "English") for language in OTHERS]
}


async def measure(bench: Bench) -> list[Row]:
    shares: dict[str, dict[str, float]] = {case: {} for case in CASES}
    times, memory = {}, {}
    for name, settings in EMBEDDERS.items():
        async with start_server(**settings) as server:
            await server.restart()  # a first start's memory would include compiling the model
            ours = await server.create_organization()
            await ours.run(workloads.load, {language: _notes(language) for language in PAIRS})
            everything: list[Answer] = []
            for case, combinations in CASES.items():
                runs = [await ours.run(workloads.search, _asks(*languages)) for languages in combinations]
                shares[case][name] = fmean(str(n) in answer.ids[:TOP] for run in runs for n, answer in enumerate(run))
                everything += [answer for run in runs for answer in run]
            times[name], memory[name] = p50(answer.ms for answer in everything), server.peak_memory_mb()
    rows = [Row(case, Unit.SHARE, values) for case, values in shares.items()]
    return [*rows, Row("Recall p50", Unit.MS, times), Row("Worker's peak memory", Unit.MB, memory)]


def _notes(language: str) -> list[Note]:
    now = datetime.now(UTC)
    return [Note(str(number), fact, now) for number, (fact, _) in enumerate(PAIRS[language])]


def _asks(facts_in: str, questions_in: str) -> list[Ask]:
    return [Ask(facts_in, question) for _, question in PAIRS[questions_in]]

"""LoCoMo evidence recall@10: the mean share of a question's evidence turns among the first ten hits.

Forgetwell gets the turns twice, in separate organizations: through `observe`, and as plain facts through `memoryAdd`.
The peers have only plain texts, so their figure is the same in both rows. No side calls a language model.
"""

from collections.abc import Sequence

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.corpus import Corpus
from benchmarks.locomo import recall_at
from benchmarks.results import Row, Unit
from benchmarks.system import TOP_K, Ask, Side

# The ranking's weights were fitted on the first five dialogues. The full data set has five more.
PARTS = {"0-4": (slice(0, 5), 0.83), "5-9": (slice(5, 10), 0.80)}
EVIDENCE_RECALL = f"Evidence recall@{TOP_K}"


async def measure(bench: Bench) -> list[Row]:
    corpus, rows = bench.corpus, []
    async with bench.forgetwell() as (server, ours), bench.peers_beside(ours) as peers:
        facts = await server.create_organization("Facts")
        await facts.run(workloads.load, corpus.notes)
        for name, (part, target) in PARTS.items():
            if users := list(corpus.dialogues)[part]:
                observed = {side.name: await evidence_recall(side, corpus, users) for side in (ours, *peers)}
                as_facts = observed | {facts.name: await evidence_recall(facts, corpus, users)}
                rows += [
                    Row(f"{EVIDENCE_RECALL}, LoCoMo {name}", Unit.SHARE, observed, target=target),
                    Row(f"The same as plain facts, LoCoMo {name}", Unit.SHARE, as_facts),
                ]
    return rows


async def evidence_recall(side: Side, corpus: Corpus, users: Sequence[str]) -> float:
    asked = [(user, question) for user in users for question in corpus.dialogues[user].questions]
    answers = await side.run(workloads.search, [Ask(user, question.text) for user, question in asked])
    return recall_at(TOP_K, [question for _, question in asked], [answer.ids for answer in answers])

"""Each entry of `benchmarks.limits` at its default: just within the limit, and far over it.

A row's name ends with how the two requests were answered. Times include the client's own work, and memory
the file reader that waits for a file. The server may take `CAP_GB` of memory, and a request `CAP_SECONDS`.
"""

import asyncio
import sys

import psutil

from app.settings import Settings
from benchmarks.bench import Bench
from benchmarks.client import Refused
from benchmarks.entries import AdminCall, Entry
from benchmarks.fixture import Fixture
from benchmarks.fixture.opening import open_fixture
from benchmarks.limits import LIMITS, NOT_TRIED, Limit, Quota
from benchmarks.operations import STUB_MODEL
from benchmarks.results import Row, Unit
from benchmarks.server import Cost

CAP_GB, CAP_SECONDS = 4, 60
DEFAULTS = {name: field.default for name, field in Settings.model_fields.items() if name.startswith("max_")}


async def measure(bench: Bench) -> list[Row]:
    if missing := DEFAULTS.keys() - {each.setting for each in LIMITS} - set(" ".join(NOT_TRIED.values()).split()):
        print(f"Not listed in benchmarks/limits.py: {', '.join(sorted(missing))}", file=sys.stderr)
    rows = []
    async with open_fixture(50) as fixture:
        fixture.server.process().rlimit(psutil.RLIMIT_DATA, (CAP_GB * 2**30,) * 2)
        await (await AdminCall("providerBind", "__typename", input=STUB_MODEL).prepare(fixture))()
        for each in LIMITS:
            within, over = await (_fill(fixture, each) if isinstance(each, Quota) else _stretch(fixture, each))
            name = f"`{each.setting}`, {getattr(each, 'shape', 'one more')}: {within.result}, then {over.result}"
            rows.append(Row(f"{name}: time", Unit.MS, {"Far over": over.ms, "Within": within.ms}))
            rows.append(Row(f"{name}: memory", Unit.MB, {"Far over": over.added_mb, "Within": within.added_mb}))
    return rows


async def _stretch(fixture: Fixture, limit: Limit) -> tuple[Cost[str], Cost[str]]:
    most = limit.most or DEFAULTS[limit.setting]
    over = await _try(fixture, limit.entry(limit.far_over or 10 * most))  # first, while nothing is being embedded
    return await _try(fixture, limit.entry(most)), over


async def _fill(fixture: Fixture, quota: Quota) -> tuple[Cost[str], Cost[str]]:
    first = last = await _try(fixture, quota.entry)
    for _ in range(DEFAULTS[quota.setting]):
        if (latest := await _try(fixture, quota.entry)).result != first.result:
            break
        last = latest
    return last, latest


async def _try(fixture: Fixture, entry: Entry) -> Cost[str]:
    action = await entry.prepare(fixture)

    async def outcome() -> str:
        try:
            async with asyncio.timeout(CAP_SECONDS):
                answer = await action()
        except Refused as refused:
            return " ".join(refused.extensions[key] for key in ("code", "limit") if key in refused.extensions)
        except TimeoutError:
            return "**no answer**"
        return answer if isinstance(answer, str) else "taken"  # a file is kept, with a problem

    return await fixture.server.watch(outcome())

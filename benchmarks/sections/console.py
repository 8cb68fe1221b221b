"""The console, in an organization of a million memories and 100,000 conversations (see `copies`), and at a tenth.

Chromium opens each page of the navigation as an admin. A page's time runs from the click until the last answer that it
waits for has arrived, so it includes fetching the page's code. The lists are timed through the API, at both ends.
Pages with a scope open on an end user who has a tenth of the memories, and a graph.
"""

import shutil
from dataclasses import replace
from time import perf_counter
from typing import Any

from benchmarks import copies, database
from benchmarks.bench import Bench
from benchmarks.client import Api, Forgetwell, scope
from benchmarks.fixture.accounts import LOGIN
from benchmarks.fixture.graph import ADA
from benchmarks.results import Row, Unit, p50
from benchmarks.server import Server
from benchmarks.workloads import ms_since

MEMORIES, LARGE_SPACE, CONVERSATIONS, LOG_ROWS = 1_000_000, 100_000, 100_000, 100_000
RELATIONSHIPS, PAGE_ITEMS, REPEATS = 300, 50, 15

Times = dict[str, float]

ACCEPT = "mutation($input: InvitationAcceptInput!) { invitationAccept(input: $input) { __typename } }"
OPEN_PAGE = """async (hash) => {
    performance.clearResourceTimings();
    const clicked = performance.now();
    document.querySelector(`a[href="${hash}"]`).click();
    do await new Promise((resolve) => setTimeout(resolve, 100));
    while (document.querySelector(".skeleton, fw-view[aria-busy]"));
    return Math.max(clicked, ...performance.getEntriesByType("resource").map((each) => each.responseEnd)) - clicked;
}"""


async def measure(bench: Bench) -> list[Row]:
    small_pages, _ = await _measure_at(replace(bench, size=bench.size / 10))
    pages, ends = await _measure_at(bench)
    return [
        *(
            Row(f"First data of {path}", Unit.MS, {"Ten times": ms, "Small": small_pages[path]}, target=300)
            for path, ms in pages.items()
        ),
        *(Row(f"A page of `{name}`", Unit.MS, times, target_ratio=1.25) for name, times in ends.items()),
    ]


async def _measure_at(bench: Bench) -> tuple[Times, dict[str, Times]]:
    size = bench.scaled(LARGE_SPACE)
    async with bench.forgetwell() as (server, ours):
        large, *_ = await copies.add_users(ours, "large", users=MEMORIES // LARGE_SPACE, memories_each=size)
        await copies.add_conversations(ours, bench.scaled(CONVERSATIONS))
        await copies.add_log_rows(ours, bench.scaled(LOG_ROWS))
        for number in range(bench.scaled(RELATIONSHIPS)):
            visit = {"subject": ADA, "predicate": "visits", "object": {"name": f"Shop {number}", "kind": "COMPANY"}}
            await ours.client.mutate("relationshipCreate", "__typename", scope=scope(large), **visit)
        await ours.until_embedded(large)
        await database.settle(ours.database_url)
        await server.restart()
        pages = await _time_pages(server, ours, large)
        lists = {
            "conversations": ("", "title endUserRef messages(last: 1) { nodes { text } }"),
            "memories": (f'scope: {{endUserRef: "{large}"}},', "text"),
            "activities": ("", "kind endUser { ref }"),
            "usageRecords": ("", "kind apiClient { name }"),
            "auditEvents": ("", "action member { name }"),
        }
        return pages, {name: await _time_ends(ours.admin, name, *parts) for name, parts in lists.items()}


async def _time_pages(server: Server, ours: Forgetwell, user: str) -> Times:
    from playwright.async_api import async_playwright

    me = await ours.admin.fetch("viewer", "member.id")
    secret = (await ours.admin.mutate("invitationCreate", "path", memberId=me)).rpartition("/")[2]
    session = await ours.admin.enter(ACCEPT, secret=secret, **LOGIN)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-headless-shell")
        )
        page = await browser.new_page()
        await page.context.add_cookies([{"name": "forgetwell", "value": session.key, "url": server.url}])
        await page.goto(f"{server.url}/#/memory/recall")  # the choice follows a member from page to page
        await page.get_by_label("Whose memory").select_option(label="An end user")
        await page.get_by_label("End user’s ref").fill(user)
        await page.get_by_label("End user’s ref").blur()
        await page.wait_for_load_state("networkidle")
        links = await page.locator("nav .sections a").evaluate_all("(all) => all.map((link) => link.hash)")
        return {link: await page.evaluate(OPEN_PAGE, link) for link in [*links, "#/account"]}


async def _time_ends(admin: Api, field: str, arguments: str, selection: str) -> Times:
    """The last page is reached as a reader reaches it: forwards, from the cursor before it."""

    def document(paging: str) -> str:
        page = f"pageInfo {{ startCursor }} nodes {{ {selection} }}"
        return f"query($after: String) {{ {field}({arguments} {paging}, after: $after) {{ {page} }} }}"

    before_last: Any = await admin.call(document(f"last: {PAGE_ITEMS + 1}"))
    pages = {"Last": before_last["pageInfo"]["startCursor"], "First": None}
    times: dict[str, list[float]] = {name: [] for name in pages}
    for _ in range(REPEATS):
        for name, cursor in pages.items():
            start = perf_counter()
            await admin.call(document(f"first: {PAGE_ITEMS}"), after=cursor)
            times[name].append(ms_since(start))
    return {name: p50(each) for name, each in times.items()}

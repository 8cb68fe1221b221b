"""The console, in an organization of a million memories and 100,000 conversations (see `copies`).

Chromium opens each page of the navigation as an admin. A page's time runs from the click until the last answer that it
waits for has arrived, so it includes fetching the page's code. The lists are timed through the API, at both ends.
"""

import shutil
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from benchmarks import copies, database
from benchmarks.bench import Bench
from benchmarks.client import Api, Forgetwell
from benchmarks.results import Row, Unit, p50
from benchmarks.server import Server
from benchmarks.workloads import ms_since

MEMORIES, LARGE_SPACE, CONVERSATIONS, LOG_ROWS = 1_000_000, 100_000, 100_000, 100_000
PAGE_ITEMS, REPEATS = 50, 15

INVITE = "mutation($id: ID!) { invitationCreate(input: {memberId: $id}) { path } }"
ACCEPT = "mutation($input: InvitationAcceptInput!) { invitationAccept(input: $input) { __typename } }"
LOGIN = {"email": "admin@example.com", "password": "plum tree by the gate"}
OPEN_PAGE = """async (hash) => {
    performance.clearResourceTimings();
    const clicked = performance.now();
    document.querySelector(`nav a[href="${hash}"]`).click();
    do await new Promise((resolve) => setTimeout(resolve, 100));
    while (document.querySelector(".skeleton, fw-view[aria-busy]"));
    return Math.max(clicked, ...performance.getEntriesByType("resource").map((each) => each.responseEnd)) - clicked;
}"""


async def measure(bench: Bench) -> list[Row]:
    size = bench.scaled(LARGE_SPACE)
    async with bench.forgetwell() as (server, ours):
        large, *_ = await copies.add_users(ours, "large", users=MEMORIES // LARGE_SPACE, memories_each=size)
        await copies.add_conversations(ours, bench.scaled(CONVERSATIONS))
        await copies.add_log_rows(ours, bench.scaled(LOG_ROWS))
        await database.settle(ours.database_url)
        await server.restart()
        pages = await _time_pages(server, ours)
        lists = {
            "conversations": ("", "title endUserRef messages(last: 1) { nodes { text } }"),
            "memories": (f'scope: {{endUserRef: "{large}"}},', "text"),
            "activities": ("", "kind endUser { ref }"),
            "usageRecords": ("", "kind apiClient { name }"),
            "auditEvents": ("", "action member { name }"),
        }
        ends = {name: await _time_ends(ours.admin, name, *parts) for name, parts in lists.items()}
    return [
        *(Row(f"First data of {path}", Unit.MS, {"Forgetwell": ms}, target=300) for path, ms in pages.items()),
        *(Row(f"A page of `{name}`", Unit.MS, times, target_ratio=1.25) for name, times in ends.items()),
    ]


async def _time_pages(server: Server, ours: Forgetwell) -> dict[str, float]:
    from playwright.async_api import async_playwright

    me = await ours.admin.call("{ viewer { member { id } } }")
    secret = (await ours.admin.call(INVITE, id=me["member"]["id"]))["path"].rpartition("/")[2]
    session = await ours.admin.enter(ACCEPT, secret=secret, **LOGIN)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        await page.context.add_cookies([{"name": "forgetwell", "value": session.key, "url": server.url}])
        await page.goto(f"{server.url}/#/account", wait_until="networkidle")
        links = await page.locator("nav .sections a").evaluate_all("(all) => all.map((link) => link.hash)")
        return {link: await page.evaluate(OPEN_PAGE, link) for link in links}


async def _time_ends(admin: Api, field: str, arguments: str, selection: str) -> Mapping[str, float]:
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

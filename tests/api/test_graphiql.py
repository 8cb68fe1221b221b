import json
import re

import pytest
from playwright.async_api import expect

from app.api.graphiql import ASSETS, CDN, integrity_of
from tests.support.browser import NODE_MODULES, ROOT, visit
from tests.support.client import eventually

expect.set_options(timeout=30_000)


async def paste_key(page, key):
    await page.locator(".graphiql-editor-tool .CodeMirror:visible").get_by_text("PASTE_YOUR_KEY").click()
    await page.keyboard.press("ControlOrMeta+A")
    await page.keyboard.insert_text(json.dumps({"Authorization": f"Bearer {key}"}))
    await eventually(lambda: page.evaluate("key => lastAuthorization.endsWith(key)", key))  # the editor reports late


async def run(page, expected):
    await page.locator(".graphiql-execute-button").click()
    result = page.locator(".result-window")
    await expect(result).to_contain_text(expected)
    return await result.inner_text()


async def open_tab(page, name):
    await page.get_by_role("tab", name=name).click()
    await until_read(page, name)


async def until_read(page, name):
    # The editor takes a moment to read a tab's query, and until then would run it under the last one's name.
    read = "name => document.querySelector('.graphiql-query-editor .CodeMirror').CodeMirror.operationName === name"
    await eventually(lambda: page.evaluate(read, name))


def test_the_pinned_versions_and_hashes_are_those_of_the_npm_packages():
    pinned = json.loads((ROOT / "package.json").read_bytes())["dependencies"]
    for asset in ASSETS:
        assert asset.version == pinned[asset.package]
        assert asset.integrity == integrity_of(NODE_MODULES / asset.package / asset.file)


async def test_a_subscription_shows_each_event_as_it_comes(browser, server, acme, provider):
    await provider.bind(acme)
    hold = provider.reply_slowly("Half", " a reply.")

    async with visit(browser, f"{server.url}/graphql") as seen:
        await paste_key(seen.page, acme.client.key)
        await open_tab(seen.page, "Ask")
        run_id = re.search(r'"id":\s"(.+)"', await run(seen.page, '"runCreate"'))[1]
        await open_tab(seen.page, "Follow")
        await seen.page.locator(".graphiql-query-editor .CodeMirror").evaluate(
            "({ CodeMirror }, id) => CodeMirror.setValue(CodeMirror.getValue().replace('PASTE_THE_RUN_ID', id))", run_id
        )
        await run(seen.page, "TextDelta")
        hold.release()

        await expect(seen.page.locator(".result-window")).to_contain_text("RunCompleted")
        assert seen.problems == []


@pytest.mark.parametrize("source", ["cdn", "folder"])
async def test_the_examples_work_with_a_pasted_key_and_leave_nothing_in_the_browser(
    browser, server, start_server, source
):
    server = server if source == "cdn" else await start_server(assets_dir=NODE_MODULES)
    org = await server.new_org()

    async with visit(browser, f"{server.url}/graphql") as seen:
        page = seen.page
        await paste_key(page, org.client.key)
        results = [await run(page, '"observe"')]
        await org.client.embedded("ada")
        for tab, field in (("Conversations", '"conversations"'), ("Recall", '"hits"')):
            await open_tab(page, tab)
            results.append(await run(page, field))
        for tab in ("Relate", "Graph"):
            await open_tab(page, tab)
            assert "errors" not in await run(page, "lives in")
        await open_tab(page, "PreviewErasure")
        await paste_key(page, org.admin.key)
        await run(page, '"othersAffected"')
        await seen.screenshot(f"graphiql-{source}")

        assert all("peanuts" in result and "errors" not in result for result in results)
        assert seen.problems == []
        assert page.url == f"{server.url}/graphql"
        assert await page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
        assert await page.evaluate("sessionStorage.length") == 0
        assert not any("?" in url for url in seen.urls)
        elsewhere = {url for url in seen.urls if not url.startswith(server.url)}
        assert elsewhere == {asset.url(CDN) for asset in ASSETS if source == "cdn"}


async def test_without_a_key_the_schema_can_be_read_and_a_query_asks_for_one(browser, server):
    async with visit(browser, f"{server.url}/graphql") as seen:
        await seen.page.get_by_role("button", name="Show Documentation Explorer").click()
        await seen.page.locator(".graphiql-doc-explorer").get_by_role("link", name="Query", exact=True).first.click()
        await expect(seen.page.get_by_role("link", name="recall", exact=True)).to_be_visible()
        await run(seen.page, "This needs a key")
        await seen.screenshot("graphiql-without-a-key")


async def test_the_page_can_talk_only_to_its_own_server(browser, server):
    another_origin = server.url.replace("127.0.0.1", "localhost")
    refused_by = """url => new Promise(resolve => {
        document.addEventListener("securitypolicyviolation", event => resolve(event.effectiveDirective));
        fetch(url).then(() => resolve(null), () => setTimeout(resolve, 5000));
    })"""
    async with visit(browser, f"{server.url}/graphql") as seen:
        assert await seen.page.evaluate(refused_by, f"{another_origin}/healthz") == "connect-src"


async def test_files_that_the_cdn_changed_do_not_run(browser, server):
    async with visit(browser, f"{server.url}/graphql", cdn_suffix=b"\n;window.changed = true") as seen:
        await expect(seen.page.get_by_text("FORGETWELL_ASSETS_DIR")).to_be_visible()
        assert await seen.page.evaluate("window.changed") is None


async def test_only_the_named_files_of_the_assets_folder_are_served(server, start_server):
    local = await start_server(assets_dir=NODE_MODULES)
    named = ASSETS[0].url("/assets")

    assert (await local.http.get(named)).status_code == 200
    assert (await server.http.get(named)).status_code == 404
    for path in ("react@18.3.1/package.json", "react/package.json", "%2e%2e/graphiql.py", "graphiql.html"):
        assert (await local.http.get(f"/assets/{path}")).status_code == 404

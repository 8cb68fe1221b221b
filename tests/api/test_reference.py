import re

from playwright.async_api import expect

from app.api.schema import schema
from tests.support.browser import visit

expect.set_options(timeout=30_000)


async def test_every_type_field_and_value_has_one_place_and_every_link_leads_to_one(server):
    html = (await server.http.get("/reference")).text

    places = re.findall(r' id="([^"]+)"', html)
    parts = {
        part
        for name, kind in schema.type_map.items()
        if not name.startswith("__")
        for part in (name, *(f"{name}.{each}" for each in getattr(kind, "fields", None) or getattr(kind, "values", ())))
    }
    assert len(places) == len(set(places))
    assert (parts | set(re.findall(r' href="#([^"]+)"', html))) - set(places) == set()


async def test_a_reader_searches_and_follows_links_with_no_other_request(browser, server):
    async with visit(browser, f"{server.url}/reference") as seen:
        page, target = seen.page, seen.page.locator(":target")
        await page.keyboard.press("/")
        await page.keyboard.type("recall")
        await page.keyboard.press("Enter")
        await expect(target).to_have_id("Query.recall")
        await expect(target).to_contain_text("limit Int! = 10")
        await seen.screenshot("reference")

        await target.get_by_text("ScopeInput", exact=True).click()
        await expect(target).to_have_id("ScopeInput")
        await page.locator("input").fill("multipart specification")
        await expect(page.locator('#results [href="#Upload"]')).to_be_visible()
        await page.locator("input").fill("<b>zzz")
        await expect(page.locator("#results p")).to_have_text("Nothing found")

        for topic, part in (("files", "Mutation.fileUpload"), ("the-graph", "EntityEdge"), ("common", "DateTime")):
            await expect(page.locator(f'#topic-{topic} [id="{part}"]')).to_have_count(1)
        assert (seen.urls, seen.problems) == ([f"{server.url}/reference"], [])

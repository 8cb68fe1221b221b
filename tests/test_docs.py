"""The docs' examples are run, or at least checked against the schema."""

import asyncio
import os
import re
import sys
from pathlib import Path

import pytest
from graphql import parse, validate

from app.api.schema import schema
from app.settings import PREFIX, Settings
from tests.support.exports import chatgpt, zipped
from tests.support.files import pdf
from tests.support.process import COMMAND, serve_process

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


async def paste(command, page, language, folder, url, **variables):
    script = "\n".join(examples(ROOT / page, language)).replace("http://127.0.0.1:8000", url)
    process = await asyncio.create_subprocess_exec(
        *command,
        script.replace(".venv/bin/forgetwell", str(COMMAND)),
        cwd=folder,
        env={**os.environ, "NO_PROXY": "*", **variables},
        stdout=asyncio.subprocess.PIPE,
    )
    output = (await process.communicate())[0].decode()
    assert (process.returncode, '"errors"' in output) == (0, False), output
    return output


async def test_the_readme_works_as_pasted(tmp_path):
    async with serve_process(tmp_path / "data") as served:
        keys = {"ADMIN_KEY": served.admin_key, "CLIENT_KEY": served.client_key}
        output = await paste(
            ["bash", "-ec"], "README.md", "sh", tmp_path, served.url, FORGETWELL_DATA_DIR=str(tmp_path / "data"), **keys
        )

        assert '{"hits":[{"memory":{"text":"He is allergic to peanuts."}}' in output
        assert re.search(r"The signature is valid.*Deleted: +9 records.*Complete: +yes", output, re.DOTALL)
        assert await served.client().texts("user-42") == ["Maya cycles to work."]


async def test_the_quickstart_works_as_pasted(server, acme, tmp_path):
    output = await paste(
        [sys.executable, "-c"], "docs/quickstart.md", "python", tmp_path, server.url, CLIENT_KEY=acme.client.key
    )

    assert "I take the tram now" in output


async def test_the_upload_example_works_as_pasted(server, acme, tmp_path):
    (tmp_path / "lease.pdf").write_bytes(pdf("It ends in May."))

    await paste(["bash", "-ec"], "docs/files.md", "sh", tmp_path, server.url, CLIENT_KEY=acme.client.key)

    assert await acme.client.texts("user-42") == ["It ends in May."]


async def test_the_import_example_works_as_pasted(server, acme, tmp_path):
    (tmp_path / "export.zip").write_bytes(zipped({"conversations.json": [chatgpt("Bees", "I keep bees.")]}))

    await paste(["bash", "-ec"], "docs/imports.md", "sh", tmp_path, server.url, CLIENT_KEY=acme.client.key)

    assert await acme.client.texts("user-42") == ["I keep bees."]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_graphql_examples_are_valid_and_links_lead_somewhere(page):
    assert [error for example in examples(page, "graphql") for error in validate(schema, parse(example))] == []
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, *link)] == []


def test_every_setting_is_documented():
    documented = (ROOT / "docs" / "configuration.md").read_text()

    assert [name for name in Settings.model_fields if not re.search(rf"`({PREFIX})?{name.upper()}`", documented)] == []

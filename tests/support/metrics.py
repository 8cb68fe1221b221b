"""Scraping, as Prometheus would."""

from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from app.core.context import Runtime
from app.operations.exporter import Exporter
from tests.support.process import free_port


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels."""
        named = (each for each in self.samples if each.name.removeprefix("forgetwell_") == name)
        return sum(each.value for each in named if labels.items() <= each.labels.items())


async def scrape(port):
    async with httpx.AsyncClient(trust_env=False, timeout=60, verify=False) as http:
        return Scrape((await http.get(f"http://127.0.0.1:{port}/metrics")).raise_for_status().text)


@contextmanager
def exported(server):
    """The port of the metrics of a server in this process."""
    settings = server.runtime.settings.model_copy(update={"metrics_port": free_port()})
    runtime = Runtime(settings, server.runtime.db)
    runtime.use = server.runtime.use
    with Exporter(runtime).serving():
        yield settings.metrics_port

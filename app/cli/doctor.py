"""The command that checks an installation."""

import asyncio
import json
from dataclasses import asdict

import typer

from app.cli.shared import AsJson, read_settings, register_everything
from app.core.errors import OperatorError

commands = typer.Typer()


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the installation, and say how to mend what is wrong. Changes nothing. Exits with 1 if a check fails."""
    from app.operations.doctor.examination import examine
    from app.operations.doctor.findings import Finding, Status

    findings: list[Finding] = []

    def report(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            remedy = f"\n{'':21}{finding.remedy}" if finding.remedy else ""
            print(f"{finding.status.upper():9}{finding.check:12}{finding.detail}{remedy}", flush=True)

    async def run() -> None:
        try:
            settings = read_settings()
        except OperatorError as error:
            report(Finding("settings", Status.FAILED, str(error), "Correct those variables."))
            return
        register_everything()
        async for finding in examine(settings):
            report(finding)

    asyncio.run(run())
    is_ok = all(finding.status is not Status.FAILED for finding in findings)
    if as_json:
        print(json.dumps({"ok": is_ok, "checks": list(map(asdict, findings))}))
    raise typer.Exit(0 if is_ok else 1)

"""Shorthand for team runs."""

from tests.support.client import RUN, eventually, scope_of

TEAM_RUN = f"""id status summary errorCode memories {{ text }} writtenFiles {{ id name }}
    steps {{ kind task agent {{ name }} run {{ {RUN} }} }}"""


async def run_team(client, who, agent_ids, goal="Plan a trip.", **options):
    fields = {"scope": scope_of(who), "goal": goal, "agentIds": agent_ids, **options}
    return (await client.mutate("teamRunCreate", f"teamRun {{ {TEAM_RUN} }}", **fields))["teamRun"]


async def team_ended(client, team):
    async def read():
        found = await client.call(f"query($id: ID!) {{ teamRun(id: $id) {{ {TEAM_RUN} }} }}", id=team["id"])
        return found["status"] not in ("RUNNING", "AWAITING_APPROVAL") and found

    return await eventually(read)

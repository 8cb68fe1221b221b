"""The tools that a model may call. None of them can erase a person, or reach beyond its run's scope."""

from app.agents.tools.base import Tool
from app.agents.tools.files import FileRead, FileWrite
from app.agents.tools.memory import MemoryForget, MemorySave, MemorySearch
from app.agents.tools.runs import RunSearch

_ALL: list[type[Tool]] = [MemorySearch, MemorySave, MemoryForget, RunSearch, FileRead, FileWrite]

TOOLS = {tool.tool_name: tool for tool in _ALL}

from pathlib import Path

from graphql import is_specified_scalar_type

from app.api.schema import print_sdl, schema


def test_the_committed_schema_is_current():
    assert (Path(__file__).parents[2] / "schema.graphql").read_text() == print_sdl(), "Run `make schema`."


def test_everything_in_the_schema_is_described():
    parts = {}
    for name, kind in schema.type_map.items():
        if not name.startswith("__") and not is_specified_scalar_type(kind):
            parts[name] = kind
            for member_name, member in (getattr(kind, "fields", None) or getattr(kind, "values", {})).items():
                parts[f"{name}.{member_name}"] = member
                parts |= {f"{name}.{member_name}({key})": value for key, value in getattr(member, "args", {}).items()}

    assert [name for name, part in parts.items() if not part.description] == []

"""Synthetic episodes and labels for the monitoring tests."""

from annotator.transfer.import_labels import import_labels
from annotator.transfer.options import ImportOptions
from evaluation.episode import Tool
from tests.builders import agent, call, episode, user

SEATS_SCHEMA = {
    "type": "object",
    "properties": {"seats": {"type": "integer"}},
    "required": ["seats"],
}


def format_timestamp(day):
    return f"2024-05-{day:02}T12:00:00Z"


def make_chats(count, day=1, **fields):
    fields = {"started_at": format_timestamp(day), **fields}
    return [episode(user("My code is zebra."), agent("Done."), **fields) for _ in range(count)]


def make_booking(day, *, seats=2, returns=2, tool="book"):
    """Return an episode. A string `seats` violates the input schema, and `returns` the output's."""
    tools = [
        Tool(name, input_schema=SEATS_SCHEMA, output_schema=SEATS_SCHEMA)
        for name in ("book", "look")
    ]
    calls = [call("look", {"seats": 9}, seats=1), call(tool, {"seats": returns}, seats=seats)]
    return episode(user("Book it."), *calls, tools=tools, started_at=format_timestamp(day))


def import_answers(project, directory, rows, answers, *, annotator="first", study="reviewed"):
    lines = [f'"{row.key}",{annotator},{answer}' for row, answer in zip(rows, answers, strict=True)]
    path = directory / "labels.csv"
    path.write_text("\n".join(["episode,annotator,task", *lines]))
    import_labels(project, path, ImportOptions(study=study))

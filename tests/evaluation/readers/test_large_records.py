import tracemalloc

import pytest

from evaluation.readers import limits
from evaluation.readers.limits import MAX_EPISODE_BYTES, MB

QUESTION = {"role": "user", "content": "What is this?"}


@pytest.mark.parametrize("template", [b"[%s0]", b'"[%s0]"'], ids=["plain", "embedded"])
def test_a_record_of_too_many_values_is_rejected_without_being_decoded(
    save_file, get_read_error, template
):
    values = template % (b"{}," * 7_000_000)
    path = save_file(b'{"messages": [{"role": "user", "content": "Hi"}], "extra": %s}' % values)
    tracemalloc.start()
    try:
        message = get_read_error(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "decoded size is larger than the limit of 1 GB" in message
    assert peak_bytes < 100 * MB


def test_a_request_whose_image_exceeds_an_episode_is_recognised(load_episodes, outline_steps):
    image = {"type": "image_url", "image_url": {"url": "A" * MAX_EPISODE_BYTES}}
    request = {"messages": [QUESTION, {"role": "user", "content": [image]}]}
    [episode] = load_episodes(
        {"request": request, "response": {"role": "assistant", "content": "A cat."}}
    )
    assert outline_steps(episode) == ["user: What is this?", "user: [image]", "agent: A cat."]


def test_reading_stops_at_the_message_that_exceeds_an_episode(save_file, get_read_error):
    long_message = {"role": "user", "content": "a" * MAX_EPISODE_BYTES}
    path = save_file({"messages": [long_message, "never read"]})
    assert get_read_error(path) == "Record 1: The conversation is larger than the limit of 20 MB."


@pytest.mark.parametrize("location", ["first record", "later record", "metadata"])
def test_an_object_with_too_many_fields_is_rejected(
    save_file, get_read_error, monkeypatch, location
):
    monkeypatch.setattr(limits, "MAX_FIELD_COUNT", 10)
    request, fields = {"messages": [QUESTION]}, {f"field_{index}": 1 for index in range(11)}
    records = {
        "first record": [fields],
        "later record": [request, request | fields],
        "metadata": [request | {"context": fields}],
    }
    assert "fields, past the limit of 10." in get_read_error(save_file(records[location]))

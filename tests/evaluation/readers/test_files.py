import gzip
import io
import json
import subprocess
import sys
import zipfile
from compression import zstd

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.readers import episode_sources, file_content, json_repair, limits, read


def build_line(id="a", text="Grüße", **fields):
    return {"id": id, "steps": [{"type": "message", "role": "user", "text": text}], **fields}


TEXT = "\n".join(json.dumps(build_line(id), ensure_ascii=False) for id in "ab")


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


ENCODED_FILES = {
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 without a mark": TEXT.encode("utf-16-be"),
    "blank lines": f"\r\n{TEXT}\n\n".replace("\n", "\r\n").encode(),
    "indented": "".join(json.dumps(build_line(id), indent=2) for id in "ab").encode(),
    "list": json.dumps([build_line("a"), build_line("b")]).encode(),
    "API page": json.dumps({"data": [build_line("a"), build_line("b")]}).encode(),
    "gzip": gzip.compress(TEXT.encode("utf-16")),
    "zstd frames": b"".join(zstd.compress(text.encode()) for text in TEXT.splitlines()),
    "zip": build_zip({"run.jsonl": TEXT.encode(), "README.md": b"Hi", "__MACOSX/._a.json": b"\0"}),
}


@pytest.mark.parametrize("max_bytes", [1, 10**6], ids=["mapped", "in memory"])
@pytest.mark.parametrize("form", ENCODED_FILES)
def test_a_file_reads_the_same_however_it_was_saved(load_episodes, monkeypatch, form, max_bytes):
    monkeypatch.setattr(file_content, "MAX_IN_MEMORY_BYTES", max_bytes)
    assert load_episodes(ENCODED_FILES[form]) == load_episodes(build_line("a"), build_line("b"))


INVALID_FILES = {
    "is empty": b" \n",
    "no episodes": b"[]",
    "file is cut short": TEXT.encode()[:-9],
    "compressed file is cut short": gzip.compress(TEXT.encode())[:-4],
    "The compressed file is cut": zstd.compress(TEXT.encode())[:-1],
    "zstd data is damaged": zstd.compress(TEXT.encode()) + b"trailing bytes",
    "zip file is damaged": ENCODED_FILES["zip"][:-30],
    "at line 3": TEXT.encode() + b"\n{oops}",
    "binary data": bytes(range(256)),
    "isn't UTF-8": TEXT.encode("cp1252"),
    "CSV table of verdicts": b"episode;evaluator;verdict\na;judge;pass\n",
    "table of labels": b'{"episode": "a", "annotator": "kim", "task": "pass"}',
    "MCP tools list": b'{"tools": [{"name": "a", "inputSchema": {}}]}',
    "spreadsheet": build_zip({"xl/workbook.xml": b"<a/>"}),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "Its fields are: colour": b'{"colour": "red"}',
    "inside a zip file": build_zip({"inner.json": ENCODED_FILES["zip"]}),
    "b.json: The file is empty": build_zip({"a.json": build_line(), "b.json": b""}),
    "200 levels": b"[" * 1_000_000,
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_the_error_names_the_cause(save_file, get_read_error, cause):
    assert cause in get_read_error(save_file(INVALID_FILES[cause]))


def test_a_missing_file_and_an_empty_directory_are_rejected(tmp_path, get_read_error):
    assert (
        get_read_error(tmp_path / "gone.json")
        == "The file can't be read: no such file or directory."
    )
    assert [get_read_error(source) for source in episode_sources(tmp_path)] == [
        "The folder holds no files."
    ]


def test_a_directory_gives_each_visible_file_once(save_file, tmp_path):
    files = [save_file(build_line(), name=name) for name in ("a/b.json", "c.json")]
    save_file(b"", name=".hidden")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "nothing").mkdir()
    assert episode_sources(tmp_path) == files


def test_each_file_in_a_zip_is_a_run_and_none_is_written_outside(save_file, tmp_path):
    members = {
        f"{'../' * 20}{tmp_path}/may.json": build_line("a"),
        "june/results.json": {"info": {}, "tasks": []},
        "june/simulations/s.json": {"id": "s", "task_id": 1, "messages": []},
    }
    stream = read(save_file(build_zip(members), name="runs.zip"))
    assert {(episode.id, episode.run) for episode in stream} == {("a", "may"), ("s", "june")}
    assert stream.records == 2
    assert not (tmp_path / "may.json").exists()


def test_nan_nul_and_lone_surrogates_do_not_stop_a_read(load_episodes):
    record = build_line(text='a\0b\ud83dc 😀 "NaN" \\u0000', metadata={"cost": float("nan")})
    [episode] = load_episodes(record)
    assert episode.steps[0].text == 'a\ufffdb\ufffdc 😀 "NaN" \\u0000'
    assert episode.metadata == {"cost": None}
    unescaped = json.dumps(record, ensure_ascii=False).encode(errors="surrogatepass")
    assert load_episodes(unescaped) == [episode]


@given(st.lists(st.text('NaN,"\\u005c22Infinity') | st.just(float("-inf"))))
def test_repair_leaves_text_alone_wherever_a_chunk_ends(values):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_repair, "CHUNK_BYTES", 3)
        repaired = b"".join(json_repair.repair_json(json.dumps(values).encode()))
    assert msgspec.json.decode(repaired) == [v if isinstance(v, str) else None for v in values]


def test_nesting_is_read_up_to_the_limit(load_episodes, save_file, get_read_error):
    def build_nested_line(levels):
        return build_line(metadata=json.loads('{"a":' * levels + "1" + "}" * levels))

    assert len(load_episodes(build_nested_line(200))) == 1
    assert "200 levels" in get_read_error(save_file(build_nested_line(201)))


def test_an_oversized_episode_is_rejected_by_name(save_file, get_read_error):
    path = save_file(build_line("big", "x" * limits.MAX_EPISODE_BYTES))
    assert get_read_error(path) == "Episode big: The episode is larger than the limit of 20 MB."


def test_an_oversized_file_is_rejected_unread(save_file, get_read_error):
    path = save_file(b"")
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert get_read_error(path) == "The file is larger than the limit of 2 GB."


@pytest.mark.parametrize(
    "compress", [gzip.compress, zstd.compress, lambda b: build_zip({"a.json": b})]
)
def test_unpacking_stops_at_the_limit(save_file, get_read_error, monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", limits.MB)
    assert "limit of 1 MB" in get_read_error(save_file(compress(b"[" + b" " * 2 * limits.MB)))


def test_importing_the_readers_loads_no_heavy_library():
    check = "import sys, evaluation.readers; assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_final_lone_surrogate_is_not_reported_as_truncation(load_episodes):
    assert load_episodes(build_line(policy="\ud83d"))[0].policy == "\ufffd"


def test_a_zip_file_that_needs_unbounded_memory_is_rejected(tmp_path, get_read_error):
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("run.json", "[]")
    assert "Unpack it first" in get_read_error(tmp_path / "run.zip")

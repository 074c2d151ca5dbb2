"""Reads logs of model requests. Each repeats the history, so only the longest is kept."""

from array import array
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from evaluation.episode import INFRASTRUCTURE_ERROR, Episode, Message
from evaluation.readers.assembly.completeness import MISSING_REPLY
from evaluation.readers.assembly.windows import MAX_OPEN_WINDOWS, absorb_windows
from evaluation.readers.dialects.tools import parse_prompt_tools
from evaluation.readers.entries import ParsedEpisode
from evaluation.readers.episode_ids import compute_digest, find_unique_id, number_duplicates
from evaluation.readers.formats.exchange import (
    SESSION_FIELDS,
    Exchange,
    parse_exchange,
)
from evaluation.readers.items import (
    Item,
    ToolRequest,
    join_items,
    split_policy,
    strip_times,
)
from evaluation.readers.json_values import as_integer, as_name, get_first_non_null
from evaluation.readers.limits import MAX_RECORD_BYTES, check_message_count, check_size
from evaluation.readers.records import Records
from evaluation.readers.scores import drop_outcomes, find_graded_evaluators


def read_log(records: Records) -> Iterator[ParsedEpisode]:
    for episode in number_duplicates(_RequestLog(records).read_episodes()):
        yield ParsedEpisode(episode, is_window="session_id" in episode.metadata)


def group_by_session(messages: Records) -> Records:
    """Convert a log with one message per record to one request per session."""
    sessions: dict[str | None, list[int]] = {}
    names = messages.decode_all(
        dict[str, Any], lambda message: as_name(get_first_non_null(message, *SESSION_FIELDS))
    )
    for index, name in enumerate(names):
        sessions.setdefault(name, []).append(index)
        check_message_count(len(sessions[name]))
    groups = list(sessions.items())

    def encode_request(index: int) -> bytes:
        name, indexes = groups[index]
        rows = [Raw(memoryview(messages.get_raw(position))) for position in indexes]
        check_size("The conversation", sum(map(len, rows)), MAX_RECORD_BYTES)
        return msgspec.json.encode({"session_id": name, "messages": rows})

    return Records(len(groups), encode_request, "Conversation")


class _RequestLog:
    """Reads the records in two passes, keeping only hashes in memory between them."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._full_hashes = array("q")  # the hash of each record's full conversation
        self._parents: dict[int, int] = {}  # of records that hold only what is new
        self._times: dict[int, str] = {}
        self._graded_evaluators: set[str] = set()
        self._sessions: dict[int, str] = {}
        self._duplicates: dict[int, list[int]] = {}  # the earlier records of the same reply
        self._final_calls: dict[int, int] = {}  # of records that end in a call: its hash
        self._handed_over: dict[int, int] = {}  # by that hash: those that another prompt continues

    def read_episodes(self) -> Iterator[Episode]:
        indexes = self._select_records()
        last_indexes = {self._sessions.get(index): index for index in indexes}
        open_windows: dict[str | None, list[Episode]] = {}
        for index in indexes:
            session, episode = self._sessions.get(index), self._build_episode(index)
            windows = open_windows.setdefault(session, [])
            if episode.steps:
                windows.append(absorb_windows(episode, windows))
            if session is None or index == last_indexes[session]:
                yield from open_windows.pop(session)
            elif len(windows) > MAX_OPEN_WINDOWS:
                yield windows.pop(0)

    def _select_records(self) -> list[int]:
        """Return the indexes of the records that no other record repeats or continues."""
        repeated, continued_calls = self._index_records()
        excluded = {*self._parents.values(), *(*earlier for earlier in self._duplicates.values())}
        indexes = []
        for index, full_hash in enumerate(self._full_hashes):
            if full_hash in repeated or index in excluded:
                continue
            if self._final_calls.get(index) in continued_calls:
                self._handed_over[self._final_calls[index]] = index
            else:
                indexes.append(index)
        return indexes

    def _read_exchange(self, index: int) -> Exchange:
        shape = dict[str, Any] | list[Any]
        return self._records.decode_at(index, shape, parse_exchange)

    def _index_records(self) -> tuple[set[int], set[int]]:
        """Index the records. Return the hashes of conversations and calls that others continue."""
        sent_calls, logged = array("q"), dict[tuple[str, int], int]()
        all_prefixes, replies, previous_ids = array("q"), dict[str, int](), dict[int, str]()
        latest: dict[str, int] = {}
        for index in range(len(self._records)):
            exchange = self._read_exchange(index)
            *prefixes, full_hash = exchange.hash_prefixes()
            self._full_hashes.append(full_hash)
            self._graded_evaluators |= find_graded_evaluators(exchange.extract_scores())
            if stored := exchange.stored_conversation:
                if stored in latest:
                    self._parents[index] = latest[stored]
                latest[stored] = index
            else:
                all_prefixes.extend(prefixes)
            if exchange.previous_reply_id:
                previous_ids[index] = exchange.previous_reply_id
            if exchange.reply_id:
                replies[exchange.reply_id] = index
                request_hash = [*prefixes, full_hash][max(0, len(prefixes) - exchange.reply_length)]
                if (earlier := logged.get((exchange.reply_id, request_hash))) is not None:
                    self._duplicates[index] = self._duplicates.pop(earlier, [])
                    self._duplicates[index].append(earlier)
                logged[exchange.reply_id, request_hash] = index
            if session := exchange.session:
                self._sessions[index] = session
            elif call_hashes := exchange.hash_calls():
                if isinstance(last := exchange.items[-1], ToolRequest) and last.id:
                    self._final_calls[index] = call_hashes.pop()
                sent_calls.extend(call_hashes)
            if time := exchange.time:
                self._times.setdefault(full_hash, time)
            del exchange  # or two large records would be in memory at once
        self._parents |= {
            child: replies[reply_id]
            for child, reply_id in previous_ids.items()
            if reply_id in replies
        }
        repeated = set(self._full_hashes).intersection(all_prefixes)
        return repeated, set(self._final_calls.values()).intersection(sent_calls)

    def _read_chain(self, index: int) -> list[Exchange]:
        """Return the record at `index` and its ancestors, newest first."""
        chain: dict[int, Exchange] = {}
        while index not in chain:
            chain[index] = self._read_exchange(index)
            index = self._parents.get(index, index)
        return list(chain.values())

    def _build_episode(self, index: int) -> Episode:
        chain = self._read_chain(index)
        last, oldest = chain[0], chain[-1]
        policy, items = split_policy(oldest.items)
        for later in reversed(chain[:-1]):
            items += split_policy(later.items)[1]
        times = [self._times[key] for key in oldest.hash_prefixes() if key in self._times]
        task_id, trial = as_name(last.fields.get("task_id")), as_integer(last.fields.get("trial"))
        drop_outcomes(scores := last.extract_scores(), self._graded_evaluators)
        transcript = join_items(items)
        transcript.add_reasons([MISSING_REPLY] if oldest.previous_reply_id else [])
        return Episode(
            id=(episode_id := _derive_id(chain)),
            steps=transcript.steps,
            termination=INFRASTRUCTURE_ERROR if last.has_failed else None,
            supersedes=self._list_former_ids(index, last, episode_id),
            domain=as_name(last.fields.get("domain")),
            model=as_name(get_first_non_null(last.fields, "model", "modelId")),
            task_id=task_id,
            trial=trial,
            policy=policy,
            tools=last.tools or parse_prompt_tools(policy),
            started_at=min(times, default=None),
            metadata=last.extract_metadata(),
            scores=scores,
            incomplete=transcript.incomplete,
            conversation=last.session
            or compute_digest(strip_times(policy), task_id, trial, _get_first_user_text(items)),
        )

    def _list_former_ids(self, index: int, exchange: Exchange, episode_id: str) -> list[str]:
        """Return the ids that the duplicates and beginnings of a record have as episodes."""
        call_hashes = exchange.hash_calls() if self._handed_over else []
        others = [self._handed_over[key] for key in call_hashes if key in self._handed_over]
        others += self._duplicates.get(index, [])
        ids = [_derive_id(self._read_chain(other)) for other in others]
        numbered = [f"{episode_id}-{number + 2}" for number in range(ids.count(episode_id))]
        return [other_id for other_id in ids if other_id != episode_id] + numbered


def _derive_id(chain: list[Exchange]) -> str:
    last = chain[0]
    source_id = find_unique_id(last.record.get("id"), last.record.get("trace_id"), last.reply_id)
    return source_id or compute_digest([exchange.record for exchange in chain])


def _get_first_user_text(items: list[Item]) -> str:
    return next((i.text for i in items if isinstance(i, Message) and i.role == "user"), "")

"""Index backends: FTS5 on SQLite and tsvector on PostgreSQL. Both index the same words."""

from collections.abc import Mapping
from itertools import chain, repeat

import msgspec
from django.db import connection, transaction

from annotator.core.database import bulk_transaction

Entries = Mapping[int, str]

MERGE_PAGES = 200
PROBE_WORD_COUNT = 6


class _Fts5Engine:
    has_positions = True

    def build_entry(self, words: list[str]) -> str:
        return " ".join(words)

    def add_entries(self, entries: Entries) -> None:
        _insert_entries("rowid, words", "(%s, %s)", entries)

    def remove_entries(self, entries: Entries) -> None:
        """Delete `entries`. The table is contentless, so FTS5 needs each entry's original words."""
        _insert_entries("search_words, rowid, words", "('delete', %s, %s)", entries)

    def clear_index(self) -> None:
        _execute_sql("INSERT INTO search_words (search_words) VALUES ('delete-all')")

    def purge_deleted(self) -> None:
        """Merge all segments, which removes the entries that are only marked as deleted."""
        statement = "INSERT INTO search_words (search_words, rank) VALUES ('merge', %s)"
        for pages in chain([-MERGE_PAGES], repeat(MERGE_PAGES)):  # negative: merge all segments
            with bulk_transaction():
                change_count = connection.connection.total_changes
                _execute_sql(statement, pages)
                if connection.connection.total_changes - change_count < 2:
                    return

    def find_candidates(self, words: list[str]) -> list[int]:
        # Each word costs a scan of its postings, so rule a long phrase out by its prefix first.
        if len(words) > PROBE_WORD_COUNT and not self.find_candidates(words[:PROBE_WORD_COUNT]):
            return []
        statement = "SELECT json_group_array(rowid) FROM search_words WHERE search_words MATCH %s"
        return _query_ids(statement, f'"{" ".join(words)}"*')

    def list_unindexed(self) -> list[int]:
        return []


class _TsvectorEngine:
    has_positions = False  # a tsvector drops positions after 16,383

    MAX_BYTES = 900_000  # a tsvector's limit is 1 MB
    OVERFLOW = "…"  # sentinel for an entry over MAX_BYTES; never a word itself

    def build_entry(self, words: list[str]) -> str:
        distinct = set(words)
        text = " ".join(distinct)
        return text if len(text.encode()) + 4 * len(distinct) < self.MAX_BYTES else self.OVERFLOW

    def add_entries(self, entries: Entries) -> None:
        row = "(%s, array_to_tsvector(array_remove(string_to_array(%s, ' '), '')))"
        _insert_entries("rowid, words", row, entries)

    def remove_entries(self, entries: Entries) -> None:
        _execute_sql("DELETE FROM search_words WHERE rowid = ANY(%s::bigint[])", list(entries))

    def clear_index(self) -> None:
        _execute_sql("DELETE FROM search_words")

    def purge_deleted(self) -> None:
        pass

    def find_candidates(self, words: list[str]) -> list[int]:
        statement = "SELECT json_agg(rowid)::text FROM search_words WHERE words @@ %s::tsquery"
        # For a common word the planner would read every entry, which is twenty times slower.
        with transaction.atomic():
            _execute_sql("SET LOCAL enable_seqscan = off")
            ids = _query_ids(statement, " & ".join(f"'{word}'" for word in words) + ":*")
            _execute_sql("SET LOCAL enable_seqscan = DEFAULT")
        return ids

    def list_unindexed(self) -> list[int]:
        return self.find_candidates([self.OVERFLOW])


def get_engine() -> _Fts5Engine | _TsvectorEngine:
    """Return the index backend for the current database.

    Its `find_candidates` covers all projects. Unless it `has_positions`, a candidate contains every
    word, but not necessarily the phrase.
    """
    return _Fts5Engine() if connection.vendor == "sqlite" else _TsvectorEngine()


def _insert_entries(columns: str, row_template: str, entries: Entries) -> None:
    if entries:
        rows = ", ".join([row_template] * len(entries))
        values = (value for entry in entries.items() for value in entry)
        _execute_sql(f"INSERT INTO search_words ({columns}) VALUES {rows}", *values)


def _execute_sql(statement: str, *values: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, list(values))  # type: ignore[arg-type]


def _query_ids(statement: str, query: str) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(statement, [query])
        return msgspec.json.decode(cursor.fetchone()[0] or "[]", type=list[int])

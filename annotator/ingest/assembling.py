"""Turn the fragments of finished traces into episodes, with the same code as for files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import batched

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Length, Now

from annotator.core.database import replace_nul, write_transaction
from annotator.episodes.span_batches import find_stored_traces
from annotator.ingest.models import ReceiverState, TraceFragment
from annotator.ingest.storing import store_live_spans
from annotator.projects.models import Project
from evaluation.errors import InputError
from evaluation.readers.spans import unpack_spans

logger = logging.getLogger(__name__)

TRACES_PER_BATCH = 40  # few enough to be stored in one transaction
MAX_BATCH_BYTES = 2_000_000  # compressed
MAX_FRAGMENTS_PER_JOB = 2000
RETRY_DELAY = timedelta(hours=1)
MAX_FAILED_AGE = timedelta(days=7)

type Destination = tuple[str, str]  # the names of a run and a pack


class FragmentsDeletedError(Exception):
    """An erasure or another worker deleted fragments that were being assembled."""


@dataclass
class _Trace:
    id: str
    fragments: list[TraceFragment]  # in order of arrival, without their content
    size: int

    @property
    def last_received_at(self) -> datetime:
        return max(fragment.received_at for fragment in self.fragments)

    @property
    def has_root(self) -> bool:
        return any(fragment.has_root for fragment in self.fragments)

    def choose_destination(self, stored_run_name: str | None) -> Destination:
        """Return the trace's run and pack.

        Of several services, the agent's decides: the one that calls a model, else the root span's.
        Late spans without a model call join their episode's run, `stored_run_name`.
        """
        agents = {fragment.run_name for fragment in self.fragments if fragment.has_model_call}
        first = max(self.fragments, key=lambda row: (row.run_name in agents, row.has_root))
        pack_names = (fragment.pack_name for fragment in (first, *self.fragments))
        run_name = stored_run_name if stored_run_name and not agents else first.run_name
        return run_name, next(filter(None, pack_names), "")


def find_projects_with_due_fragments() -> QuerySet[Project]:
    due = TraceFragment.objects.filter(project=OuterRef("pk"), due_at__lte=Now())
    return Project.objects.filter(Exists(due))


def assemble_due_traces(project: Project, on_progress: Callable[[int], None]) -> None:
    """Store each due trace that has ended or timed out, and postpone the others."""
    due = project.fragments.filter(due_at__lte=Now()).order_by("due_at").annotate(now=Now())
    if not (due_rows := list(due.values_list("trace_id", "now")[:MAX_FRAGMENTS_PER_JOB])):
        return
    traces, now = _load_traces(project, {trace_id for trace_id, _ in due_rows}), due_rows[0][1]
    stored_runs = find_stored_traces(project, [trace.id for trace in traces])
    open_traces, finished = [], defaultdict(list)
    for trace in traces:
        is_timed_out = trace.last_received_at + settings.TRACE_TIMEOUT <= now
        if trace.has_root or is_timed_out or trace.id in stored_runs:
            finished[trace.choose_destination(stored_runs.get(trace.id))].append(trace)
        else:
            open_traces.append(trace)
    _postpone_traces(open_traces)
    batches = (
        (destination, batch)
        for destination, group in finished.items()
        for batch in _batch_traces(group)
    )
    for index, (destination, batch) in enumerate(batches):
        on_progress(index)
        _store_or_isolate(project, batch, destination, now)


def _load_traces(project: Project, trace_ids: set[str]) -> list[_Trace]:
    """Return the traces of `trace_ids`, in order of their first arrival."""
    rows = project.fragments.filter(trace_id__in=trace_ids).defer("content")
    traces: dict[str, _Trace] = {}
    for fragment in sorted(rows.annotate(size=Length("content")), key=lambda row: row.pk):
        trace = traces.setdefault(fragment.trace_id, _Trace(fragment.trace_id, [], 0))
        trace.fragments.append(fragment)
        trace.size += fragment.size
    return list(traces.values())


def _postpone_traces(traces: list[_Trace]) -> None:
    """Make `traces` due at their timeout. A further fragment is due sooner by itself."""
    for batch in batched(traces, 100):
        with write_transaction():
            for trace in batch:
                due_at = trace.last_received_at + settings.TRACE_TIMEOUT
                _filter_fragments([trace]).update(due_at=due_at)


def _batch_traces(traces: list[_Trace]) -> Iterator[list[_Trace]]:
    batch, size = [], 0
    for trace in traces:
        batch.append(trace)
        size += trace.size
        if len(batch) == TRACES_PER_BATCH or size > MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _store_or_isolate(
    project: Project, traces: list[_Trace], destination: Destination, now: datetime
) -> None:
    """Store `traces`. After an error, store each alone, so that one can't block the others."""
    try:
        _store_traces(project, traces, destination)
    except FragmentsDeletedError:
        pass  # the remaining fragments are still due
    except InterfaceError, OperationalError:
        raise
    except Exception as error:
        if len(traces) == 1:
            _record_failure(traces[0], error, now)
            return
        for trace in traces:
            _store_or_isolate(project, [trace], destination, now)


def _store_traces(project: Project, traces: list[_Trace], destination: Destination) -> None:
    fragments = _filter_fragments(traces)

    def delete_fragments() -> None:
        if fragments.delete()[0] != sum(len(trace.fragments) for trace in traces):
            raise FragmentsDeletedError
        received_at = max(trace.last_received_at for trace in traces)
        states = ReceiverState.objects.filter(project=project)
        if not states.filter(last_received_at__lt=received_at).update(last_received_at=received_at):
            states.get_or_create(project=project, defaults={"last_received_at": received_at})

    contents = fragments.order_by("pk").values_list("content", flat=True)
    spans = [*unpack_spans(bytes(content)) for content in contents]
    store_live_spans(project, spans, *destination, on_publish=delete_fragments)


def _record_failure(trace: _Trace, error: Exception, now: datetime) -> None:
    """Keep `trace` for a retry, with a message for the Data page, until MAX_FAILED_AGE."""
    is_expected = isinstance(error, InputError)
    logger.error("Trace %s could not be stored: %s", trace.id, error, exc_info=not is_expected)
    message = str(error) if is_expected else "The worker's log has the details."
    fragments = _filter_fragments([trace])
    with write_transaction():
        if trace.last_received_at + MAX_FAILED_AGE < now:
            fragments.delete()
        else:
            fragments.update(
                error=replace_nul(f"Trace {trace.id}: {message}"), due_at=now + RETRY_DELAY
            )


def _filter_fragments(traces: list[_Trace]) -> QuerySet[TraceFragment]:
    ids = [fragment.pk for trace in traces for fragment in trace.fragments]
    return TraceFragment.objects.filter(pk__in=ids)

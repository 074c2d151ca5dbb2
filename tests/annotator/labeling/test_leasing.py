from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from annotator.labeling.models import Assignment, Label
from annotator.projects.members import find_member, remove_member
from tests.fixtures.labelling import ALL_PASS


def get_position(key):
    return Assignment.objects.get(key=key).item.position


def expire_leases():
    leased = Assignment.objects.filter(lease_expires_at__isnull=False)
    leased.update(lease_expires_at=timezone.now() - timedelta(seconds=1))


def test_asking_again_without_saving_gives_the_same_assignment(draw_study, get_labeller):
    draw_study(3, ["a", "b"])
    a = get_labeller("a")
    assert a.lease_next() == a.lease_next() == a.lease_queue()[0]


def test_two_annotators_each_label_everything_and_then_get_no_content(draw_study, get_labeller):
    draw_study(4, ["a", "b"])
    for name in "ab":
        assert [get_position(key) for key in get_labeller(name).label_all()] == [0, 1, 2, 3]
        assert get_labeller(name).request_next().status_code == 204


def test_with_three_annotators_a_pair_completes_before_a_new_episode_starts(
    draw_study, get_labeller
):
    draw_study(3, ["a", "b", "c"])
    labellers = [get_labeller(name) for name in "abcabc"]
    assert [get_position(client.save_label()) for client in labellers] == [0, 0, 1, 1, 2, 2]
    assert all(client.lease_next() is None for client in labellers)


def test_prefetching_keeps_pairs_first(draw_study, get_labeller):
    draw_study(6, ["a", "b", "c"])
    queues = [[get_position(key) for key in get_labeller(name).lease_queue()] for name in "abc"]
    assert queues == [[0, 1], [0, 1], [2, 3]]


def test_the_prefetched_assignment_comes_next(draw_study, get_labeller):
    draw_study(3, ["a"])
    a = get_labeller("a")
    current, prefetched = a.lease_queue()
    assert a.lease_queue() == [current, prefetched]
    a.save_label(current)
    assert a.lease_next() == prefetched


def test_an_idle_colleague_takes_over_a_prefetched_assignment(draw_study, get_labeller):
    draw_study(2, ["a", "b", "c"], labels_per_episode=1)
    current, _ = get_labeller("a").lease_queue()
    assert get_position(get_labeller("b").lease_next()) == 1
    assert get_labeller("a").lease_queue() == [current]
    assert get_labeller("c").lease_next() is None


def test_an_expired_lease_is_reassigned_before_new_work(draw_study, get_labeller):
    draw_study(3, ["a", "b"], labels_per_episode=1)
    get_labeller("a").lease_next()
    b = get_labeller("b")
    assert get_position(b.save_label()) == 1
    expire_leases()
    assert [get_position(key) for key in b.label_all()] == [0, 2]


def test_someone_who_comes_back_late_gets_their_episode_again_if_it_is_still_open(
    draw_study, get_labeller
):
    draw_study(2, ["a", "b"])
    first = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").label_all()
    assert get_labeller("a").label_all()[0] == first


def test_a_late_label_counts_if_a_slot_is_free(draw_study, get_labeller):
    draw_study(1, ["a", "b"])
    late = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").save_label()
    get_labeller("a").save_label(late)
    assert Assignment.objects.filter(latest__isnull=False).count() == 2


def test_a_late_label_takes_a_prefetched_slot(draw_study, get_labeller):
    draw_study(2, ["a", "b"], labels_per_episode=1)
    _, late = get_labeller("a").lease_queue()
    expire_leases()
    current, _ = get_labeller("b").lease_queue()
    get_labeller("a").save_label(late)
    assert get_labeller("b").lease_queue() == [current]


def test_a_late_label_takes_the_slot_of_an_expired_lease(draw_study, get_labeller):
    draw_study(1, ["a", "b"], labels_per_episode=1)
    late = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").lease_next()
    expire_leases()
    get_labeller("a").save_label(late)
    assert get_labeller("b").lease_next() is None


def test_a_label_that_comes_too_late_is_kept_and_does_not_count(
    draw_study, get_labeller, client_as
):
    draw_study(1, ["a", "b"], labels_per_episode=1)
    late = get_labeller("a").lease_next()
    expire_leases()
    get_labeller("b").save_label()
    for _ in range(2):
        assert get_labeller("a").put(late, answers=ALL_PASS, note="My thoughts").status_code == 409
    assert Assignment.objects.filter(latest__isnull=False).count() == 1
    assert Label.objects.filter(note="My thoughts").count() == 1
    assert "My thoughts" in client_as("reviewer").get("/p/default/studies/pilot/").text


def test_a_skipped_episode_goes_to_someone_else_and_never_comes_back(draw_study, get_labeller):
    draw_study(2, ["a", "b"], labels_per_episode=1)
    a = get_labeller("a")
    skipped = a.lease_next()
    assert a.put(skipped, "skip", reason=" ").status_code == 400
    assert a.put(skipped, "skip", reason="I know this customer").status_code == 204
    assert [get_position(key) for key in a.label_all()] == [1]
    assert get_position(get_labeller("b").lease_next()) == 0


def test_a_removed_members_unfinished_work_returns_and_their_labels_stay(
    project, draw_study, get_labeller
):
    draw_study(3, ["a", "b"], labels_per_episode=1)
    a = get_labeller("a")
    a.save_label()
    a.lease_queue()
    remove_member(find_member(project, "a"), by=None)
    assert [get_position(key) for key in get_labeller("b").label_all()] == [1, 2]
    assert Label.objects.count() == 3


@pytest.mark.parametrize("place", [0, 1, 2, None])
def test_the_database_rejects_a_third_label_in_any_slot(draw_study, get_labeller, place):
    draw_study(1, ["a", "b", "c"])
    third = get_labeller("c").lease_next()
    get_labeller("c").put(third, "skip", reason="Later")
    get_labeller("a").save_label()
    get_labeller("b").save_label()
    label = Label.objects.create(assignment=Assignment.objects.get(key=third), answers=ALL_PASS)
    with pytest.raises(IntegrityError), transaction.atomic():
        Assignment.objects.filter(key=third).update(slot_index=place, latest=label)


def test_save_and_next_takes_few_queries(draw_study, get_labeller, django_assert_max_num_queries):
    draw_study(5, ["a", "b"])
    a = get_labeller("a")
    current = a.lease_next()
    with django_assert_max_num_queries(24):
        a.save_label(current)
        a.lease_next()


def test_save_and_next_costs_no_more_late_in_a_study_than_early(draw_study, get_labeller):
    """On SQLite, counted in the steps of its virtual machine. PostgreSQL has no such count."""
    draw_study(60, ["a", "b"])
    a = get_labeller("a")
    on_sqlite, costs = connection.vendor == "sqlite", []

    def count_step():
        costs[-1] += 1

    for _ in range(60):
        costs.append(0)
        if on_sqlite:
            connection.connection.set_progress_handler(count_step, 1)
        a.save_label()
    if on_sqlite:
        connection.connection.set_progress_handler(None, 1)
        assert 0 < costs[-2] < 1.1 * costs[2]
    assert a.lease_next() is None

"""An ApplicationMaster's races with the ResourceManager, as sequences of events."""

from hypothesis import given
from hypothesis import strategies as st

from howdah.client.yarn.wants import Ended, Granted, Wants
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.yarn_pb2 import Container, ContainerStatus, LaunchContext

KIND = pb.Ask(launch=LaunchContext(command="true"))


def granted(want, name="c"):
    return pb.Event(granted=Container(id=f"{name}{want}", want=want))


def ended(want, name="c"):
    return pb.Event(ended=ContainerStatus(container=granted(want, name).granted))


def asked(request):
    return [[want.id for want in ask.wants] for ask in request.asks]


def test_wants_of_a_kind_share_one_launch():
    wants = Wants()
    for kind in (KIND, pb.Ask(priority=1), KIND):
        wants.add(kind)
    assert asked(wants.allocation()) == [[1, 3], [2]]
    assert not wants.has_unsent


def test_large_launches_go_in_several_calls_in_order():
    wants = Wants()
    for number in range(20):
        wants.add(pb.Ask(launch=LaunchContext(command=str(number) + " " * 1_000_000)))
    calls = []
    while wants.has_unsent:
        calls.append(wants.allocation())
    assert max(call.ByteSize() for call in calls) < 6_000_000
    assert [ask for call in calls for ask in asked(call)] == [[want] for want in range(1, 21)]


def test_a_want_released_before_it_is_sent_is_never_sent():
    wants = Wants()
    wants.release(wants.add(KIND))
    assert not wants.has_unsent


def test_a_grant_that_crosses_its_release_is_hidden_and_released_even_after_a_restart():
    wants = Wants()
    want = wants.add(KIND)
    wants.allocation()
    wants.release(want)
    assert asked(wants.registration()) == []
    assert wants.hear(granted(want)) is None
    assert wants.allocation().releases == [want]
    assert wants.hear(ended(want)) is None


def test_a_restart_is_told_what_waits_what_runs_and_what_is_stopping():
    wants = Wants()
    done, stopping, running, waiting = (wants.add(KIND) for _ in range(4))
    wants.allocation()
    for event in (granted(done), granted(stopping), granted(running), ended(done)):
        wants.hear(event)
    wants.release(stopping)
    wants.allocation()
    registration = wants.registration()
    assert asked(registration) == [[waiting]]
    assert [container.want for container in registration.running] == [stopping, running]
    assert wants.allocation().releases == [stopping]


@given(st.lists(st.tuples(st.sampled_from("agerGEsR"), st.integers(1, 3)), max_size=40))
def test_a_want_is_granted_at_most_once_and_then_ends_at_most_once(steps):
    wants, heard = Wants(), {1: [], 2: [], 3: []}
    sent = set()
    for step, want in steps:
        if step == "a":
            wants.add(KIND)
        elif step == "r":
            wants.release(want)
        elif step in "sR":
            request = wants.allocation() if step == "s" else wants.registration()
            sent.update(*asked(request))
        elif want in sent:
            event = wants.hear((granted if step in "gG" else ended)(want, str(step.isupper())))
            heard[want] += [type(event)] if event else []
        wants.check_invariants()
    assert all(story in ([], [Granted], [Granted, Ended]) for story in heard.values())

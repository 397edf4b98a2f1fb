"""The ApplicationMaster's decisions, as sequences of events."""

from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.mapreduce.master.core.job import JobCore
from howdah.mapreduce.master.core.model import (
    Assign,
    Attempt,
    Kind,
    KindPolicy,
    Locality,
    Node,
    Placement,
    Policy,
    Priority,
    Release,
    Request,
    State,
)


class Story:
    """A core, with what it has asked for and started by task name: m0, m1, r0."""

    def __init__(self, maps, reduces=0, nodes=3, core=None, **policy):
        places = maps if isinstance(maps, list) else [Placement()] * maps
        self.core = core or JobCore(Policy(**policy), places, reduces)
        self.core.node_count = nodes
        self.now = 0.0
        self.requests, self.assignments, self.released = {}, [], []
        self.tell(self.core.start)

    def tell(self, event, *arguments, **options):
        event(*arguments, self.now, **options)
        self.core.check_invariants()
        for action in self.core.take_actions():
            match action:
                case Request():
                    self.requests[action.worker] = action
                case Release(worker):
                    self.requests.pop(worker, None)
                    self.released.append(worker)
                case Assign():
                    self.assignments.append(action)

    def task(self, name):
        return self.core.phase(Kind(name[0])).tasks[int(name[1:])]

    def request(self, name):
        worker = self.task(name).request
        return worker and self.requests[worker.id]

    def grant(self, name, node="a"):
        worker = self.requests.pop(self.task(name).request.id).worker
        self.tell(self.core.granted, worker, f"container{worker}", Node(node, "rack"))
        return self.task(name).attempts[-1] if self.task(name).attempts else None

    def succeed(self, attempt):
        self.tell(self.core.succeeded, attempt)

    def fail(self, attempt, **options):
        self.tell(self.core.failed, attempt, "boom", **options)

    def wait(self, seconds):
        self.now += seconds
        self.tell(self.core.tick)

    @property
    def latest(self):
        return self.assignments[-1].attempt


def on(*nodes):
    return Placement(nodes, ("rack",), 100)


def test_a_small_job_runs_in_one_container():
    story = Story(maps=2, reduces=1)
    story.succeed(story.grant("m0"))
    story.succeed(story.latest)
    assert story.latest.task is story.task("r0")
    story.succeed(story.latest)
    assert story.core.state is State.SUCCEEDED
    assert {assignment.worker for assignment in story.assignments} == {1}
    assert not story.requests


def test_a_freed_container_takes_a_map_whose_input_is_on_its_node():
    story = Story([on("a"), on("b"), on("c", "a")])
    story.succeed(story.grant("m0", "a"))
    assert story.latest.task is story.task("m2")
    assert story.latest.locality is Locality.NODE_LOCAL
    story.succeed(story.latest)
    assert story.released[-1] == 1
    assert story.request("m1").placement.nodes == ("b",)


def test_a_container_far_from_all_input_is_still_reused():
    story = Story([on("a"), on("b")])
    story.succeed(story.grant("m0", "elsewhere"))
    assert story.latest.task is story.task("m1")
    assert story.latest.locality is Locality.RACK_LOCAL


def test_an_old_container_goes_back_to_the_scheduler():
    story = Story(maps=2, reuse_s=10)
    first = story.grant("m0")
    story.wait(11)
    story.succeed(first)
    assert story.released == [1]


def test_a_map_container_that_is_too_small_runs_no_reducer():
    story = Story(1, 1)
    story.core.policy = Policy(reduces=KindPolicy(memory_mb=4096))
    story.succeed(story.grant("m0"))
    assert story.released == [1]
    assert story.request("r0").kind is Kind.REDUCE


def test_a_grant_that_crossed_its_release_starts_nothing():
    story = Story(maps=2)
    story.succeed(story.grant("m0"))
    story.tell(story.core.granted, 2, "late", Node("b"))
    assert len(story.task("m1").attempts) == 1


def test_reducers_start_only_when_no_map_waits():
    story = Story([on("a"), on("b"), on("c")], reduces=1)
    story.succeed(story.grant("m0", "a"))
    story.grant("m1", "b")
    assert not story.request("r0")
    story.grant("m2", "c")
    assert story.request("r0").priority > Priority.MAP


def test_reducers_yield_to_a_map_that_has_no_container():
    story = Story([on("a"), on("b")], reduces=4)
    first, second = story.grant("m0", "a"), story.grant("m1", "b")
    story.succeed(first)
    story.fail(second)
    story.wait(0.5)
    youngest = story.grant("r1", "b")
    story.wait(0.6)
    assert youngest.state is State.KILLED
    assert story.task("r0").running()
    assert story.request("m1").priority < story.request("r1").priority
    assert not story.task("r1").failures()


def test_a_reducer_that_has_all_its_input_does_not_yield():
    story = Story(1, 2)
    made = story.grant("m0")
    story.succeed(made)
    story.latest.is_fetching = False
    story.tell(story.core.outputs_lost, [made], "corrupt")
    story.wait(5)
    assert story.task("r0").running()


def test_four_failures_on_other_nodes_fail_the_job():
    story = Story([on("a", "b"), on("a")])
    bystander = story.grant("m1", "z")
    for count, node in enumerate("abcd"):
        assert story.request("m0").avoids == set("abcd"[:count])
        assert story.request("m0").placement.nodes == ("a", "b")[count:]
        story.fail(story.grant("m0", node))
    assert (story.core.state, story.core.diagnostics) == (State.FAILED, "boom")
    assert bystander.state is State.KILLED


def test_a_failed_map_goes_to_the_next_freed_container():
    story = Story([on("a", "b")] * 4)
    story.fail(story.grant("m0", "a"))
    story.succeed(story.grant("m1", "b"))
    assert story.latest.task is story.task("m0")


def test_an_error_that_would_repeat_fails_the_job_at_once():
    story = Story(maps=3)
    story.fail(story.grant("m0"), would_repeat=True)
    assert story.core.state is State.FAILED
    assert not story.requests


def test_preemption_is_never_held_against_a_task():
    story = Story(maps=1)
    for _ in range(10):
        worker = story.grant("m0").worker.id
        story.tell(story.core.container_ended, worker, "preempted", is_blameless=True)
    assert story.core.state is State.RUNNING
    assert not story.request("m0").avoids


def test_a_silent_attempt_times_out_but_not_a_reducer_that_waits_for_maps():
    policy = Policy(timeout_s=10, maps=KindPolicy(speculates=False))
    story = Story(2, 1, core=JobCore(policy, [Placement()] * 2, 1))
    quick, slow = story.grant("m0"), story.grant("m1")
    story.succeed(quick)
    reducer = story.latest
    story.wait(9)
    story.tell(story.core.progressed, slow, 0.5)
    story.wait(9)
    assert slow.state is State.RUNNING
    story.wait(2)
    assert slow.state is State.FAILED
    assert "mapreduce.task.timeout" in slow.diagnostics
    assert reducer.state is State.RUNNING


def test_a_node_that_keeps_failing_is_avoided_but_never_most_of_the_cluster():
    story = Story(maps=7, nodes=3)
    for name in ("m0", "m1", "m2"):
        story.fail(story.grant(name, "bad"))
    assert story.grant("m3", "bad") is None
    assert story.request("m3").avoids == {"bad"}
    for name in ("m4", "m5", "m6"):
        story.fail(story.grant(name, "worse"))
    assert story.core.blacklist == {"bad"}


def test_maps_run_again_when_their_node_is_lost():
    story = Story([on("a"), on("b")], reduces=1)
    lost, kept = story.grant("m0", "a"), story.grant("m1", "b")
    story.succeed(lost)
    story.succeed(kept)
    story.tell(story.core.node_lost, "a")
    assert (lost.state, kept.state) == (State.KILLED, State.SUCCEEDED)
    story.succeed(again := story.grant("m0", "b"))
    assert story.task("m0").winner is again
    assert story.core.map_outputs == [lost, kept, again]


def test_a_job_without_reducers_loses_nothing_with_a_node():
    story = Story([on("a"), on("b")])
    story.succeed(story.grant("m0", "a"))
    story.tell(story.core.node_lost, "a")
    assert story.task("m0").is_done


def test_a_loss_that_many_reducers_report_is_one_failure():
    story = Story(2, 3)
    story.succeed(first := story.grant("m0"))
    story.succeed(second := story.latest)
    for _ in range(5):
        story.tell(story.core.outputs_lost, [first, second], "unreachable")
    assert (first.state, second.state) == (State.FAILED, State.KILLED)
    assert story.core.failures == [first]


def test_the_job_ends_without_a_lost_output_that_every_reducer_had_fetched():
    story = Story([on("a")], reduces=1, reuse_s=0)
    story.succeed(made := story.grant("m0", "a"))
    reducer = story.grant("r0", "b")
    story.tell(story.core.node_lost, "a")
    story.succeed(reducer)
    assert story.core.state is State.SUCCEEDED
    assert story.task("m0").winner is made


def straggling():
    story = Story(maps=2)
    slow, quick = story.grant("m0", "a"), story.grant("m1", "b")
    story.wait(1)
    story.succeed(quick)
    story.wait(2)
    return story, slow


def test_a_straggler_gets_one_copy_elsewhere_and_the_first_to_finish_wins():
    story, slow = straggling()
    assert story.request("m0").avoids == {"a"}
    copy = story.grant("m0", "b")
    story.wait(100)
    assert not story.request("m0")
    story.succeed(copy)
    story.succeed(slow)
    assert copy.is_speculative
    assert (story.task("m0").winner, slow.state) == (copy, State.KILLED)


def test_a_straggler_that_finishes_withdraws_the_request_for_its_copy():
    story, slow = straggling()
    story.succeed(slow)
    assert not story.requests


def test_a_lone_reducer_that_fell_silent_with_another_node_gets_a_copy():
    story = Story(maps=1, reduces=1, reuse_s=0)
    story.succeed(story.grant("m0", "a"))
    story.grant("r0", "a")
    story.wait(15)
    assert not story.request("r0")
    story.tell(story.core.node_lost, "b")
    story.wait(0)
    assert story.request("r0").avoids == {"a"}


def test_a_map_with_more_input_or_near_its_end_is_no_straggler():
    sizes = [Placement(size_bytes=size) for size in (100, 1000, 100)]
    story = Story(sizes)
    quick, _, nearly = story.grant("m0"), story.grant("m1"), story.grant("m2")
    story.wait(1)
    story.succeed(quick)
    story.now += 4
    story.tell(story.core.progressed, nearly, 0.9)
    story.wait(0)
    assert not story.requests


def test_a_restarted_master_keeps_finished_tasks_and_reuses_no_number():
    core = JobCore(Policy(), [Placement()] * 2, reduces=1, master_attempt=2)
    done = Attempt(core.maps.tasks[0], 0, Node("a"), "old", 0, 0, state=State.SUCCEEDED)
    core.recover(done, 0, won=True)
    story = Story(0, core=core)
    assert not story.request("m0")
    assert story.grant("m1").number == 1000
    assert core.map_outputs == [done]


def test_a_final_state_never_changes():
    story = Story(maps=1)
    attempt = story.grant("m0")
    story.tell(story.core.end, State.KILLED, "by hand")
    story.succeed(attempt)
    story.tell(story.core.end, State.FAILED, "later")
    assert (story.core.state, story.core.diagnostics) == (State.KILLED, "by hand")


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.integers(0, 3))
def test_once_faults_stop_the_job_finishes_in_two_slots(random, reduces):
    nodes = ["a", "b"]
    patient = KindPolicy(attempts_max=1000)
    story = Story([on(random.choice(nodes)) for _ in range(5)], reduces, timeout_s=50)
    core = story.core
    core.policy = core.policy._replace(maps=patient, reduces=patient)

    def finish(attempt):
        if attempt.task.kind is Kind.MAP or core.maps.is_done:
            story.succeed(attempt)

    def lose_output(attempt):
        if reduces and attempt.task.kind is Kind.MAP:
            story.tell(core.outputs_lost, [attempt], "gone")

    faults = [
        story.fail,
        lose_output,
        lambda attempt: story.tell(core.node_lost, attempt.node.name),
        lambda attempt: story.wait(random.choice([3, 60])),
    ]
    for step in range(1000):
        running = [*core.maps.running, *core.reduces.running]
        if story.requests and len(running) < 2:
            request = min(story.requests.values(), key=lambda each: each.priority)
            del story.requests[request.worker]
            story.tell(core.granted, request.worker, "c", Node(random.choice(nodes)))
        if story.assignments and step < 60:
            random.choice([finish, finish, *faults])(random.choice(story.assignments[-4:]).attempt)
        elif running:
            finish(random.choice(running))
        story.wait(0.3)
        if core.state is not State.RUNNING:
            break
    assert core.state is State.SUCCEEDED
    assert all(task.winner for task in core.maps.tasks + core.reduces.tasks)

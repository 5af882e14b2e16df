"""However the node ends, bases that never time out are left with a zero command."""

import signal

import pytest

pytest.importorskip("rclpy")

from bench import Room

# The node, with a supervisor that fails once SIGUSR1 has come.
FAILING = """
import signal, sys
from ppd_ros.supervisor.supervisor import Supervisor
from ppd_ros.ros import tidy_node
signal.signal(signal.SIGUSR1, lambda *_: setattr(Supervisor, "step", None))
sys.exit(tidy_node.main())
"""


@pytest.mark.parametrize(
    ("ending", "status"),
    [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGUSR1, 1), (signal.SIGKILL, -9)],
    ids=["SIGINT", "SIGTERM", "exception", "SIGKILL"],
)
def test_the_bases_stop_when_the_node_ends(bench, dining, ending, status):
    node = bench.spawn("-c", FAILING, *bench.ros_arguments({"model": "dining"}))
    room = Room(bench, *dining)
    bench.start_run()
    bench.wait(room.moving)
    node.send_signal(ending)
    assert bench.finish(node)[0] == status
    bench.wait(lambda: not room.moving())
    bench.wait(lambda: "tidy_watchdog" not in bench.node.get_node_names())


@pytest.mark.parametrize(
    ("program", "parameters", "message"),
    [
        ("tidy_node", {"model": "dining", "dry_rn": True}, "no parameter 'dry_rn'"),
        ("tidy_node", {"model": "dining", "base.topic": "{object} wheels"}, "is no topic name"),
        ("room_node", {"model": "dining"}, "must end in /ppd_sim"),
    ],
)
def test_bad_input_gives_one_message(bench, program, parameters, message):
    status, output = bench.finish(bench.start_node(program, **parameters))
    assert status == 2 and message in output and len(output.splitlines()) == 1


def test_a_parameter_that_ros_would_pass_over_is_refused(bench):
    arguments = ["-p", "dry_run:=true", *bench.ros_arguments({"model": "dining"})]
    status, output = bench.finish(bench.spawn("-m", "ppd_ros.ros.tidy_node", *arguments))
    assert status == 2 and "unrecognized arguments: -p dry_run:=true" in output

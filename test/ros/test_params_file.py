"""Parameters mean here what they mean to rcl, which is the oracle."""

import pytest

from ppd_ros.errors import PpdError
from ppd_ros.ros.params_file import as_arguments, read_params_file

SPELLINGS = "5e-3 1E3 .5 5. -0.25 08 010 0x1F +7 1_000 1:30 2026-1-2 y n On oN .inf 0,3 '1' \"no\""


def as_rcl_reads(*arguments):
    from ppd_ros.ros.declare import given_parameters
    from ppd_ros.ros.session import connect

    with connect("tidy", "", ["--ros-args", *map(str, arguments)]) as session:
        return given_parameters(session.node)


def test_a_file_gives_the_values_that_rcl_takes_from_it(private_domain, tmp_path):
    lines = [f"    p{index}: {text}\n" for index, text in enumerate(SPELLINGS.split())]
    (path := tmp_path / "room.yaml").write_text("".join(["/**:\n  ros__parameters:\n", *lines]))
    ours, theirs = read_params_file(path, ""), as_rcl_reads("--params-file", path)
    assert len(ours) == len(lines)
    assert {name: repr(theirs[name]) for name in ours} == {n: repr(v) for n, v in ours.items()}


def test_values_reach_a_node_as_they_are(private_domain):
    texts = ["y", "08", "1e3", "", "a: b # c", 'the "café" \\', "{object}/pose", "a:=b"]
    values = {f"objects.a_{index}.label": text for index, text in enumerate(texts)}
    values |= {"absent": ["n", "1"], "offset": [0, 0.5], "rate": 1e-5, "seed": 3, "dry_run": True}
    values["qos_overrides./a/b.publisher.depth"] = 4
    theirs = as_rcl_reads(*as_arguments(values))
    assert {name: theirs[name] for name in values} == values


def test_a_section_that_stands_twice_is_not_half_lost(tmp_path):
    (path := tmp_path / "room.yaml").write_text(
        "/**: {ros__parameters: {dry_run: true}}\n/**: {ros__parameters: {rate: 10}}\n"
    )
    with pytest.raises(PpdError, match="room.yaml, line 2.*given twice"):
        read_params_file(path, "")

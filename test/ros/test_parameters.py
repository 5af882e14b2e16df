import pytest

from ppd_ros.errors import PpdError
from ppd_ros.ros.params_file import read_params_file
from ppd_ros.shipped import shipped
from ppd_ros.supervisor.parameters import (
    parameter_fields,
    read_parameters,
    with_implied,
    without_wiring,
)

NAMES = ("table_1", "chair_1")


def test_one_pattern_serves_all_objects_and_one_object_may_differ():
    values = {
        "source.topic": "/mocap/{object}",
        "source.y_up": True,
        "objects.chair_1.source.marker_offset": [0.1, 0, 0],
        "objects.chair_1.base.topic": "/wheels",
    }
    parameters = read_parameters(values, NAMES)
    assert [(each.topic, each.y_up, each.marker_offset) for each in parameters.sources] == [
        ("/mocap/table_1", True, (0.0, 0.0, 0.0)),
        ("/mocap/chair_1", True, (0.1, 0.0, 0.0)),
    ]
    assert [base.topic for base in parameters.bases] == ["table_1/cmd_vel", "/wheels"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dry_rn": True}, "no parameter 'dry_rn'; the nearest are dry_run"),
        ({"objects.chair_9.base.type": "Twist"}, "nearest are objects.chair_1.base.type"),
        ({"dry_run": "true"}, "dry_run has the value 'true'; it must be true or false"),
        ({"rate": 1000}, "parameter rate is 1000.0; it must be from 5 to 100"),
        ({"rate": float("nan")}, "parameter rate is nan"),
        ({"absent": "chair_1"}, "absent is 'chair_1'; it must be a list"),
        ({"objects.chair_1.source.kind": "gps"}, "objects.chair_1.source.kind is 'gps'"),
        ({"base.type": "AckermannDriveStamped"}, "needs base.wheelbase"),
        ({"base.topic": "cmd_vel"}, "table_1 and chair_1 both have base.topic cmd_vel"),
    ],
)
def test_a_bad_parameter_is_named(values, message):
    with pytest.raises(PpdError, match=message):
        read_parameters(values, NAMES)


def test_naming_a_safety_topic_makes_its_silence_count():
    values = with_implied({"people_topic": "legs", "dead_man_topic": "button"})
    settings = read_parameters(values, NAMES).supervisor
    assert settings.require_people and settings.dead_man_timeout > 0


def test_no_topic_can_be_named_for_a_simulated_room():
    topics = {name: "/real" for name in parameter_fields(NAMES) if name.endswith("topic")}
    assert without_wiring(topics | {"label": "dinner"}) == {"label": "dinner"}


@pytest.mark.parametrize("section", ["/**", "tidy", "/**/tidy", "/lab/*", "/lab/tidy"])
def test_a_parameter_file_reaches_the_node_in_its_namespace(tmp_path, section):
    path = tmp_path / "params.yaml"
    path.write_text(
        f"{section}: {{ros__parameters: {{dry_run: true, absent: [], base: {{type: Twist}}}}}}\n"
        "/hall/tidy: {ros__parameters: {dry_run: false}}\n"
    )
    assert read_params_file(path, "lab") == {"dry_run": True, "base.type": "Twist"}


def test_a_parameter_file_that_would_miss_the_node_is_refused(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("tidy_node: {ros__parameters: {dry_run: true}}")
    with pytest.raises(PpdError, match="has nothing for the node /lab/tidy"):
        read_params_file(path, "lab")


@pytest.mark.parametrize(
    ("example", "kind"),
    [("motion_capture", "pose"), ("tags", "tf"), ("turtlebots", "amcl"), ("cars", "pose")],
)
def test_the_example_configurations_are_valid(example, kind):
    values = read_params_file(shipped(f"config/{example}.yaml"), "")
    assert [source.kind for source in read_parameters(values, NAMES).sources] == [kind, kind]


def test_the_first_room_guide_gives_the_parameter_file_that_its_commands_need(tmp_path):
    guide = (shipped("docs") / "first-room.md").read_text()
    (tmp_path / "room.yaml").write_text(guide.partition("```yaml")[2].partition("```")[0])
    values = read_params_file(tmp_path / "room.yaml", "")
    assert read_parameters(values, NAMES) == read_parameters({}, NAMES)


def test_the_manual_lists_every_parameter():
    manual = (shipped("docs") / "node.md").read_text()
    assert [name for name in parameter_fields() if f"`{name}`" not in manual] == []

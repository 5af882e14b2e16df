"""The tidy node, with a simulated room unless `sim:=false`.

This file runs in ROS's own Python, which lacks the package's dependencies. Only the programs that
it starts have them.
"""

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchDescription
from ppd_ros.errors import PpdError
from ppd_ros.ros.isolation import simulated_namespace
from ppd_ros.ros.params_file import as_arguments, read_params_file

TEXTS = {
    "model": "A model file or a shipped model's name. The simulated room is dining without one.",
    "scene": "A scene file. Alone, the node only captures; with a model, its limits apply.",
    "params_file": "A YAML file of the node's parameters. The arguments here override it.",
    "label": "The layout to tidy to. Empty means any.",
    "layouts_file": "The CSV file that captured and drawn layouts are added to.",
    "record": "A new folder in which to record a bag.",
    "clutter": "A number of boxes on the simulated room's floor, which its lidars must find.",
    "namespace": "The nodes' namespace. A simulated room lives in ppd_sim below it.",
}
SWITCHES = {
    "sim": ("true", "Tidy a simulated room, starting at once. False drives real objects."),
    "use_sim_time": ("false", "Take the time from /clock."),
    "rviz": ("false", "Show the markers in RViz."),
    "console": ("false", "Serve the page of `ppd console`. A simulated room then waits for it."),
}


def generate_launch_description():
    texts = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in TEXTS.items()
    ]
    switches = [
        DeclareLaunchArgument(
            name,
            default_value=default,
            description=description,
            choices=["true", "false", "True", "False"],
        )
        for name, (default, description) in SWITCHES.items()
    ]
    return LaunchDescription([*switches, *texts, OpaqueFunction(function=nodes)])


def nodes(context):
    given = context.launch_configurations
    sim, use_sim_time, rviz, console = (given[name].lower() == "true" for name in SWITCHES)
    namespace = simulated_namespace(given["namespace"]) if sim else given["namespace"]
    values = {}
    if given["params_file"]:
        values = read_params_file(given["params_file"], given["namespace"], namespace)
    own = ("model", "scene", "label", "layouts_file", "record")
    values |= {name: given[name] for name in own if given[name]}
    clock = {"use_sim_time": use_sim_time or values.get("use_sim_time", False)}
    if sim:
        values.setdefault("model", "dining")
    elif not values.keys() & {"model", "scene"}:
        raise PpdError("sim:=false needs model:=MODEL, or scene:=SCENE to capture only")

    def node(executable, parameters, **options):
        return Node(
            package="ppd_ros",
            executable=executable,
            namespace=namespace or None,
            ros_arguments=as_arguments(parameters | clock),
            # The simulated room's time stays in its namespace, as everything else of it does.
            remappings=[("/clock", "clock")] if sim else [],
            output="screen",
            **options,
        )

    started = [node("tidy_node", values, on_exit=Shutdown(reason="the tidy node has exited"))]
    if sim:
        room = {name: values[name] for name in ("model", "scene", "absent") if name in values}
        if given["clutter"]:
            if not given["clutter"].isdecimal():
                raise PpdError(f"clutter is '{given['clutter']}'; it must be a whole number")
            room["clutter"] = int(given["clutter"])
        gone = Shutdown(reason="the simulated room has exited")
        started.append(node("room_node", room | {"autostart": not console}, on_exit=gone))
    if rviz:
        started.append(node("ppd", {}, arguments=["rviz", values.get("model") or values["scene"]]))
    if console:
        # Its client takes no ROS arguments, so that nothing can remap it to another room.
        started.append(node("ppd", {}, arguments=["console", f"--namespace={namespace}"]))
    return started

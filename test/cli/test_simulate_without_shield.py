from starts_file import write_starts

from ppd_ros.cli.main import main
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts
from ppd_ros.simulation import runs


def test_a_contact_is_reported_although_the_run_ends_tidy(rooms, tmp_path, monkeypatch, capsys):
    scene = read_scene(rooms / "dining" / "scene.yaml")
    layout = read_layouts(rooms / "dining" / "layouts.csv", scene).poses[0]
    write_starts(tmp_path / "starts.csv", scene, {"clear": layout, "through": layout})
    simulate = runs.simulate

    def with_a_chair_through_the_table(*arguments, **options):
        clear, through = simulate(*arguments, **options)
        through.run.poses[0, 1] = through.run.poses[0, 0]
        return clear, through

    monkeypatch.setattr(runs, "simulate", with_a_chair_through_the_table)
    files = ["--starts", str(tmp_path / "starts.csv"), "--out", str(tmp_path / "paths.csv")]
    assert main(["simulate", "dining", *files, "--no-shield"]) == 0
    said = capsys.readouterr().out
    assert "2 of 2 runs ended tidy" in said and "1 of 2 runs had a contact" in said

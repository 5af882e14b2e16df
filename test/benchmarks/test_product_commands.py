"""The quick modes of the commands that measure the product alone."""

from benchmarks.__main__ import main


def test_the_referee_passes_two_messes_of_the_dining_room(capsys):
    main(["rooms", "--quick"])
    assert "| dining | mess | 100% (34–100) | – |" in capsys.readouterr().out


def test_a_run_with_faults_ends_truthfully_and_without_contact(capsys):
    main(["faults", "--quick"])
    table = capsys.readouterr().out
    assert "| Untrue states | 0 |" in table
    assert "| Runs with contact | 0 |" in table


def test_every_kind_of_file_is_timed(capsys):
    main(["files", "--quick"])
    assert capsys.readouterr().out.count(" s |") == 8


def test_the_estimate_of_time_is_set_against_a_run(capsys):
    main(["console", "--quick", "estimate", "fleet"])
    worst = capsys.readouterr().out.splitlines()[-1].split("|")[4]
    assert 0 < float(worst.strip(" %")) < 50


def test_a_run_among_boxes_and_walkers_touches_none(capsys):
    main(["clutter", "--quick"])
    table = capsys.readouterr().out
    assert "| Every free place filled | 1 |" in table and table.count("least gap | 0, ") == 3


def test_a_hard_job_is_judged_and_its_planning_timed(tmp_path, capsys):
    common = ["--quick", "--work", str(tmp_path)]
    main(["jobs", "--rows", "ours,zeroed", "--count", "1", *common])
    assert capsys.readouterr().out.count("by_bay to by_depth") == 2
    main(["planning", *common])
    assert "Rates [s]: move" in capsys.readouterr().out

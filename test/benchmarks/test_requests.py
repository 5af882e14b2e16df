from benchmarks.__main__ import main


def test_the_referee_passes_a_count_and_a_move_in_the_venue(tmp_path, capsys):
    main(["requests", "--quick", "--rooms", "venue", "--work", str(tmp_path)])
    assert capsys.readouterr().out.count("| 1 | 100% (21–100) | 0 |") == 2

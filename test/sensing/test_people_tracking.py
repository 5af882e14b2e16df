import numpy as np

from ppd_ros.sensing.people import People


def test_people_keep_their_velocities_whatever_order_they_are_listed_in():
    rng, people = np.random.default_rng(0), People()
    starts, velocities = np.array([[0, 0], [3, 1.0]]), np.array([[1.5, 0], [-1.0, 0]])
    for time in np.arange(0.1, 2.0, 0.1):
        points = starts + velocities * time + rng.normal(0, 0.01, (2, 2))
        people.hear(rng.permutation(points), time, time)
    tracks = people.predict(time + 0.2, radius=0.3)
    tracks = tracks[tracks[:, 1].argsort()]
    np.testing.assert_allclose(tracks[:, 2:4], velocities, atol=0.15)
    for walked_until in (time, time + 0.2):
        off = np.linalg.norm(starts + velocities * walked_until - tracks[:, :2], axis=1)
        assert (off + 0.3 < tracks[:, 4] + 0.04).all()


def test_someone_who_drops_out_of_one_list_is_remembered_for_a_moment():
    people = People()
    people.hear(np.array([[1.0, 1.0]]), 1.0, 1.0)
    people.hear(np.empty((0, 2)), 1.1, 1.1)
    assert len(people) == 1
    people.hear(np.empty((0, 2)), 2.0, 2.0)
    assert len(people) == 0


def test_a_list_with_a_nan_does_not_count_as_a_list():
    people = People()
    people.hear(np.array([[1.0, np.nan]]), 1.0, 1.0)
    assert "NaN" in people.problem and people.taken == -np.inf

import numpy as np
import pytest

from ppd_ros.sensing.people import People


def test_people_keep_their_velocities_whatever_order_they_are_listed_in():
    rng, people = np.random.default_rng(0), People(most=4)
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
    people = People(most=4)
    people.hear(np.array([[1.0, 1.0]]), 1.0, 1.0)
    people.hear(np.empty((0, 2)), 1.1, 1.1)
    assert len(people.predict(2.0, radius=0.3)) == 1
    people.hear(np.empty((0, 2)), 2.0, 2.0)
    assert len(people.predict(2.0, radius=0.3)) == 0


@pytest.mark.parametrize(
    ("points", "words"), [([[1.0, np.nan]], "NaN"), (np.ones((5, 2)), "most 4")]
)
def test_a_list_that_cannot_be_used_does_not_count(points, words):
    people = People(most=4)
    people.hear(np.array(points), 1.0, 1.0)
    assert words in people.problem and people.taken == -np.inf

"""All the layouts that one room has been taught, fitted to the objects that are in it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.layouts.adapting import adapt
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.composing import Composer
from ppd_ros.layouts.examples import Examples
from ppd_ros.layouts.judge import Verdict, judge
from ppd_ros.layouts.rules import Rules
from ppd_ros.scene.adaptation import AS_TAUGHT, Adaptation
from ppd_ros.scene.scene import Scene

MOST_ADAPTED, MOST_TRIED = 8, 40  # arrangements of one label; each may need parking places


@dataclass(frozen=True, eq=False)
class Repertoire:
    scene: Scene
    examples: Examples
    arrangements: tuple[Arrangement, ...]
    rules: Rules | None = None
    asked: Adaptation = AS_TAUGHT

    @property
    def example(self) -> np.ndarray:
        """Some tidy layout of all the scene's objects."""
        first = self.fitted(np.ones(len(self.scene.names), bool))[0]
        return first.layout(first.codes[0])

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.label for each in self.arrangements if each.label))

    def judge(
        self, poses: np.ndarray, label: str | None = None, ignored: np.ndarray | None = None
    ) -> Verdict:
        """Whether the room is tidy. NaN objects are absent; `ignored` ones may stand anywhere."""
        ignored = np.zeros(len(poses), bool) if ignored is None else ignored
        judged, near = np.where(ignored[:, None], np.nan, poses), []
        for composer in self.composers(label).values():
            for each in composer.nearest(poses, ignored):
                if (verdict := judge(self.scene, [each], judged)).tidy:
                    return verdict
                near.append(each)
        return judge(self.scene, near + self.fitted(np.isfinite(poses[:, 0]), label), judged)

    def composers(self, label: str | None) -> dict[str, Composer]:
        """One for each label that has rules. Only an example can be moved."""
        if not self.rules or self.asked.move:
            return {}
        return {
            name: Composer(self.scene, self.rules, name, dict(self.asked.use), self._store)
            for name in self._by_label(label)
            if name in self.rules.labels
        }

    def labelled(self, label: str | None) -> list[Arrangement]:
        """The arrangements with `label`; all, if there is none."""
        wanted = (label or "").strip().casefold()
        if found := [each for each in self.arrangements if wanted in ("", each.label.casefold())]:
            return found
        known = ", ".join(self.labels) or "none, since its examples had no labels"
        raise PpdError(f"the model has no label {label!r}; it knows {known}")

    def fitted(
        self, present: np.ndarray, label: str | None = None, aimed: bool = False
    ) -> list[Arrangement]:
        """Arrangements with row k for the type of object k, and a place for each one `present`.

        Those that are `aimed` for are the best of them. If none fits, and there are no rules to
        make others, the error says why.
        """
        kinds, found, refusals = tuple(np.array(self.scene.kinds)[present].tolist()), [], []
        for name, own in self._by_label(label).items():
            try:
                found += self._adapted(self._suited(own, kinds, aimed), kinds)
            except PpdError as error:
                refusals.append(f"{f'the layout {name}'.strip()} does not fit: {error}")
        if not (found or self.composers(label)):
            raise PpdError("; ".join(refusals[:3]))
        return found

    def _by_label(self, label: str | None) -> dict[str, list[Arrangement]]:
        """The spare label is left out, unless it is asked for."""
        found: dict[str, list[Arrangement]] = {}
        for each in self.labelled(label):
            found.setdefault(each.label, []).append(each)
        if (store := self._store) and len(found) > 1:
            del found[store.label]
        return found

    @property
    def _store(self) -> Arrangement | None:
        if not self.asked.spare:
            return None
        return max(self.labelled(self.asked.spare), key=lambda each: (len(each.kinds), each.count))

    def _suited(
        self, own: list[Arrangement], present: tuple[str, ...], aimed: bool
    ) -> list[Arrangement]:
        """Those that leave fewest objects over. The best have just enough places, or else most."""
        wanted = Counter({**Counter(present), **dict(self.asked.use)})
        misfits = {}
        for kinds in {each.kinds for each in own}:
            places = Counter(kinds)
            size = -len(kinds) if places - wanted else -np.inf
            misfits[kinds] = (wanted - places).total(), size if aimed else 0
        own = [each for each in own if each.count or not aimed]
        least = min(misfits[each.kinds] for each in own)
        return [each for each in own if misfits[each.kinds] == least]

    def _adapted(self, own: list[Arrangement], present: tuple[str, ...]) -> list[Arrangement]:
        fewest, most = Counter(present), Counter(self.scene.kinds)
        plain = {k for k in {each.kinds for each in own} if fewest <= Counter(k) <= most}
        if not self.asked and all(each.kinds in plain for each in own):
            return [each.in_order(self.scene.kinds) for each in own]
        found, refusals = list[Arrangement](), []
        for each in sorted(own, key=lambda each: -each.count)[:MOST_TRIED]:
            if each.count and len(found) < MOST_ADAPTED:
                try:
                    found.append(adapt(self.scene, each, present, self.asked, self._store))
                except PpdError as error:
                    refusals.append(error)
        if not found:
            raise refusals[0]
        return found

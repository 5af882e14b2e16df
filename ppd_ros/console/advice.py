"""The node's reasons in plain words, each with what the person in the room can do."""

from __future__ import annotations

import re

UNCOVER = "Uncover its marker, or mark it absent if it has left."
EXPERT = "Call whoever looks after the system."
CROWDED = "Things are in each other's way."
STAND_BACK = "Stand back and let everything come to rest."

# Words of a reason, what they mean, and what to do. The first that is found counts.
ADVICE = (
    ("now released", "The emergency stop has been released.", "Start when the floor is clear."),
    ("emergency stop", "The emergency stop is pressed.", "Release it once the floor is safe."),
    ("has lost contact", "The page that ran this lost contact.", "Look round, then press Resume."),
    ("dead man", "The hold-to-run button is not held.", "Hold it down to go on."),
    ("people: ", "The sensor that watches for people is not working.", EXPERT),
    ("no pose has come", "It has not been seen yet.", UNCOVER),
    ("its poses have stopped", "It is out of sight.", UNCOVER),
    ("its poses come late", "Its position arrives too late.", "Check the network."),
    ("first poses", "It is being found.", "Wait a moment."),
    ("and stayed there", "It seems to be somewhere else than it is.", "Check its marker."),
    ("its pose has jumped", "It has been moved, or mistaken for another.", "Wait a moment."),
    ("its pose does not change", "It is stuck, or not seen to move.", "Free it, or pin it."),
    ("may be frozen", "It may not be where it seems.", "Uncover its marker, and nudge it."),
    (
        "does not move as told",
        "It does not move.",
        "Check its battery and that nobody holds it, or pin it and start again.",
    ),
    ("other than as told", "It was pushed, or drives the wrong way.", "Let go of it, or pin it."),
    ("its commands", "It drives the wrong way, or is mixed up with another.", EXPERT),
    ("it is moving", "It is moving.", STAND_BACK),
    ("bases are being stopped", "The room is coming to rest.", "Wait a moment."),
    ("nothing subscribes", "Its motors do not answer.", "Switch it on, or pin it."),
    ("sensing cannot meet", "Positions are too rough to tidy by.", EXPERT),
    ("for people to leave", "People are in the way.", "Ask them to step aside."),
    ("to plan again", "The room has changed, and a new way is being planned.", ""),
    ("it has no room to leave", "It has no room to leave the zone.", "Draw a smaller zone."),
    ("a keep-out zone", "A keep-out zone is in the way.", "Lift it, or use fewer places."),
    ("a person", "Someone is in the way.", "Ask them to step aside."),
    ("(pinned)", "Something pinned is in the way.", "Unpin it, or move it aside."),
    (" covers it", "Something lies on a place.", "Clear it away, and start again."),
    ("cuts the way", "Something blocks the way.", "Clear it away, and start again."),
    ("no way to a place", "There is no way through.", "Clear the way, or carry it past."),
    ("no order of moves", CROWDED, "Pull a few apart, and start again."),
    ("no progress", CROWDED, "Pull a few apart, and start again."),
    ("no scan has come", "Its laser scanner is silent.", "Check that it is on, or pin it."),
    ("the scans on ", "A laser scanner has fallen silent.", "Check that it is on."),
    ("first look at the floor", "The floor is being checked.", "Wait a moment."),
    ("from its place", "It could not get close enough.", "Look for what is in its way."),
    ("does not fit", "That does not fit in the room.", "Try another number, or another layout."),
    ("it is pinned", "It is pinned.", ""),
    ("watchdog", "The safety watchdog is not ready.", "Wait a moment."),
    ("there is no model", "This room has not learned a layout yet.", "Teach it one."),
    ("since the node is exiting", "The room's controller has been shut down.", EXPERT),
    ("did not answer", "The room's controller does not answer.", EXPERT),
)


def explain(reason: str) -> dict[str, str]:
    """`detail` keeps the node's own words where they were replaced."""
    for words, meaning, remedy in ADVICE:
        if words in reason:
            if named := re.search(rf"(\w+): [^;:]*{re.escape(words)}", reason):
                meaning = re.sub(r"^Its\b", f"{named[1]}'s", re.sub(r"^It\b", named[1], meaning))
            return {"what": meaning, "remedy": remedy, "detail": reason}
    return {"what": reason and f"{reason[0].upper()}{reason[1:]}.", "remedy": "", "detail": ""}

// The card on which objects are repeated in rows or in a ring.

import { $, chooser, say, stepper } from "./dom.js";
import { distance, middle } from "./gestures.js";
import { NOTCH, ring, rows, snapped } from "./patterns.js";

const GAP = 0.15; // m between neighbours, to begin with
export const AISLE = 0.6; // m between rows

/**
 * Opens the card for the `chosen` objects of `draft`. `choose(indices)` is told which objects the
 * pattern holds. One object of a rarer type, such as a table, is the hub of a ring.
 */
export function repeat(pattern, draft, chosen, choose) {
  const [{ room, poses }, set] = [draft, draft.begin()];
  const typeOf = (index) => room.objects[index].type;
  const ofType = (type) => [...poses.keys()].filter((index) => typeOf(index) === type);
  const commonest = (types) => types.reduce((a, b) => (ofType(b).length > ofType(a).length ? b : a));
  const hubbed = pattern === "Ring" && chosen.length === 1;

  function offer(type) {
    const own = chosen.filter((index) => typeOf(index) === type);
    const hub = chosen.filter((index) => !own.includes(index));
    const around = pattern === "Ring" && hub.length ? hub : own.length ? own : hub;
    const heading = snapped(poses[around[0]][2], pattern === "Ring" ? NOTCH : Math.PI / 2);
    const frame = [...middle(around.map((index) => poses[index])), heading];
    // Those that were chosen, then those off the floor, then the nearest.
    const rank = (index) => (own.includes(index) ? -2 : poses[index] ? distance(poses[index], frame) : -1);
    const pool = ofType(type).sort((one, other) => rank(one) - rank(other));
    const free = pool.filter((index) => rank(index) < 0).length;
    const most = pattern === "Ring" ? 6 : Infinity;
    const count = own.length > 1 ? own.length : Math.min(free > own.length ? free : pool.length, most);
    const { bounds, reach } = room.types[type];
    const inner = Math.max(0, ...hub.map((index) => room.types[typeOf(index)].reach));
    const radius = Math.max(inner + bounds[2] + GAP, (count * (2 * reach + GAP)) / (2 * Math.PI));
    const across = Math.ceil(Math.sqrt(count));
    const values = { count, across, gap: GAP, aisle: AISLE, radius: Number(snapped(radius).toFixed(2)) };

    function apply() {
      const places = pattern === "Ring" ? ring(frame, values) : rows(frame, bounds, values);
      const members = pool.slice(0, values.count);
      const spare = (index) => own.includes(index) && !members.includes(index);
      set(poses.map((pose, index) => (spare(index) ? null : (places[members.indexOf(index)] ?? pose))));
      choose(pattern === "Ring" ? [...hub, ...members] : members);
    }
    const field = (label, key, min, max, step) =>
      stepper(label, { value: values[key], min, max, step }, (value) => {
        values[key] = value;
        apply();
      });
    const types = room.types.map(({ name }, index) => [index, name]);
    $("pattern-fields").replaceChildren(
      field("How many", "count", 1, pool.length, 1),
      ...(pattern === "Ring"
        ? [field("Radius (m)", "radius", 0.05, Math.max(...room.size), 0.05)]
        : [
            field("In each row", "across", 1, pool.length, 1),
            field("Gap (m)", "gap", 0, 10, 0.05),
            field("Between rows (m)", "aisle", 0, 10, 0.05),
          ]),
      ...(types.length > 1 ? [chooser("Of", types, type, offer)] : []),
    );
    apply();
  }

  say("pattern-name", pattern);
  offer(commonest(hubbed ? [typeOf(chosen[0]), ...room.types.keys()] : chosen.map(typeOf)));
  $("pattern").hidden = false;
  $("pattern").scrollIntoView({ block: "nearest" });
}

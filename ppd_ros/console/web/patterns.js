// Moving, turning and repeating poses. Nothing here changes its arguments.

const GRID = 0.05; // m
export const NOTCH = Math.PI / 12; // rad

export const snapped = (value, step = GRID) => Math.round(value / step) * step;

/** `poses` with the `chosen` ones turned about `centre`, and then shifted. */
export function moved(poses, chosen, centre, [dx, dy, turn]) {
  const frame = [centre[0] + dx, centre[1] + dy, turn];
  return poses.map((pose, index) =>
    chosen.includes(index) ? within(frame, [pose[0] - centre[0], pose[1] - centre[1], pose[2]]) : pose,
  );
}

/** Rows about `frame` that face its way, from the front. `gap` and `aisle` are between footprints. */
export function rows(frame, [back, right, front, left], { count, across, gap, aisle }) {
  const [width, depth] = [left - right + gap, front - back + aisle];
  const deep = Math.ceil(count / across);
  return Array.from({ length: count }, (_, index) => {
    const [row, seat] = [Math.floor(index / across), index % across];
    const seats = Math.min(across, count - row * across);
    return within(frame, [((deep - 1) / 2 - row) * depth, ((seats - 1) / 2 - seat) * width, 0]);
  });
}

/** A ring about `frame` that faces inward. */
export function ring(frame, { count, radius }) {
  return Array.from({ length: count }, (_, index) => {
    const angle = (2 * Math.PI * index) / count;
    return within(frame, [radius * Math.cos(angle), radius * Math.sin(angle), angle + Math.PI]);
  });
}

function within([x, y, yaw], [forward, left, turn]) {
  const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
  return [x + cos * forward - sin * left, y + sin * forward + cos * left, yaw + turn];
}

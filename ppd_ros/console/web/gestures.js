// Fingers and the mouse on a plan: taps, drags, pinching and the wheel.

const SLOP = 6; // px that a tap may slide
export const FINGER = 20; // px by which it may miss

/**
 * `tap(point, event)` gets taps. `drag(point, event)` may return {move(point), end(finished)} to take
 * a drag; otherwise it pans. `current()` is the plan in `box`.
 */
export function listen(box, current, { tap, drag = () => null }) {
  const pointers = new Map();
  let first, dragging;

  box.onpointerdown = (event) => {
    if (event.button || !current()) return;
    box.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    dragging?.end(false);
    [first, dragging] = [pointers.size === 1 ? event : null, null];
  };
  box.onpointermove = (event) => {
    const [plan, before] = [current(), pointers.get(event.pointerId)];
    if (!before || (first && apart(first, event) < SLOP)) return;
    if (first) [dragging, first] = [drag(plan.pointAt(first), first), null];
    pointers.set(event.pointerId, event);
    const [from, to] = [plan.pointAt(before), plan.pointAt(event)];
    if (dragging) return dragging.move(to);
    const other = [...pointers.values()].find((each) => each !== event);
    const factor = other ? apart(event, other) / (apart(before, other) || 1) : 1;
    const shift = to.map((value, axis) => (value - from[axis]) / pointers.size);
    plan.zoom(factor, middle([to, other && plan.pointAt(other)]), shift);
  };
  box.onpointerup = box.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (first && event.type === "pointerup") tap(current().pointAt(first), first);
    dragging?.end(event.type === "pointerup");
    first = dragging = null;
  };
  // Or a quick drag would count as a fling, and the browser would swallow the next tap.
  box.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
  box.onwheel = (event) => {
    event.preventDefault();
    current()?.zoom(Math.exp(-event.deltaY / 400), current().pointAt(event));
  };
}

/** The index of the object under a pointer, or of one within a finger's width; or -1. */
export function objectAt(plan, poses, point, event) {
  const name = event.target.closest(".objects [data-name]")?.dataset.name;
  if (name) return plan.room.objects.findIndex((each) => each.name === name);
  const distances = poses.map((pose) => (pose ? distance(pose, point) : Infinity));
  const least = Math.min(...distances);
  return least < FINGER * plan.pixel ? distances.indexOf(least) : -1;
}

export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

export function middle(points) {
  const known = points.filter(Boolean);
  return [0, 1].map((axis) => known.reduce((sum, point) => sum + point[axis], 0) / known.length);
}

function apart(one, other) {
  return Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
}

// What this page would ask for, and the node's preview of it. Each page has its own.

import { distance } from "./gestures.js";
import { ask, isStale, live } from "./link.js";

const MOVED = [0.04, 0.08]; // m and rad after which a preview is asked for again
const AGAIN_AFTER = 700; // ms; a preview takes the node's time

/** `roles` holds those that are pinned or absent, and `use` the numbers that are not all. */
export const choice = { label: "", roles: new Map(), use: new Map(), spare: "", move: "" };
/** A `preview` or a `refusal`, always of the present choice; neither while one is awaited. */
export const outlook = { preview: null, refusal: null };

let room, last, ran, followed;
let busy = false;

export const isRunning = () => ["tidying", "paused"].includes(live.status?.state);

export function request() {
  const named = (role) => [...choice.roles.keys()].filter((name) => choice.roles.get(name) === role);
  const { label, spare, move } = choice;
  const use = [...choice.use].map((entry) => entry.join("=")).join();
  return { label, absent: named("absent"), pinned: named("pinned"), use, spare, move };
}

const circumstances = () => JSON.stringify([request(), live.floor?.zones]);
/** Whether the choice or the zones have been changed since the last run that this page saw. */
export const isRevised = () => ran !== circumstances();

/** Takes over a request: the node's own at first, and that of any run. */
function adopt({ label, absent, pinned, use, spare, move }) {
  const labels = live.room.layouts.map(([own]) => own);
  const types = live.room.plan.types.map(({ name }) => name);
  const among = (names, name) => names.find((own) => own.toLowerCase() === name.trim().toLowerCase());
  const counts = use.split(",").map((entry) => entry.split("="));
  choice.label = among(labels, label) ?? labels[0] ?? "";
  choice.spare = among(labels, spare) ?? "";
  choice.move = move;
  choice.use = new Map(counts.map(([type, count]) => [among(types, type), Number(count)]));
  choice.use.delete(undefined);
  choice.roles = new Map([
    ...absent.map((name) => [name, "absent"]),
    ...pinned.map((name) => [name, "pinned"]),
  ]);
}

function hasMoved(before, poses) {
  return poses.some((pose, index) => {
    const old = before[index];
    if (!pose || !old) return pose !== old;
    return distance(pose, old) > MOVED[0] || Math.cos(pose[2] - old[2]) < Math.cos(MOVED[1]);
  });
}

/** Numbers and a move are for one layout, and would seldom fit the next. */
export function select(label) {
  if (label === choice.label) return;
  const spare = choice.spare === label ? "" : choice.spare;
  Object.assign(choice, { label, use: new Map(), spare, move: "" });
}

// The room that has learned the label may be described before this, or after.
addEventListener("taught", ({ detail }) => select(detail));

/** Keeps the choice valid, and the outlook current if it is `wanted`. */
export async function review(wanted) {
  if (room !== live.room) {
    const known = (name) => live.room.plan.objects.some((each) => each.name === name);
    const own = room ? request() : live.room.request;
    adopt({ ...own, absent: own.absent.filter(known), pinned: own.pinned.filter(known) });
    [room, last] = [live.room, null];
  }
  if (isRunning() || (live.status?.state === "blocked" && live.status.run !== followed)) {
    followed = live.status.run;
    adopt({ ...live.status.request, label: live.status.label });
    [last, ran] = [null, circumstances()];
  }
  const key = JSON.stringify(request());
  if (last?.key !== key) Object.assign(outlook, { preview: null, refusal: null });
  if (!wanted || busy || isRunning() || isStale()) return;
  const { poses } = live.view;
  const news = JSON.stringify([live.status.state, live.status.reason, live.status.troubles, live.floor]);
  if (last?.key === key) {
    if (performance.now() < last.at + AGAIN_AFTER) return;
    if (!outlook.refusal?.passing && news === last.news && !hasMoved(last.poses, poses)) return;
  }
  busy = true;
  const { value = null, refusal = null } = await ask("preview", request());
  [busy, last] = [false, { key, news, poses, at: performance.now() }];
  if (key === JSON.stringify(request())) Object.assign(outlook, { preview: value, refusal });
}

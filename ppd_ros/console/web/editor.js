// Drawing a layout, by dragging, turning and repeating objects.

import { $, counted, fill, make, toast } from "./dom.js";
import { Draft } from "./draft.js";
import { FINGER, distance, listen, middle, objectAt } from "./gestures.js";
import { act, ask, live } from "./link.js";
import { NOTCH, moved, snapped } from "./patterns.js";
import { Plan } from "./plan.js";
import { AISLE, repeat } from "./repeating.js";
import { isRunning } from "./request.js";

const NUDGE = 0.05; // m for an arrow key
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const NEED_A_CHOICE = ["turn-left", "turn-right", "rows", "ring", "copy", "remove"];

export let plan = null;
let draft = null;
let opened = false;
let chosen = []; // indices of objects
let band = []; // the corners of a selection that is being dragged out
let checked = { poses: null, touching: [] }; // by the console, whose geometry is the judge
let checking = false;

// A run, whoever starts it, takes the plan back.
export const isOpen = () => opened && !isRunning();
export const hasDraft = () => Boolean(draft?.isKept);

/** Opens the drawing, and makes it `poses` if they are given. That too can be undone. */
export function open(poses) {
  opened = true;
  if (poses) change(poses, []);
  document.querySelector("aside").scrollTop = 0;
}

export function headline() {
  const [touching, left] = [checked.touching.length, draft.poses.filter((pose) => !pose).length];
  if (touching) {
    return ["bad", `${counted(touching, "object")} in the way`, "What is red touches something. Move it, or undo."];
  }
  const hint = chosen.length
    ? "Drag to move, or drag the blue handle to turn."
    : "Tap an object, or drag across the floor to choose several.";
  return ["busy", left ? `Drawing: ${left} not on the floor` : "Drawing a layout", hint];
}

export function draw() {
  if (plan?.room !== live.room.plan) {
    plan = new Plan($("drawing"), live.room.plan, ["objects", "band", "badges"]);
    [draft, chosen] = [new Draft(plan.room), []];
  }
  if (!isOpen()) return;
  check();
  const mark = (list, index, word) => (list.includes(index) ? word : "");
  plan.objects("objects", draft.poses, (index) => {
    return `${mark(chosen, index, "chosen")} ${mark(checked.touching, index, "touching")}`;
  });
  plan.areas("band", [[band]]);
  plan.badges("badges", chosen.length ? [{ at: handle(), text: "↻", kind: "handle" }] : []);
  $("undo").disabled = !draft.past.length;
  $("redo").disabled = !draft.future.length;
  for (const id of NEED_A_CHOICE) $(id).disabled = !chosen.length;
  $("save-button").disabled = checked.poses !== draft.poses || checked.touching.length > 0;
  fill("tray", [plan, String(draft.poses.map(Boolean))], () => plan.room.types.map(trayRow));
}

async function check() {
  if (checking || checked.poses === draft.poses) return;
  const { poses } = draft;
  checking = true;
  const { value } = await ask("check", { poses });
  checking = false;
  if (value) checked = { poses, touching: value };
}

const ofType = (type) => [...draft.poses.keys()].filter((index) => plan.typeOf(index) === type);
const offFloor = (type) => ofType(type).filter((index) => !draft.poses[index]);
const centre = () => middle(chosen.map((index) => draft.poses[index]));

function trayRow(type) {
  const left = offFloor(type);
  const placed = ofType(type).filter((index) => draft.poses[index]);
  const spot = plan.room.origin.map((value, axis) => snapped(value + plan.room.size[axis] / 2));
  const add = () => change(draft.poses.with(left[0], [...spot, Math.PI / 2]), [left[0]]);
  return make(
    "div",
    { className: "between" },
    make("span", {}, `${type.name}: ${placed.length} of ${placed.length + left.length}`),
    make("button", { disabled: !placed.length, ariaLabel: `Choose every ${type.name}`, onclick: () => choose(placed) }, "Choose all"),
    make("button", { disabled: !left.length, ariaLabel: `Add a ${type.name}`, onclick: add }, "Add"),
  );
}

/** Where the handle for turning is: ahead of what is chosen. */
function handle() {
  const [at, yaw] = [centre(), draft.poses[chosen[0]][2]];
  const ahead = (pose) => (pose[0] - at[0]) * Math.cos(yaw) + (pose[1] - at[1]) * Math.sin(yaw);
  const extents = chosen.map((index) => ahead(draft.poses[index]) + plan.typeOf(index).bounds[2]);
  const length = Math.max(...extents) + 1.5 * FINGER * plan.pixel;
  return [at[0] + length * Math.cos(yaw), at[1] + length * Math.sin(yaw)];
}

function choose(indices) {
  chosen = indices.filter((index) => draft.poses[index]);
  $("pattern").hidden = true;
}

function change(poses, indices = chosen) {
  draft.begin()(poses);
  choose(indices);
}

function move(motion) {
  if (chosen.length) change(moved(draft.poses, chosen, centre(), motion));
}

function copy() {
  const [poses, copies] = [[...draft.poses], []];
  const edges = chosen.flatMap((index) => [-1, 1].map((side) => poses[index][0] + side * plan.typeOf(index).reach));
  const roomier = centre()[0] < plan.room.origin[0] + plan.room.size[0] / 2 ? 1 : -1;
  const shift = roomier * snapped(Math.max(...edges) - Math.min(...edges) + AISLE / 2);
  for (const index of chosen) {
    const type = plan.typeOf(index);
    const spare = offFloor(type).find((each) => !copies.includes(each));
    if (spare === undefined) return toast(`No ${type.name} is left. Remove one to copy this.`, "bad");
    poses[spare] = poses[index].with(0, poses[index][0] + shift);
    copies.push(spare);
  }
  change(poses, copies);
}

function drag(from, event) {
  const turning = chosen.length > 0 && distance(from, handle()) < FINGER * plan.pixel;
  const index = objectAt(plan, draft.poses, from, event);
  if (!turning && index < 0) return dragBand(from);
  choose(turning || chosen.includes(index) ? chosen : [index]);
  const [{ poses }, at, set] = [draft, centre(), draft.begin()];
  const [x, y, yaw] = poses[turning ? chosen[0] : index];
  const bearing = (point) => Math.atan2(point[1] - at[1], point[0] - at[0]);
  return {
    move(to) {
      const turn = snapped(yaw + bearing(to) - bearing(from), NOTCH) - yaw;
      const shift = [snapped(x + to[0] - from[0]) - x, snapped(y + to[1] - from[1]) - y];
      set(moved(poses, chosen, at, turning ? [0, 0, turn] : [...shift, 0]));
    },
    end() {},
  };
}

function dragBand(from) {
  const between = (value, one, other) => (value - one) * (value - other) <= 0;
  return {
    move(to) {
      const inside = (pose) => pose && [0, 1].every((axis) => between(pose[axis], from[axis], to[axis]));
      band = [from, [from[0], to[1]], to, [to[0], from[1]]];
      choose([...draft.poses.keys()].filter((index) => inside(draft.poses[index])));
    },
    end: () => (band = []),
  };
}

function tap(point, event) {
  const index = objectAt(plan, draft.poses, point, event);
  const others = event.shiftKey ? chosen.filter((each) => each !== index) : [];
  choose(event.shiftKey && chosen.includes(index) ? others : [...others, index]);
}

listen($("drawing"), () => plan, { tap, drag });
$("undo").onclick = () => (draft.undo(), choose(chosen));
$("redo").onclick = () => (draft.redo(), choose(chosen));
$("turn-left").onclick = () => move([0, 0, NOTCH]);
$("turn-right").onclick = () => move([0, 0, -NOTCH]);
$("rows").onclick = () => repeat("Rows", draft, chosen, (indices) => (chosen = indices));
$("ring").onclick = () => repeat("Ring", draft, chosen, (indices) => (chosen = indices));
$("pattern-done").onclick = () => choose(chosen);
$("copy").onclick = copy;
$("remove").onclick = () => change(draft.poses.map((pose, index) => (chosen.includes(index) ? null : pose)));
$("clear").onclick = () => change(draft.poses.map(() => null));
$("from-room").onclick = () => change(live.view.poses, []);
$("close-editor").onclick = () => (opened = false);
$("save").onsubmit = async (event) => {
  event.preventDefault();
  const label = $("save-name").value;
  if (await act("save", { label, poses: draft.poses })) {
    [opened, $("save-name").value] = [false, ""];
    draft.forget();
    toast(`Saved as ${label}. Train, to let the room learn it.`);
  }
};
addEventListener("keydown", (event) => {
  if (!isOpen() || event.target.matches("input, select")) return;
  const { key, shiftKey } = event;
  if (ARROWS[key]) move([...ARROWS[key].map((sign) => sign * NUDGE), 0]);
  else if (key === "Delete") $("remove").click();
  else if (key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey)) $(shiftKey ? "redo" : "undo").click();
  else return;
  event.preventDefault();
});

// The live plan, and the panel on which a run is chosen.

import { $, chooser, counted, fill, make, picture, say, sentences, stepper } from "./dom.js";
import { listen, objectAt } from "./gestures.js";
import { act, live } from "./link.js";
import { Plan } from "./plan.js";
import { choice, isRevised, isRunning, outlook, review, select } from "./request.js";
import * as zones from "./zones.js";

const LAYERS = ["keep-out", "places", "obstacles", "objects", "people", "band", "badges"];
const MOST_CARDS = 6;
const LASTING = 600; // ms; a card for each late pose would make the panel jump about
const ROLE_NOTES = {
  "": "It goes to a place in the layout.",
  pinned: "It stays where it stands, and the others go round it.",
  absent: "The room tidies without it. If it is seen here after all, it stays where it is.",
};

export let plan = null;
let tapped = ""; // the object whose card is open
let troubledSince = new Map();

export function draw(previewing) {
  const { room, status, view } = live;
  if (plan?.room !== room.plan) {
    plan = new Plan($("live"), room.plan, LAYERS);
    tapped = "";
  }
  review(previewing);
  if (!status || view?.poses.length !== room.plan.objects.length) return;
  const troubles = lasting(status.troubles).filter(({ name }) => choice.roles.get(name) !== "absent");
  const ofRun = isRunning() || (status.state === "blocked" && !isRevised());
  const empty = ofRun ? status.empty : (previewing && outlook.preview?.empty) || [];
  drawPlan(troubles, empty, previewing);
  drawTroubles(troubles, empty);
  drawRequest();
  drawNumbers();
  drawObject();
}

function lasting(troubles) {
  const now = performance.now();
  troubledSince = new Map(troubles.map(({ name }) => [name, troubledSince.get(name) ?? now]));
  return troubles.filter(({ name }) => now > troubledSince.get(name) + LASTING);
}

function drawPlan(troubles, empty, previewing) {
  const { poses, places, people } = live.view;
  const names = plan.room.objects.map(({ name }) => name);
  const troubled = new Set(troubles.map(({ name }) => name));
  const role = (index) => choice.roles.get(names[index]) ?? "";
  const goal = isRunning() ? places : previewing ? (outlook.preview?.places ?? []) : [];
  plan.objects("places", goal.map((place, index) => (role(index) ? null : place)));
  plan.objects("objects", poses, (index) => {
    const name = names[index];
    return `${role(index)} ${troubled.has(name) ? "troubled" : ""} ${name === tapped ? "chosen" : ""}`;
  });
  plan.discs("people", people);
  const badges = poses.map((at, index) => {
    if (at && troubled.has(names[index])) return { at, text: "!", kind: "trouble" };
    return at && role(index) && { at, text: role(index) === "pinned" ? "P" : "✕", kind: "role" };
  });
  const gaps = empty.map(({ place }) => ({ at: place, text: "?", kind: "trouble" }));
  plan.badges("badges", [...badges.filter(Boolean), ...gaps, ...zones.draw(plan, previewing)]);
}

function drawTroubles(troubles, empty) {
  const others = empty.filter(({ object }) => !troubles.some(({ name }) => name === object));
  const entries = [...troubles, ...others.map((each) => ({ ...each, gap: each.object }))];
  // Objects that have the same trouble share a card.
  const groups = new Map();
  for (const each of entries) {
    const key = [Boolean(each.gap), each.what];
    groups.set(String(key), [...(groups.get(String(key)) ?? []), each]);
  }
  const cards = [...groups.values()].slice(0, MOST_CARDS);
  const key = JSON.stringify(cards.map((own) => own.map(({ name, gap, what }) => [name, gap, what])));
  fill("troubles", [key, isRunning()], () => cards.map(troubleCard));
}

function troubleCard(entries) {
  const [first] = entries;
  const names = entries.map(({ name, gap }) => name ?? gap);
  const listed = names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
  const onclick = () => names.forEach((name) => choice.roles.set(name, "absent"));
  const unseen = first.remedy.includes("absent") && !isRunning();
  const details = make("details", { className: "note" }, make("summary", {}, "Details"), first.detail);
  const card = make(
    "div",
    { className: "card" },
    make("h2", {}, first.gap ? counted(names.length, "empty place") : listed),
    make("p", {}, sentences(first).replace(/^It\b/, first.gap ? listed : names.length > 1 ? "Each" : "It")),
    unseen && make("button", { onclick }, "Mark absent"),
    first.detail && details,
  );
  card.dataset.tone = "bad";
  return card;
}

function drawRequest() {
  const { plan: room, layouts } = live.room;
  $("request").disabled = isRunning();
  $("no-layouts").hidden = layouts.length > 0;
  $("mess").hidden = !live.simulated;
  $("mess").disabled = isRunning();
  fill("layouts", [layouts], () =>
    layouts.map(([label, poses]) => picture(room, poses, label, "", () => select(label))),
  );
  layouts.forEach(([label], index) => {
    $("layouts").children[index].ariaPressed = label === choice.label;
  });
  fill("exceptions", [JSON.stringify([...choice.roles])], () =>
    [...choice.roles].map(([name, role]) => {
      const onclick = () => choice.roles.delete(name);
      return make("button", { className: "chip", onclick }, `${name}: ${role} ✕`);
    }),
  );
}

function drawNumbers() {
  const { plan: room, layouts } = live.room;
  const places = layouts.find(([label]) => label === choice.label)?.[1] ?? [];
  const mosts = room.types.map((type) => places.filter((at, k) => at && plan.typeOf(k) === type).length);
  // While the page has the say, the fields are left to it.
  fill("numbers", [layouts, choice.label, isRunning()], () => {
    const commonestFirst = [...mosts.keys()].sort((one, other) => mosts[other] - mosts[one]);
    const fields = commonestFirst.map((index) => {
      const [{ name }, max] = [room.types[index], mosts[index]];
      const set = (count) => (count < max ? choice.use.set(name, count) : choice.use.delete(name));
      return max > 1 && stepper(name, { value: choice.use.get(name) ?? max, min: 0, max }, set);
    });
    return fields.some(Boolean) ? [make("h2", {}, "How many"), ...fields] : [];
  });
  const spares = choice.use.size > 0 || places.includes(null) || choice.spare !== "";
  fill("spare", [layouts, choice.label, choice.spare, spares, choice.move], () => {
    const stores = layouts.filter(([label]) => label && label !== choice.label);
    const options = [["", "along the walls"], ...stores.map(([label]) => [label, `to ${label}`])];
    const unmove = { className: "chip", onclick: () => (choice.move = "") };
    return [
      spares && stores.length && chooser("The rest go", options, choice.spare, (to) => (choice.spare = to)),
      choice.move && make("button", unmove, "Moved from where it was taught ✕"),
    ];
  });
}

function drawObject() {
  const role = choice.roles.get(tapped) ?? "";
  $("object").hidden = !tapped;
  say("object-name", tapped);
  say("object-note", isRunning() ? "Stop the room to change this." : ROLE_NOTES[role]);
  for (const button of $("roles").children) {
    button.ariaPressed = button.dataset.role === role;
    button.disabled = isRunning();
  }
}

listen($("live"), () => plan, {
  drag: zones.drag,
  tap(point, event) {
    tapped = plan.room.objects[objectAt(plan, live.view?.poses ?? [], point, event)]?.name ?? "";
    if (tapped) dispatchEvent(new Event("tapped"));
  },
});
for (const button of $("roles").children) {
  const { role } = button.dataset;
  button.onclick = () => (role ? choice.roles.set(tapped, role) : choice.roles.delete(tapped));
}
$("object-close").onclick = () => (tapped = "");
$("mess").onclick = () => act("mess");

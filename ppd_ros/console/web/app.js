// The frame of the page: the banner, the tabs, and the buttons that are always in sight.

import { $, counted, duration, say, sentences } from "./dom.js";
import * as editor from "./editor.js";
import { act, connect, isOnline, isStale, live, pictureAge } from "./link.js";
import { isRevised, isRunning, outlook, request } from "./request.js";
import * as teaching from "./teaching.js";
import * as tidying from "./tidying.js";
import { isDrawing } from "./zones.js";

const CHECK_EVERY = 200; // ms, so that a silent console shows
const ZOOM = 1.6;
let tab = "tidy";
let starting = false;

/** The banner's tone, headline and second line. */
function headline() {
  const { status } = live;
  if (live.locked) {
    return ["bad", "This page is locked", "Scan the QR code, or open the link that the console shows."];
  }
  if (!isOnline()) {
    if (!status) return ["quiet", "Connecting…", ""];
    return ["bad", "No connection", "A run that this page started pauses by itself. Trying again…"];
  }
  if (!status || !live.view) return ["care", "Looking for the room…", "Is its controller running?"];
  if (isStale()) {
    return ["bad", "The room does not answer", "If anything is moving, use the emergency stop."];
  }
  if (isDrawing()) return ["busy", "Keep out", "Drag across the plan where nothing may go."];
  const count = `${status.placed} of ${status.total} in place`;
  if (status.state === "tidying") {
    const left = `about ${duration(status.seconds_left)} left`;
    return ["busy", status.label ? `Tidying to ${status.label}` : "Tidying", `${count}, ${left}`];
  }
  if (status.state === "paused") {
    if (status.reason === "on request") return ["care", "Paused", `${count}. Press Resume to go on.`];
    const next = status.held ? "" : " It goes on by itself.";
    return ["care", "Paused", sentences(status.advice) + next];
  }
  if (editor.isOpen()) return editor.headline();
  if (tab === "teach") return ["quiet", "Teach", "Push the room into shape and save it, or draw a layout."];
  const { preview, refusal } = outlook;
  if (status.state === "blocked" && !isRevised()) {
    return ["bad", `Not finished: ${count}`, sentences(status.advice)];
  }
  const justFinished = status.state === "tidy" && refusal?.detail.includes("being stopped");
  if (refusal && !justFinished) {
    const stopped = status.state === "stopped" && (refusal.passing || refusal.detail.includes("emergency"));
    return ["care", stopped ? "Stopped" : "Cannot start yet", sentences(refusal)];
  }
  if (preview?.obstruction) return ["care", "Something is in the way", sentences(preview.advice)];
  const name = preview?.label || "the dashed places";
  const waits = preview?.crowded ? ", or longer if things have to queue" : "";
  const next = preview?.seconds ? `About ${duration(preview.seconds)} to tidy to ${name}${waits}.` : "";
  if (status.state === "tidy" && !next) {
    const done = `${counted(status.total, "object")} in place after ${duration(status.seconds)}.`;
    return ["good", status.label ? `Tidy: ${status.label}` : "Tidy", done];
  }
  if (preview && !next) return ["good", "Already tidy", "Everything is in its place."];
  if (status.state === "stopped") return ["quiet", "Stopped", next || "Nothing moves until Start."];
  return ["good", "Ready", next || "Choose a layout."];
}

function draw() {
  const [tone, title, text] = headline();
  const [stale, running, editing] = [isStale(), isRunning(), editor.isOpen()];
  $("banner").dataset.tone = tone;
  say("headline", title);
  say("subline", text);
  say("room-name", live.simulated ? "Simulated room" : (live.room?.name ?? ""));
  $("invite").hidden = !live.invitation;
  $("progress").hidden = !running;
  $("progress").value = live.status?.progress ?? 0;

  $("stage").classList.toggle("stale", stale);
  $("stale").hidden = !(stale && live.view) || editing;
  if (stale && live.view) say("stale-for", `It was taken ${duration(pictureAge())} ago.`);

  const held = running && live.status.held;
  const blind = stale || editing; // nothing is set going by someone who cannot see the room
  $("start").hidden = held;
  $("start").disabled = blind || running || starting || tab !== "tidy" || !outlook.preview;
  $("resume").hidden = !held;
  $("resume").disabled = blind;
  $("pause").disabled = held || !(running || starting);

  document.body.classList.toggle("roomless", !live.room);
  $("tabs").hidden = $("live").hidden = editing;
  $("drawing").hidden = $("editor").hidden = !editing;
  for (const name of ["tidy", "teach"]) {
    $(name).hidden = editing || name !== tab;
    $(`tab-${name}`).ariaPressed = name === tab;
  }
  if (live.room) {
    tidying.draw(tab === "tidy" && !editing);
    teaching.draw();
    editor.draw();
  }
}

function open(name) {
  tab = name;
  document.querySelector("aside").scrollTop = 0;
}

$("tab-tidy").onclick = () => open("tidy");
$("tab-teach").onclick = () => open("teach");
addEventListener("taught", () => open("tidy"));
addEventListener("tapped", () => open("tidy"));

$("start").onclick = async () => {
  if (starting) return;
  [starting, $("toast").hidden] = [true, true];
  await act("start", request());
  starting = false;
};
$("resume").onclick = () => act("resume");
// On the press itself, so that a finger which slides still halts the room. Keys give only clicks.
for (const halt of ["pause", "stop"]) {
  $(halt).onpointerdown = () => $(halt).disabled || act(halt);
  $(halt).onclick = ({ detail }) => detail || act(halt);
}
addEventListener("keydown", ({ key }) => key === "Escape" && isRunning() && act("stop"));

const shownPlan = () => (editor.isOpen() ? editor : tidying).plan;
$("zoom-in").onclick = () => shownPlan()?.zoom(ZOOM);
$("zoom-out").onclick = () => shownPlan()?.zoom(1 / ZOOM);
$("invite").onclick = () => {
  $("code").src = live.invitation;
  $("invitation").show(); // not modal, which would put Stop out of reach
};

// These come after the elements' own handlers, so the next input meets a page that is up to date.
for (const input of ["click", "change", "keydown", "wheel", "pointerup", "pointercancel"]) {
  addEventListener(input, draw);
}
$("stage").onpointermove = ({ buttons }) => buttons && draw();

connect(draw);
setInterval(() => isOnline() || draw(), CHECK_EVERY);

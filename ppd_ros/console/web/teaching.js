// The panel on which layouts are saved and learned.

import { $, counted, duration, fill, picture, say, toast } from "./dom.js";
import * as editor from "./editor.js";
import { act, live } from "./link.js";
import { choice, isRunning, request } from "./request.js";

const STAGES = {
  reading: "Reading the layouts",
  rules: "Learning where things go",
  steering: "Practising the drive",
  checking: "Trying it on simulated messes",
};
let loading = false;

const isKnown = (label) => live.room.layouts.some(([own]) => own.toLowerCase() === label.toLowerCase());

export function draw() {
  const { saved, room } = live;
  $("no-file").hidden = Boolean(saved);
  $("lessons").hidden = !saved;
  if (!saved) return;
  $("lessons").disabled = isRunning();
  say("draw", editor.hasDraft() ? "Go on with your drawing" : "Draw a layout");
  fill("saved", [room, JSON.stringify(saved.layouts.map(([label, , count]) => [label, count]))], () =>
    saved.layouts.map(([label, poses, count]) => {
      const note = isKnown(label) ? counted(count, "example") : "not learned yet";
      return picture(room.plan, poses, label, note, () => editor.open(poses));
    }),
  );
  const hint = saved.layouts.length ? "Tap one to draw from it. " : "";
  say("file", saved.problem || `${hint}Layouts are kept in ${saved.file}`);
  drawTraining();
}

function drawTraining() {
  const { saved, training } = live;
  const busy = Boolean(training) && !["done", "failed"].includes(training.stage);
  const usable = !busy && Boolean(saved.trained) && !saved.used;
  say("learning-text", busy ? progress(training) : verdict());
  say("learning-note", saved.used ? `To keep them after a restart, start with ${saved.trained}` : "");
  $("learning-progress").hidden = $("cancel-training").hidden = !busy;
  if (busy) Object.assign($("learning-progress"), { max: training.most, value: training.seconds });
  $("train").hidden = busy;
  $("train").disabled = !saved.layouts.length;
  $("train").classList.toggle("primary", !saved.trained);
  say("train", saved.trained ? "Train again" : "Train");
  $("use").hidden = !usable;
  $("use").disabled = loading;
}

function progress({ stage, seconds, most }) {
  return `${STAGES[stage] ?? "Learning"}… at most ${duration(most - seconds)} more.`;
}

function verdict() {
  const { saved, training } = live;
  if (training?.stage === "failed") return `Training has failed: ${training.problem}`;
  if (saved.used) return "The room knows all of these layouts.";
  if (saved.trained) {
    if (!training) return "These layouts have been learned, and are not in use yet.";
    if (!training.runs) return "Learned. There was no time left to try it in simulation.";
    return `Learned. In simulation it tidied ${training.passed} of ${training.runs} messes.`;
  }
  if (!saved.layouts.length) return "Save a layout first.";
  return "The room learns these layouts in simulation. Nothing moves meanwhile.";
}

$("capture").onsubmit = async (event) => {
  event.preventDefault();
  const label = $("capture-name").value;
  if (await act("capture", { label, absent: request().absent })) {
    $("capture-name").value = "";
    toast(`Saved as ${label}.`);
  }
};
$("draw").onclick = () => editor.open(editor.hasDraft() ? null : live.view?.poses);
$("train").onclick = () => act("train");
$("cancel-training").onclick = () => act("cancel training");
$("use").onclick = async () => {
  const [newest] = live.saved.layouts.findLast(([label]) => !isKnown(label)) ?? [choice.label];
  loading = true;
  if (await act("use")) {
    dispatchEvent(new CustomEvent("taught", { detail: newest }));
    toast("The new layouts are ready to use.");
  }
  loading = false;
};

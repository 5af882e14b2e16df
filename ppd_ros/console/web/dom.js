// Building the page. Text only ever goes in as text, so no label or name can become markup.

import { Plan } from "./plan.js";

const TOAST_FOR = { good: 3000, bad: 8000 }; // ms
const shown = new WeakMap();
let toastTimer;
let pressed = null; // a button whose click is still to come

// A tap gives these too, just before its click. Nothing is drawn between mouseup and click.
addEventListener("mousedown", ({ target, button }) => (pressed = button ? null : target.closest("button")));
addEventListener("mouseup", () => (pressed = null));

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Builds the children anew when `key` changes, but not while one is pressed: its click would be lost. */
export function fill(id, key, build) {
  const [element, before] = [$(id), shown.get($(id))];
  if (before?.length === key.length && key.every((each, index) => each === before[index])) return;
  if (element.contains(pressed)) return;
  shown.set(element, key);
  element.replaceChildren(...build().filter(Boolean));
}

export function toast(text, tone = "good") {
  say("toast", text);
  $("toast").dataset.tone = tone;
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), TOAST_FOR[tone]);
}

export const sentences = ({ what, remedy }) => `${what} ${remedy}`.trim();
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 1);
  return whole < 90 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/** A button with the picture of a layout. */
export function picture(room, poses, label, note, onclick) {
  const box = make("div", { ariaHidden: "true" });
  new Plan(box, room, ["objects"], { bare: true }).objects("objects", poses);
  const caption = make("span", {}, label || "No name");
  return make("button", { onclick }, box, caption, note && make("span", { className: "note" }, note));
}

/** A number between − and +. */
export function stepper(label, { value, min, max, step = 1 }, changed) {
  const input = make("input", { type: "number", min, max, step: "any", value, ariaLabel: label });
  function take(wanted) {
    if (Number.isFinite(wanted)) value = Math.min(Math.max(wanted, min), max);
    input.value = value = Number(value.toFixed(step < 1 ? 2 : 0));
    changed(value);
  }
  input.onchange = () => take(input.valueAsNumber);
  const button = (sign, word, by) =>
    make("button", { ariaLabel: `${label}: ${word}`, onclick: () => take(value + by) }, sign);
  const parts = [button("−", "less", -step), input, button("+", "more", step)];
  return field(label, make("div", { className: "stepper" }, ...parts));
}

/** A choice among `options`, each [value, text]. */
export function chooser(label, options, value, changed) {
  const each = options.map(([own, text]) => make("option", { selected: own === value }, text));
  const onchange = ({ target }) => changed(options[target.selectedIndex][0]);
  return field(label, make("select", { ariaLabel: label, onchange }, ...each));
}

function field(label, control) {
  return make("div", { className: "between" }, make("span", {}, label), control);
}

// Keep-out zones: drawing and lifting them. They are the node's, so every page has the same.

import { $, fill, make, say } from "./dom.js";
import { act, live } from "./link.js";

let armed = false;
let band = []; // the corners of the one that is being drawn

export const isDrawing = () => armed;

export function draw(plan, shown) {
  const { obstacles, keep_out: keepOut, zones } = live.floor;
  const named = Object.entries(zones);
  armed &&= shown;
  plan.areas("obstacles", obstacles);
  plan.areas("keep-out", keepOut);
  plan.areas("band", [[band]]);
  say("draw-zone", armed ? "Cancel" : "Draw a keep-out zone");
  fill("zones", [JSON.stringify(Object.keys(zones))], () =>
    named.map(([name]) =>
      make("button", { className: "chip", onclick: () => act("lift", { name }) }, `Lift ${name}`),
    ),
  );
  return named.map(([name, [left, , , top]]) => {
    return { at: [left, top], text: name.split(" ").at(-1).slice(0, 2), kind: "zone" };
  });
}

export function drag(from) {
  if (!armed) return null;
  return {
    move: (to) => (band = [from, [from[0], to[1]], to, [to[0], from[1]]]),
    async end(finished) {
      armed = !finished;
      if (finished) await act("keep out", { corners: [...from, ...band[2]] });
      band = [];
    },
  };
}

$("draw-zone").onclick = () => (armed = !armed);

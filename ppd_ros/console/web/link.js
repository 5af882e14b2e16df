// The connection to the console. Nothing that is asked waits for it to come back.

import { sentences, toast } from "./dom.js";

const STALE_AFTER = 1; // s
const GIVE_UP_AFTER = 5; // s of silence, after which the socket is opened anew
const RETRY = 1000; // ms
const WRONG_SECRET = 4401;
const OFFLINE = {
  what: "This page has no connection to the room.",
  remedy: "If anything is moving, use the emergency stop.",
  detail: "",
  passing: true,
};

/** What the console last said: the fields of its frames. */
export const live = { room: null, status: null, view: null, age: Infinity, locked: false };

const waiting = new Map();
let socket = null;
let asked = 0;
let heardAt = -Infinity;

const silence = () => (performance.now() - heardAt) / 1000;
export const pictureAge = () => live.age + silence();
export const isStale = () => pictureAge() > STALE_AFTER;
export const isOnline = () => socket?.readyState === WebSocket.OPEN && silence() <= STALE_AFTER;

/** Calls `draw` after each frame. The console hears of it, and a run goes on only while it does. */
export function connect(draw) {
  if (location.hash) {
    localStorage.setItem("secret", decodeURIComponent(location.hash.slice(1)));
    history.replaceState(null, "", location.pathname);
  }
  const address = new URL("socket", location.href.replace(/^http/, "ws"));
  const own = (socket = new WebSocket(address));
  let timer;
  function lose({ code } = {}) {
    clearTimeout(timer);
    own.onclose = own.onmessage = null;
    own.close();
    live.locked = code === WRONG_SECRET;
    for (const settle of waiting.values()) settle({ refusal: OFFLINE });
    waiting.clear();
    setTimeout(() => connect(draw), RETRY);
  }
  function expect() {
    clearTimeout(timer);
    timer = setTimeout(lose, GIVE_UP_AFTER * 1000);
  }
  own.onopen = () => own.send(localStorage.getItem("secret") ?? "");
  own.onclose = lose;
  own.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    expect();
    if (message.frame) {
      heardAt = performance.now();
      Object.assign(live, message.frame, { locked: false });
      draw();
      own.send("seen");
    } else if (message.id) {
      waiting.get(message.id)(message);
      waiting.delete(message.id);
    } else Object.assign(live, message);
  };
  expect();
}

/** Resolves to {value} or {refusal}. */
export function ask(action, values = {}) {
  if (socket.readyState !== WebSocket.OPEN) return Promise.resolve({ refusal: OFFLINE });
  socket.send(JSON.stringify({ id: ++asked, do: action, with: values }));
  return new Promise((settle) => waiting.set(asked, settle));
}

/** Asks, shows a refusal, and resolves to whether it was done. */
export async function act(action, values) {
  if (!isOnline()) toast(sentences(OFFLINE), "bad");
  const { refusal } = await ask(action, values);
  if (refusal) toast(sentences(refusal), "bad");
  return !refusal;
}

// The banner at the top, and the way in which errors reach it.

import * as api from "./api.js";
import { $, setText } from "./dom.js";

// By cause, so that one trouble's end does not hide another.
const messages = new Map();
let reopen;

export function whenServerChanges(action) {
  reopen = action;
}

export function say(cause, message) {
  messages.delete(cause);
  if (message) messages.set(cause, message);
  $("trouble").hidden = messages.size === 0;
  setText("trouble-text", [...new Set(messages.values())].join(" "));
}

export function clearTrouble() {
  for (const cause of [...messages.keys()]) say(cause, "");
}

export function report(error, cause = "action") {
  if (error.name === "AbortError") return;
  if (error.status === api.ANOTHER_SERVER) reopen();
  else if (error.status === api.UNAUTHORISED) askForToken();
  else say(cause, error.message);
}

function askForToken() {
  $("main").hidden = true;
  $("login").hidden = false;
  $("wrong").textContent = api.hasToken() ? "That token was refused." : "";
  $("token").select();
}

// Listen for an event, and show whatever goes wrong in handling it.
export function on(target, type, action) {
  target.addEventListener(type, async (event) => {
    try {
      await action(event);
    } catch (error) {
      report(error);
    }
  });
}

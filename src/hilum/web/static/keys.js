// The keyboard, and moving from film to film.

import { $ } from "./dom.js";
import * as actions from "./review-actions.js";
import { CHOICE_KEYS } from "./review-card.js";
import { changed, select, state } from "./state.js";
import { on } from "./trouble.js";
import { adjust } from "./viewer.js";

const NUDGE = 40; // pixels of dragging that Shift and an arrow stand for
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

export function pick(film) {
  state.source.picked();
  select(film);
}

export function step(by) {
  const place = state.listed.indexOf(state.current) + by;
  pick(state.listed[Math.max(0, Math.min(state.listed.length - 1, place))]);
}

function nextHeatMap() {
  $("heat-for").selectedIndex = state.model.findings ? ($("heat-for").selectedIndex + 1) % $("heat-for").length : 0;
  changed();
}

function nudge([x, y]) {
  if ($("windowing").checked) adjust((view) => view.windowBy(NUDGE * x, NUDGE * y));
  else adjust((view) => view.panBy(-NUDGE * x, -NUDGE * y));
}

const click = (id) => () => $(id).click();

const LOOKING = {
  arrowdown: () => step(1),
  arrowup: () => step(-1),
  j: () => step(1),
  k: () => step(-1),
  home: () => step(-Infinity),
  end: () => step(Infinity),
  h: click("show-heat"),
  l: click("show-outline"),
  m: nextHeatMap,
  i: click("invert"),
  w: click("windowing"),
  z: click("actual"),
  r: click("reset"),
  "+": click("zoom-in"),
  "=": click("zoom-in"),
  "-": click("zoom-out"),
};

// These do not repeat when held down, or one slip would label a run of films.
const REVIEWING = {
  ...Object.fromEntries(CHOICE_KEYS.map((key, place) => [key, () => actions.choose(state.model.classes[place])])),
  0: actions.chooseNoFinding,
  enter: actions.confirmProposal,
  s: actions.skip,
  u: actions.undo,
  n: () => $("note").focus(),
  delete: actions.clearReview,
};

// A key is left to the control that has the focus, where that control has a use for it.
function isTaken({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.closest("form, #note")) return true;
  if (key === "Enter") return Boolean(target.closest("button, a, select"));
  return /^(Arrow|Home|End)/.test(key) && Boolean(target.closest("select, .side"));
}

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (event.shiftKey && ARROWS[key]) return () => nudge(ARROWS[key]);
  const mayReview = !$("review").hidden && !event.repeat && !event.target.closest("select");
  return LOOKING[key] ?? (mayReview && REVIEWING[key]);
}

on(document, "keydown", (event) => {
  const action = event.key && state.current && !isTaken(event) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  return action();
});

// A control that was used with the mouse gives up the focus, so that the next key goes to the film and not to it.
let usesPointer = false;
on(document, "pointerdown", () => (usesPointer = true));
on(document, "keydown", () => (usesPointer = false));
on(document, "click", ({ target }) => usesPointer && target.closest("button")?.blur());
on(document, "change", ({ target }) => usesPointer && target.closest("select")?.blur());

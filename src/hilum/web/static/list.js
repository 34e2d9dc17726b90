// The list. Only the rows in view exist, so that ten thousand films cost no more than twenty.

import { $, make } from "./dom.js";
import { rowContent } from "./row.js";
import { changed, mayShowAnswer, state } from "./state.js";

const ROW_HEIGHT = 54;

const rows = new Map(); // film → { element, drawnFrom }
let revealed = {};

export function filmsInView() {
  const { scrollTop, clientHeight } = $("scroller");
  return state.listed.slice(Math.floor(scrollTop / ROW_HEIGHT), Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
}

export function filmOf(element) {
  const row = element.closest("li");
  return [...rows.keys()].find((film) => rows.get(film).element === row);
}

export function drawList() {
  $("list").style.height = `${state.listed.length * ROW_HEIGHT}px`;
  revealCurrent();
  const inView = filmsInView();
  for (const [film, { element }] of rows) {
    if (inView.includes(film)) continue;
    element.remove();
    rows.delete(film);
  }
  const first = state.listed.indexOf(inView[0]);
  inView.forEach((film, offset) => {
    const element = drawRow(film, first + offset);
    const there = $("list").children[offset] ?? null;
    if (there !== element) $("list").insertBefore(element, there);
  });
  $("list").setAttribute("aria-activedescendant", rows.get(state.current)?.element.id ?? "");
}

// The list follows the current film when it changes or moves, and otherwise stays where it was scrolled to.
function revealCurrent() {
  const place = state.listed.indexOf(state.current);
  if (state.current === revealed.film && place === revealed.place) return;
  revealed = { film: state.current, place };
  const scroller = $("scroller");
  const lowest = (place + 1) * ROW_HEIGHT - scroller.clientHeight;
  scroller.scrollTop = Math.min(place * ROW_HEIGHT, Math.max(scroller.scrollTop, lowest));
}

function drawRow(film, place) {
  if (!rows.has(film)) rows.set(film, { element: make("li", ""), drawnFrom: [] });
  const row = rows.get(film);
  const { element } = row;

  // Content that is replaced under the pointer would lose the click, so it is replaced only when it differs.
  const sortedBy = state.source.sortedBy();
  const facts = [film.caption, film.answer, film.review, film.ticked, mayShowAnswer(film), sortedBy];
  const differs = facts.some((fact, index) => fact !== row.drawnFrom[index]);
  if (differs) element.replaceChildren(...rowContent(film, sortedBy));
  row.drawnFrom = facts;

  element.id = `row-${place}`;
  element.role = "option";
  element.title = film.name;
  element.ariaSelected = film === state.current;
  element.ariaPosInSet = place + 1;
  element.ariaSetSize = state.listed.length;
  element.style.top = `${place * ROW_HEIGHT}px`;
  element.style.height = `${ROW_HEIGHT}px`;
  return element;
}

$("scroller").addEventListener("scroll", changed);
window.addEventListener("resize", changed);

// The worklist: what is in it, in what order, and what the controls do.

import * as api from "./api.js";
import { dropped, named } from "./dropped.js";
import { $, answered, makeRow, showAnswer, showChance, showLayers, showModel } from "./show.js";

let model;
let films = []; // { answer, row }, in the order added, which the CSV keeps
let ranked = []; // the same, as listed
let waiting = [];
let sending = null; // an AbortController, while films are on their way
let current;
let chosen = false; // until the user picks a film, the first in the list is shown

async function start() {
  $("trouble").hidden = true;
  model = await api.about();
  showModel(model);
  $("login").hidden = true;
  $("main").hidden = false;
  update();
  await send();
}

function report(error) {
  if (error.status === 401) {
    $("main").hidden = true;
    $("login").hidden = false;
    $("wrong").textContent = api.hasToken() ? "That token was refused." : "";
    $("token").select();
  } else {
    $("trouble").hidden = false;
    $("trouble-text").textContent = error.message;
  }
}

function add(files) {
  waiting.push(...files);
  return send();
}

async function send() {
  if (sending || !waiting.length) return;
  const { signal } = (sending = new AbortController());
  $("trouble").hidden = true;
  try {
    while (waiting.length) {
      update();
      const answer = await api.predict(waiting[0], signal);
      if (signal.aborted) return;
      waiting.shift(); // only now, so that a film is still there to try again
      const film = { answer, row: makeRow(answer, model) };
      film.row.addEventListener("click", () => choose(film));
      films.push(film);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    if (!signal.aborted) sending = null;
    update();
  }
}

function clear() {
  sending?.abort();
  [films, waiting, sending, chosen] = [[], [], null, false];
  $("list").replaceChildren();
  $("trouble").hidden = true;
  update();
  $("add").focus();
}

function update() {
  const name = model.classes[$("sort").selectedIndex];
  const chance = ({ answer }) => (answered(answer) ? answer.probabilities[name] : -1);
  ranked = films.toSorted((a, b) => chance(b) - chance(a));
  ranked.forEach((film, place) => {
    showChance(film.row, chance(film));
    const there = $("list").children[place] ?? null;
    if (there !== film.row) $("list").insertBefore(film.row, there); // moving a row would drop its focus
  });
  select(chosen ? current : ranked[0]);

  const total = films.length + waiting.length;
  const counts = ["uncertain", "rejected", "unreadable"]
    .map((status) => [films.filter(({ answer }) => answer.status === status).length, status])
    .filter(([count]) => count)
    .map((pair) => pair.join(" "));
  const all = `${waiting.length ? `${films.length} of ` : ""}${total} file${total === 1 ? "" : "s"}`;
  $("tally").textContent = total ? [all, ...counts].join(" · ") : "No films yet.";
  $("tally").ariaBusy = Boolean(sending);
  Object.assign($("progress"), { hidden: !waiting.length, max: total || 1, value: films.length });
  $("csv").disabled = !films.length || waiting.length > 0;
  $("clear").disabled = !total;
}

function select(film) {
  if (film !== current) showAnswer(film?.answer, model);
  current = film;
  for (const { row } of films) Object.assign(row, { ariaSelected: row === film.row, tabIndex: row === film.row ? 0 : -1 });
  $("place").textContent = `${ranked.indexOf(film) + 1} of ${ranked.length}`;
}

function choose(film) {
  chosen = true;
  select(film);
}

function step(by) {
  if (!current) return;
  choose(ranked[Math.max(0, Math.min(ranked.length - 1, ranked.indexOf(current) + by))]);
  const list = $("list"), row = current.row;
  if (list.contains(document.activeElement)) row.focus({ preventScroll: true });
  // Only the list scrolls: on a narrow screen the page would carry the film out of sight.
  list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
}

async function download() {
  const href = URL.createObjectURL(await api.csv(films.map(({ answer }) => answer)));
  Object.assign(document.createElement("a"), { href, download: "predictions.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const KEYS = {
  arrowdown: () => step(1),
  arrowup: () => step(-1),
  j: () => step(1),
  k: () => step(-1),
  home: () => step(-Infinity),
  end: () => step(Infinity),
  h: () => $("show-heat").click(),
  l: () => $("show-outline").click(),
};

function press(event) {
  const action = KEYS[event.key?.toLowerCase()];
  const elsewhere = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("select, form");
  const scrolls = event.key?.length > 1 && event.target.closest(".side");
  if (!action || !current || elsewhere || scrolls) return;
  event.preventDefault();
  action();
}

function on(target, type, action) {
  target.addEventListener(type, async (event) => {
    try {
      await action(event);
    } catch (error) {
      report(error);
    }
  });
}

on($("login"), "submit", (event) => {
  event.preventDefault();
  api.setToken($("token").value.trim());
  return start();
});
on($("retry"), "click", start);
on($("add"), "click", () => $("files").click());
on($("empty"), "click", () => $("files").click());
on($("files"), "change", ({ target }) => {
  const files = named(target.files);
  target.value = ""; // so that the same file can be chosen again
  return add(files);
});
on($("csv"), "click", download);
on($("clear"), "click", clear);
on($("sort"), "change", update);
on($("tools"), "change", showLayers);
on($("previous"), "click", () => step(-1));
on($("next"), "click", () => step(1));
on(document, "keydown", press);
on(document, "dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
on(document, "dragleave", () => document.body.classList.remove("dragging"));
on(document, "drop", async (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (model) await add(await dropped(event.dataTransfer));
});
start().catch(report);

// Films that are dropped on the page. They are sent one at a time, so that one bad file costs only itself.

import * as api from "./api.js";
import { giveCaptions } from "./captions.js";
import { $, download, setText } from "./dom.js";
import { dropped, named } from "./dropped.js";
import { previewPixels } from "./pixels.js";
import { changed, emptyList, select, state } from "./state.js";
import { on, report, say } from "./trouble.js";
import { count, hasLabel, number } from "./words.js";

const GONE = "the browser cannot open it; if it was moved, renamed or changed, add it again";
const TOO_LARGE = 413;
const SERVER_FAULTS = [400, 408, 500]; // the film may be sound, and the next one may get through

let opening;
let waiting = []; // films without an answer yet
let sending = null; // an AbortController, while films are on their way
let newest = []; // the films added last; until the reader picks one, the first of them in the list is shown

export const uploads = {
  hasThumbnails: true,
  pulse: api.pulse,
  sortedBy: () => state.model.classes[$("sort").selectedIndex],
  answer: async (film) => film.answer,
  picked: () => (newest = []),
  open,
  retry,
  sort,
  draw,
  pixels,
  csv: async () => download(await api.csv(answered().map((film) => film.answer)), "predictions.csv"),
};

const hasFailed = (film) => film.answer.status === "failed";
const answered = () => state.films.filter((film) => !hasFailed(film));
const isInUse = () => state.source === uploads;
const total = () => state.films.length + waiting.length;

// The answers of an earlier server are dropped, and their films are sent again.
function open(news, earlierFilms) {
  const kept = earlierFilms.filter((film) => film.file !== undefined);
  waiting = [...kept, ...waiting].map(({ file, name, place }) => ({ file, name, place }));
  stop();
  opening = news;
  newest = [...waiting];
  const { classes, positive } = state.model;
  $("sort").replaceChildren(...classes.map((name) => new Option(`Probability of ${name}`, name)));
  $("sort").selectedIndex = Math.max(0, classes.indexOf(positive));
  send();
}

function stop() {
  sending?.abort();
  sending = null;
  emptyList();
}

function add(files) {
  newest = files.map((file, offset) => ({ ...file, place: total() + offset }));
  waiting = waiting.concat(newest);
  send();
}

function retry() {
  waiting = [...state.films.filter(hasFailed), ...waiting];
  state.films = answered();
  sort();
  send();
}

async function send() {
  changed();
  if (sending || !waiting.length) return;
  const { signal } = (sending = new AbortController());
  say("upload", "");
  try {
    while (waiting.length) {
      const film = waiting[0];
      const answer = await answerFor(film, signal);
      signal.throwIfAborted();
      film.answer = { ...answer, file: film.name };
      waiting.splice(waiting.indexOf(film), 1); // only now, so that a film is still there to try again
      state.films.push(film);
      sort();
    }
  } catch (error) {
    report(error, "upload");
  }
  if (!signal.aborted) sending = null;
  changed();
}

async function answerFor({ file }, signal) {
  const without = (status, reason) => ({ status, label: "", reason, probabilities: {}, uncertain: [] });
  const limit = `larger than the limit of ${opening.most_bytes / 1e6} MB an upload; give it to hilum serve as FILMS`;
  if (file?.size > opening.most_bytes) return without("unreadable", limit);
  // The file is read first, because `fetch` reports a missing file just as it does a missing server.
  const bytes = await file?.arrayBuffer().catch(() => null);
  if (!bytes) return without("unreadable", GONE);
  try {
    return await api.predict(bytes, signal);
  } catch (error) {
    if (error.status === TOO_LARGE) return without("unreadable", limit);
    if (SERVER_FAULTS.includes(error.status)) return without("failed", error.message);
    throw error;
  }
}

// The server keeps nothing, so a film is sent again for its full resolution. Failing that, its preview will do.
async function pixels({ file, answer }, signal) {
  if (!answer.pictures) return null;
  try {
    return await api.uploadedPixels(await file.arrayBuffer(), signal);
  } catch {
    signal.throwIfAborted();
    return previewPixels(answer.pictures.film);
  }
}

function sort() {
  const name = uploads.sortedBy();
  const chance = ({ answer }) => (hasLabel(answer) ? answer.probabilities[name] : -1);
  state.films.sort((a, b) => a.place - b.place);
  state.listed = state.films.toSorted((a, b) => chance(b) - chance(a));
  giveCaptions(state.films);
  const isNew = new Set(newest);
  const kept = state.films.includes(state.current) ? state.current : state.listed[0];
  select(state.listed.find((film) => isNew.has(film)) ?? kept);
}

function draw() {
  const failed = state.films.filter(hasFailed).length;
  const which = `The server gave no answer for ${count(failed, "file")}, which the CSV leaves out.`;
  say("failed", failed ? which : "");

  const parts = [`${waiting.length ? `${number(state.films.length)} of ` : ""}${count(total(), "file")}`];
  for (const status of ["uncertain", "rejected", "unreadable"]) {
    const having = state.films.filter(({ answer }) => answer.status === status).length;
    if (having) parts.push(`${number(having)}\u00a0${status}`);
  }
  setText("tally", total() ? parts.join(" · ") : "No films yet.");
  $("tally").ariaBusy = Boolean(sending);
  Object.assign($("progress"), { hidden: !waiting.length, max: total() || 1, value: state.films.length });
  $("csv").disabled = !answered().length || waiting.length > 0;
  $("clear").disabled = !total();
}

function clear() {
  if (!confirm(`Remove ${count(total(), "file")} and the answers from this list?`)) return;
  waiting = [];
  stop();
  say("upload", "");
  $("add").focus();
}

function isClutter(name) {
  const lower = name.toLowerCase();
  return opening.clutter.includes(lower) || opening.clutter_starts.some((start) => lower.startsWith(start));
}

on($("add"), "click", () => $("files").click());
on($("empty"), "click", () => $("files").click());
on($("clear"), "click", clear);
on($("files"), "change", ({ target }) => {
  add(named(target.files));
  target.value = ""; // so that the same file can be chosen again
});
on(document, "dragover", (event) => {
  event.preventDefault(); // or the browser would leave the page to show the file
  document.body.classList.toggle("dragging", isInUse());
});
on(document, "dragleave", () => document.body.classList.remove("dragging"));
on(document, "drop", async (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (isInUse()) add(await dropped(event.dataTransfer, isClutter));
  else if (state.source) say("action", "This page lists only the films that hilum serve was started with.");
});
// This list lives in the tab alone, so the browser asks before it leaves.
on(window, "beforeunload", (event) => {
  if (isInUse() && total()) event.preventDefault();
});

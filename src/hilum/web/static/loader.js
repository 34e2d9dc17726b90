// Fetches the current film and its neighbours, so that the next one is there before it is asked for.

import { pyramid } from "./pixels.js";
import { changed, mayShowAnswer, state } from "./state.js";
import { report, say } from "./trouble.js";

const NEIGHBOURS = [0, 1, 2, -1]; // places from the current film, the most urgent first

const kept = new Map(); // film → { pictures, hasAnswer, failed, stop }

// The film's pyramid. It is null for a file that is no picture, and undefined until that is known.
export const picturesOf = (film) => kept.get(film)?.pictures;

export const hasFailed = (film) => Boolean(kept.get(film)?.failed);

export function loadAgain() {
  for (const [film, entry] of kept) {
    if (entry.failed || entry.pictures?.[0].isPreview) forget(film);
  }
  changed();
}

// This is called after every change, and so again whenever a request ends.
export function loadNearby() {
  const place = state.listed.indexOf(state.current);
  const nearby = NEIGHBOURS.map((offset) => state.listed[place + offset]).filter((film) => film && place >= 0);
  for (const film of kept.keys()) {
    if (!nearby.includes(film)) forget(film);
  }
  // One film is fetched at a time, so that the current one has the server to itself.
  for (const film of nearby) {
    if (!kept.has(film)) kept.set(film, { stop: new AbortController() });
    const entry = kept.get(film);
    if (entry.failed) continue;
    if (entry.pictures === undefined) fetchOnce(film, entry, "pixels", fetchPixels);
    if (!entry.hasAnswer && mayShowAnswer(film)) fetchOnce(film, entry, "answer", fetchAnswer);
    if (entry.pixels || entry.answer) return;
  }
}

function forget(film) {
  kept.get(film).stop.abort();
  kept.delete(film);
  // The layers of ten thousand films would fill the memory. An upload's cannot be fetched so cheaply, and stay.
  if (film.answer?.pictures && !film.file) film.answer = { ...film.answer, pictures: undefined };
}

// `entry[what]` is true while the request is on its way.
async function fetchOnce(film, entry, what, fetchIt) {
  if (entry[what]) return;
  entry[what] = true;
  try {
    await fetchIt(film, entry, entry.stop.signal);
    say("film", "");
  } catch (error) {
    entry.failed = true;
    report(error, "film");
  }
  entry[what] = false;
  changed();
}

async function fetchPixels(film, entry, signal) {
  const pixels = await state.source.pixels(film, signal);
  entry.pictures = pixels && pyramid(pixels);
}

async function fetchAnswer(film, entry, signal) {
  film.answer = await state.source.answer(film, signal);
  entry.hasAnswer = true;
}

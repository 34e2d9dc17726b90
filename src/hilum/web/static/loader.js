// Fetches the current film and its neighbours, so that the next one is there before it is asked for.

import { pyramid } from "./pixels.js";
import { changed, mayShowAnswer, nextToReview, state } from "./state.js";
import { report, say } from "./trouble.js";

const kept = new Map(); // film → { pictures, hasAnswer, failed, stop, pending }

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
  const nearby = state.current ? likelyNext(state.current) : [];
  for (const film of kept.keys()) {
    if (!nearby.includes(film)) forget(film);
  }
  // One film is fetched at a time, so that the current one has the server to itself.
  for (const film of nearby) {
    if (!kept.has(film)) kept.set(film, { stop: new AbortController(), pending: new Set() });
    const entry = kept.get(film);
    if (entry.failed) continue;
    if (entry.pictures === undefined) fetchOnce(film, entry, fetchPixels);
    if (!entry.hasAnswer && mayShowAnswer(film)) fetchOnce(film, entry, fetchAnswer);
    if (entry.pending.size) return;
  }
}

// The most urgent first.
function likelyNext(film) {
  const at = (offset) => state.listed[state.listed.indexOf(film) + offset];
  return [film, nextToReview(film), at(1), at(2), at(-1)].filter(Boolean);
}

function forget(film) {
  kept.get(film).stop.abort();
  kept.delete(film);
  // The layers of ten thousand films would fill the memory. An upload's cannot be fetched so cheaply, and stay.
  if (film.answer?.pictures && !film.file) film.answer = { ...film.answer, pictures: undefined };
}

async function fetchOnce(film, entry, fetchIt) {
  if (entry.pending.has(fetchIt)) return;
  entry.pending.add(fetchIt);
  try {
    await fetchIt(film, entry, entry.stop.signal);
    if (![...kept.values()].some((each) => each.failed)) say("film", "");
  } catch (error) {
    entry.failed = true;
    report(error, "film");
  }
  entry.pending.delete(fetchIt);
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

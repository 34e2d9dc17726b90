// What a reviewer can do to the current film.

import * as reviews from "./reviews.js";
import { orderGivesAway } from "./served.js";
import { changed, nextToReview, select, shownAnswer, state } from "./state.js";
import { say } from "./trouble.js";
import { isOnScreen } from "./viewer.js";
import { NO_FINDING, hasLabel, labelText, namesIn } from "./words.js";

export const progress = { isSaving: false, message: "" };

let lastSave = Promise.resolve();
let isLeaving = false; // the current film is being saved, and the next will then take its place

// What Enter would save: her ticks, else her review, else the label that the film came with, else the model's.
export function proposal(film) {
  if (film.ticked) return film.ticked;
  const reviewed = namesIn(film.review?.label ?? "", state.model);
  if (reviewed.length || (state.model.findings && film.review?.label)) return reviewed;
  if (film.givenNames) return film.givenNames;
  const answer = shownAnswer(film);
  if (hasLabel(answer)) return namesIn(answer.label, state.model);
  return null;
}

// A key that is pressed too early must not label a film that nobody has seen.
const canLabel = () => !isLeaving && isOnScreen(state.current);

export const labelFor = (names) => names.join("|") || NO_FINDING;

// A class is saved at once. A finding is ticked or unticked, since there may be more.
export function choose(name) {
  if (!canLabel() || name === undefined) return;
  if (!state.model.findings) return give([name]);
  const ticked = new Set(proposal(state.current));
  if (!ticked.delete(name)) ticked.add(name);
  state.current.ticked = state.model.classes.filter((each) => ticked.has(each));
  changed();
}

export function confirmProposal() {
  const names = canLabel() && proposal(state.current);
  if (names) return give(names);
}

export function chooseNoFinding() {
  if (canLabel() && state.model.findings) return give([]);
}

function give(names) {
  const film = state.current;
  const label = labelFor(names);
  const message = `Saved ${labelText(label)} for ${film.caption}.`;
  return moveOnAfter(save(film, () => ({ label, note: noteOf(film) }), message));
}

// Skipping never takes a label away.
export function skip() {
  const film = state.current;
  if (isLeaving) return;
  return moveOnAfter(film.review ? null : save(film, () => withNote(film), `Skipped ${film.caption}.`));
}

export const noteOf = (film) => film.typedNote ?? film.review?.note ?? "";

const withNote = (film) => ({ label: film.review?.label ?? "", note: noteOf(film) });

export async function saveNote(film) {
  if (noteOf(film) === (film.review?.note ?? "")) return;
  await save(film, () => withNote(film), `Saved the note on ${film.caption}.`);
}

export async function clearReview() {
  const film = state.current;
  if (!film.review || isLeaving) return;
  await save(film, () => null, `Cleared the review of ${film.caption}.`);
  delete film.ticked;
}

export async function undo() {
  await inTurn(async () => {
    const film = await reviews.undo();
    delete film.ticked;
    select(film);
    return `Undid the last change to ${film.caption}.`;
  });
}

// The review is made up only when its turn comes, so that it builds on the one before.
function save(film, makeReview, message) {
  return inTurn(async () => {
    const typed = film.typedNote;
    await reviews.save(film, makeReview(), orderGivesAway());
    if (film.typedNote === typed) delete film.typedNote;
    return message;
  });
}

// Changes go to the server one at a time. `change` gives the words for its success.
function inTurn(change) {
  const done = lastSave.then(async () => {
    Object.assign(progress, { isSaving: true, message: "Saving…" });
    changed();
    try {
      progress.message = await change();
      say("action", "");
    } catch (error) {
      progress.message = "Not saved.";
      throw error;
    } finally {
      progress.isSaving = false;
      changed();
    }
  });
  lastSave = done.catch(() => {});
  return done;
}

// The page stays where it is if the save fails, or if she has gone to another film meanwhile.
async function moveOnAfter(saving) {
  const film = state.current;
  isLeaving = true;
  try {
    await saving;
  } finally {
    isLeaving = false;
  }
  delete film.ticked;
  select(state.current === film ? nextToReview(film) : state.current);
}

// The reviews, kept in step with the server's file. A film gets a review only once that is on the disk.

import * as api from "./api.js";
import { $ } from "./dom.js";
import { changed, state } from "./state.js";
import { number } from "./words.js";

const CONFLICT = 409;

let fileName = null;
let version = 0;

export const isReviewing = () => fileName !== null;
export const reviewsFile = () => fileName;

// Answers start hidden, because one that has been seen cannot be unseen.
export async function openReviews(name) {
  fileName = name;
  version = 0;
  state.blind = isReviewing() && sessionStorage.getItem("blind") !== "false";
  $("blind").checked = state.blind;
  if (isReviewing()) await reread();
}

export function setBlind(blind) {
  state.blind = blind;
  sessionStorage.setItem("blind", blind);
  changed();
}

// Another tab, or an editor, may have changed the file.
export async function catchUp(latest) {
  if (isReviewing() && latest > version) await reread();
}

async function reread() {
  const { films } = state;
  const all = await api.reviews();
  if (films !== state.films || all.version < version) return; // a restart or a save has overtaken it
  for (const film of films) film.review = all.reviews[film.number];
  version = all.version;
  changed();
}

export function save(film, review, sawModel) {
  return take(api.review(film.number, { review, replaces: film.review ?? null, saw_model: sawModel }));
}

export const undo = () => take(api.undo());

// Gives the film whose review has changed.
async function take(request) {
  const saved = await request.catch(async (error) => {
    if (error.status === CONFLICT) await reread();
    throw error;
  });
  const film = state.films[saved.film];
  film.review = saved.review ?? undefined;
  if (saved.version === version + 1) version = saved.version; // otherwise there is more to catch up with
  changed();
  return film;
}

export function reviewTally() {
  if (!isReviewing()) return [];
  const reviews = state.films.filter((film) => film.review);
  const skipped = reviews.filter((film) => !film.review.label).length;
  const reviewed = `${number(reviews.length - skipped)} reviewed`;
  return skipped ? [reviewed, `${number(skipped)} skipped`] : [reviewed];
}

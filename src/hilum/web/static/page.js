// Opens the page, keeps it in touch with the server, and draws it whenever something changes.

import { drawAnswer } from "./answer-card.js";
import * as api from "./api.js";
import { $ } from "./dom.js";
import "./gestures.js";
import { pick, step } from "./keys.js";
import { drawList, filmOf } from "./list.js";
import { loadAgain, loadNearby } from "./loader.js";
import { showModel } from "./model-card.js";
import { drawReview } from "./review-card.js";
import { openReviews } from "./reviews.js";
import { served } from "./served.js";
import { emptyList, onChange, state } from "./state.js";
import { clearTrouble, on, report, say, whenServerChanges } from "./trouble.js";
import { uploads } from "./uploads.js";
import { drawViewer } from "./viewer.js";

const PULSE_MILLISECONDS = 1000;

let server = null; // the tag of the one that the page has opened
let isTakenUp = false; // whether that server's films have arrived
let isOpening = false;

async function open() {
  if (isOpening) return;
  isOpening = true;
  try {
    const opening = await api.open();
    clearTrouble();
    $("login").hidden = true;
    $("main").hidden = false;
    if (opening.server !== server || !isTakenUp) await takeUp(opening);
    await state.source.retry();
  } catch (error) {
    report(error, "server");
  } finally {
    isOpening = false;
    loadAgain();
  }
}

// Nothing that an earlier server said stays on the page.
async function takeUp(opening) {
  if (server && opening.server !== server) $("restarted").hidden = false;
  server = opening.server;
  isTakenUp = false;
  const earlierFilms = state.films;
  emptyList();
  state.model = opening.model;
  state.source = opening.has_films ? served : uploads;
  document.body.classList.toggle("has-films", opening.has_films);
  showModel(opening.model);
  await openReviews(null);
  await state.source.open(opening, earlierFilms);
  isTakenUp = true;
}

// A request of its own, because a hung server looks just like a slow upload.
async function pulse() {
  try {
    await state.source.pulse();
    say("server", "");
  } catch (error) {
    report(error, "server");
  }
}

async function keepInTouch() {
  if (!isOpening && $("login").hidden) await (isTakenUp ? pulse() : open());
  setTimeout(keepInTouch, PULSE_MILLISECONDS);
}

onChange(() => {
  if (!state.source) return;
  loadNearby();
  state.source.draw();
  drawViewer();
  drawReview();
  drawAnswer();
  drawList();
});
whenServerChanges(open);

on($("login"), "submit", (event) => {
  event.preventDefault();
  api.setToken($("token").value.trim());
  return open();
});
api.takeTokenFromLink();
on(window, "hashchange", () => {
  api.takeTokenFromLink();
  return open();
});
on($("retry"), "click", open);
on($("understood"), "click", () => ($("restarted").hidden = true));
on($("csv"), "click", () => state.source.csv());
on($("sort"), "change", () => state.source.sort());
on($("previous"), "click", () => step(-1));
on($("next"), "click", () => step(1));
on($("list"), "click", ({ target }) => {
  const film = filmOf(target);
  if (!film) return;
  pick(film);
  $("viewer").scrollIntoView({ block: "nearest" }); // on a phone it lies below the list
});

keepInTouch();

// The panel in which a reviewer gives her label.

import * as api from "./api.js";
import { $, download, make, setText } from "./dom.js";
import * as actions from "./review-actions.js";
import { isReviewing, reviewsFile, setBlind } from "./reviews.js";
import { state } from "./state.js";
import { on } from "./trouble.js";
import { labelText, namesIn } from "./words.js";

export const CHOICE_KEYS = [..."123456789abcdefg"];

let drawnModel;
let noteFilm; // the film that the text in the note's box belongs to

export function drawReview() {
  const { current: film, model } = state;
  $("given").hidden = !film?.given;
  const unknown = film?.unknown ? ` (unknown: ${film.unknown})` : "";
  if (film?.given) setText("given", `Label in the data: ${labelText(film.given)}${unknown}`);
  for (const id of ["review", "labels", "blind-switch"]) $(id).hidden = !isReviewing() || !film;
  if ($("review").hidden) return;

  if (model !== drawnModel) $("choices").replaceChildren(...model.classes.map(choiceButton));
  drawnModel = model;
  drawChoices(film, model);
  setText("own-label", ownLabel(film));
  setText("saved", actions.progress.message || `Reviews are saved in ${reviewsFile()}.`);
  $("unreview").disabled = !film.review;
  if (film !== noteFilm || document.activeElement !== $("note")) $("note").value = actions.noteOf(film);
  noteFilm = film;
}

function choiceButton(name, place) {
  const key = CHOICE_KEYS[place]?.toUpperCase();
  const button = make("button", "", key ? make("kbd", "", key) : "", make("span", "", name));
  button.ariaKeyShortcuts = key ?? null;
  on(button, "click", () => actions.choose(name));
  return button;
}

function drawChoices(film, model) {
  const proposal = actions.proposal(film);
  const pressed = model.findings ? proposal : namesIn(film.review?.label ?? "", model);
  model.classes.forEach((name, place) => {
    $("choices").children[place].ariaPressed = Boolean(pressed?.includes(name));
  });
  $("no-finding").hidden = !model.findings;
  $("confirm").hidden = !proposal && !model.findings;
  $("confirm").disabled = !proposal;
  const verb = film.ticked ? "Save" : "Confirm";
  setText("confirm-text", proposal ? `${verb} ${labelText(actions.labelFor(proposal))}` : "Save");
}

function ownLabel({ review, ticked }) {
  if (ticked) return "not saved yet";
  if (!review) return "none yet";
  return review.label ? labelText(review.label) : "skipped";
}

on($("confirm"), "click", actions.confirmProposal);
on($("no-finding"), "click", actions.chooseNoFinding);
on($("skip"), "click", actions.skip);
on($("undo"), "click", actions.undo);
on($("unreview"), "click", actions.clearReview);
on($("blind"), "change", ({ target }) => setBlind(target.checked));
on($("labels"), "click", async () => download(await api.labels(), "labels.csv"));
on($("note"), "input", ({ target }) => (noteFilm.typedNote = target.value));
on($("note"), "blur", () => actions.saveNote(noteFilm));
on($("note"), "keydown", ({ key, target, isComposing }) => {
  if ((key === "Enter" || key === "Escape") && !isComposing) target.blur();
});
on(window, "beforeunload", (event) => {
  const isUnsaved = (film) => film.ticked || actions.noteOf(film) !== (film.review?.note ?? "");
  if (actions.progress.isSaving || state.films.some(isUnsaved)) event.preventDefault();
});

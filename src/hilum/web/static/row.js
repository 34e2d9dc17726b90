// One film's row in the list.

import { make } from "./dom.js";
import { shownAnswer, state } from "./state.js";
import { STATUS, hasLabel, labelText, percent } from "./words.js";

// `sortedBy` is the class or finding whose probability orders the list, if one does.
export function rowContent(film, sortedBy) {
  const answer = shownAnswer(film);
  const text = make("span", "text", make("span", "file", film.caption), make("span", "finding", ...summary(answer)));
  return [thumbnail(answer), text, reviewChip(film) ?? chance(answer, sortedBy)];
}

function thumbnail(answer) {
  if (!state.source.hasThumbnails) return "";
  if (!answer?.pictures) return make("span", "thumb");
  return Object.assign(make("img", "thumb"), { alt: "", src: answer.pictures.film, draggable: false });
}

function summary(answer) {
  if (!answer) return [];
  const flag = answer.status === "ok" ? "" : make("span", `chip ${answer.status}`, STATUS[answer.status]);
  if (!hasLabel(answer)) return [flag];
  const { findings, positive } = state.model;
  const isFound = findings ? answer.label !== "" : answer.label === positive;
  const own = findings ? "" : ` ${percent(answer.probabilities[answer.label])}`;
  return [make("span", isFound ? "said found" : "said", labelText(answer.label) + own), flag];
}

// This is not always the label's probability, so it is named.
function chance(answer, name) {
  if (!hasLabel(answer) || name === undefined) return "";
  return make("span", "chance", make("small", "", name), make("b", "", percent(answer.probabilities[name])));
}

function reviewChip({ review, ticked }) {
  if (ticked) return make("span", "chip inconclusive review", "Not saved");
  if (!review) return null;
  if (!review.label) return make("span", "chip skipped review", "Skipped");
  return make("span", "chip clear review", `✓ ${labelText(review.label)}`);
}

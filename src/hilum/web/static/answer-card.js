// The panel with the model's answer for the current film.

import { $, make } from "./dom.js";
import { mayShowAnswer, shownAnswer, state } from "./state.js";
import { STATUS, hasLabel, labelText, namesIn, percent, prose } from "./words.js";

let drawn;

export function drawAnswer() {
  const { current, model } = state;
  const answer = shownAnswer(current);
  $("answer").hidden = !answer;
  $("no-answer").hidden = !current || Boolean(answer);
  if (current && !answer) {
    const hidden = "The model’s answer is hidden until you have given yours.";
    $("no-answer").textContent = mayShowAnswer(current) ? "Waiting for the model…" : hidden;
  }
  if (answer && answer !== drawn) showAnswer(answer, model);
  drawn = answer;
}

function showAnswer(answer, model) {
  const labelled = hasLabel(answer);
  const found = labelled ? namesIn(answer.label, model) : [];
  if (labelled) $("label").replaceChildren(make("small", "", "The model says "), labelText(answer.label));
  else $("label").replaceChildren("No answer");
  $("label").className = found.some((name) => model.findings || name === model.positive) ? "found" : "";

  $("reason").hidden = answer.status === "ok";
  $("reason").className = `callout ${answer.status}`;
  $("reason").replaceChildren(make("strong", "", STATUS[answer.status] ?? ""), make("span", "", answer.reason));

  $("detail").hidden = !labelled;
  if (!labelled) return;
  $("scope").textContent = model.scope;
  $("probabilities").replaceChildren(...model.classes.map((name) => bar(name, answer, model, found.includes(name))));
  $("threshold").textContent = thresholdNote(model);
  $("share").textContent = heatNote(answer);
  $("explains").textContent = model.explains;
}

function bar(name, answer, model, isFound) {
  const term = make("dt", "", name);
  if (answer.uncertain.includes(name)) term.append(" ", make("span", "chip uncertain", STATUS.uncertain));

  const track = make("span", "track", make("span", "fill"));
  track.style.setProperty("--share", answer.probabilities[name]);
  const value = make("dd", "", percent(answer.probabilities[name]), track);
  if (Object.hasOwn(model.thresholds, name)) {
    track.append(make("span", "mark"));
    track.style.setProperty("--threshold", model.thresholds[name]);
    if (model.findings) value.append(" ", make("small", "", `from ${percent(model.thresholds[name])}`));
  }
  return make("div", isFound ? "chosen" : "", term, value);
}

function thresholdNote({ findings, thresholds, positive }) {
  if (findings) return "The marks and the small figures are thresholds, from which a finding counts as present.";
  if (!Object.hasOwn(thresholds, positive)) return "";
  return `The mark is the threshold: from ${percent(thresholds[positive])} up, a film is labelled ${positive}.`;
}

function heatNote({ pictures, heat_in_lungs: inLungs }) {
  if (!pictures) return "";
  if (!pictures.outline) return "The lungs could not be outlined.";
  const heat = pictures.heat_for ? `heat for ${pictures.heat_for}` : "heat";
  if (inLungs === null) return `There is no ${heat}.`;
  return prose(`${Math.round(100 * inLungs)} % of the ${heat} lies in the lungs.`);
}

// The header, and the panel that says how far to believe the model.

import { $, make } from "./dom.js";
import { count, prose } from "./words.js";

export function showModel(model) {
  $("title").textContent = title(model);
  $("notice").textContent = model.notice;
  $("simulated").hidden = !model.simulated;
  $("simulated-note").hidden = !model.simulated;
  showAudit(model.audit);
  $("scores").replaceChildren(...Object.values(model.scores).map(tile));
  $("scored-on").textContent = prose(`${model.scored_on} ${model.sees}`);
  $("figures").replaceChildren(...model.figures.map(figureTable));
  $("decision").replaceChildren(...model.decision.map((sentence) => make("li", "", prose(sentence))));
}

function title({ classes, findings, positive }) {
  if (findings) return classes.length > 3 ? count(classes.length, "finding") : classes.join(", ");
  if (positive === null) return classes.join(", ");
  return `${positive} against ${classes.filter((name) => name !== positive).join(", ")}`;
}

function showAudit(audit) {
  $("verdict").hidden = !audit;
  $("audit").hidden = !audit;
  if (!audit) return;
  $("verdict").className = `chip ${audit.verdict}`;
  $("verdict").textContent = audit.title;
  $("audit").className = `callout ${audit.verdict}`;
  $("audit").replaceChildren(make("strong", "", audit.title), audit.meaning);
}

function estimate(tag, { text: [value, interval] }) {
  return make(tag, "", prose(value), " ", make("small", "", interval));
}

function tile(score) {
  return make("div", "", make("dt", "", score.name), estimate("dd", score));
}

function figureTable({ title, findings }) {
  const names = Object.values(findings[0].scores).map((score) => score.name);
  const head = make("tr", "", ...["Finding", ...names].map((name) => make("th", "", name)));
  const measured = findings.filter(({ images }) => images > 0);
  return make("table", "", make("caption", "", title), head, ...measured.map(figureRow));
}

function figureRow({ finding, images, scores }) {
  const name = make("th", "", finding, " ", make("small", "", count(images, "film")));
  return make("tr", "", name, ...Object.values(scores).map((score) => estimate("td", score)));
}

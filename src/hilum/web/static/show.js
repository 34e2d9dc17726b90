// Drawing the model, a row and an answer. Names only ever become text nodes.

export const $ = (id) => document.getElementById(id);

const STATUS = { uncertain: "Uncertain", rejected: "Rejected", unreadable: "Unreadable" };

let heats = {}; // of the film that is shown, by finding

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

const prose = (text) => text.replaceAll(" %", "\u00a0%");

export const answered = ({ status }) => status === "ok" || status === "uncertain";
const labelText = (answer) => (answered(answer) ? answer.label.replaceAll("|", ", ") || "No finding" : "");

// Rounding must not claim certainty.
function percent(share) {
  return prose(`${share > 0.999 ? ">99.9" : share < 0.001 ? "<0.1" : (100 * share).toFixed(1)} %`);
}

export function showModel(model) {
  const others = model.classes.filter((name) => name !== model.positive);
  $("title").textContent =
    model.positive === null ? model.classes.join(", ") : `${model.positive} against ${others.join(", ")}`;
  $("notice").textContent = model.notice;
  $("simulated").hidden = $("simulated-note").hidden = !model.simulated;
  if (model.audit) {
    $("verdict").textContent = model.audit.title;
    $("audit").replaceChildren(make("strong", "", model.audit.title), model.audit.meaning);
    for (const id of ["verdict", "audit"]) {
      $(id).classList.add(model.audit.verdict);
      $(id).hidden = false;
    }
  }
  $("scores").replaceChildren(...Object.values(model.scores).map(({ name, text: [value, span] }) =>
    make("div", "", make("dt", "", name), make("dd", "", value, " ", make("small", "", span)))));
  $("figures").replaceChildren(...model.figures.map(figureTable));
  $("heat-for").replaceChildren(...model.classes.map((name) => new Option(name)));
  $("heat-for").hidden = !model.findings;
  $("scored-on").textContent = prose(`${model.scored_on} ${model.sees}`);
  $("decision").replaceChildren(...model.decision.map((sentence) => make("li", "", prose(sentence))));
  $("explains").textContent = model.explains;
  $("sort").replaceChildren(...model.classes.map((name) => new Option(name)));
  $("sort").selectedIndex = Math.max(0, model.classes.indexOf(model.positive));
}

function figureTable({ title, findings }) {
  const cell = ({ text: [value, span] }) => make("td", "", prose(value), " ", make("small", "", span));
  const rows = findings.map(({ finding, scores }) =>
    make("tr", "", make("th", "", finding), ...Object.values(scores).map(cell)));
  const head = ["Finding", "AUC", "Sensitivity", "Specificity"].map((name) => make("th", "", name));
  return make("table", "", make("caption", "", title), make("tr", "", ...head), ...rows);
}

export function makeRow(answer, model) {
  const thumb = answer.pictures
    ? Object.assign(make("img", "thumb"), { loading: "lazy", alt: "", src: answer.pictures.film, draggable: false })
    : make("span", "thumb");
  const label = make("span", answer.label === model.positive ? "found" : "", labelText(answer));
  const flag = answer.status === "ok" ? "" : make("span", `chip ${answer.status}`, STATUS[answer.status]);
  const file = make("span", "file", answer.file.split("/").pop()); // a folder's name would crowd it out
  const text = make("span", "text", file, make("span", "finding", label, flag));
  const row = make("li", "", thumb, text, make("b", "chance"));
  row.setAttribute("role", "option");
  row.title = answer.file;
  return row;
}

export function showChance(row, share) {
  row.querySelector(".chance").textContent = share < 0 ? "–" : percent(share);
}

export function showAnswer(answer, model) {
  $("empty").hidden = Boolean(answer);
  $("stage").hidden = $("tools").hidden = $("answer").hidden = !answer;
  showPictures(answer?.pictures);
  if (!answer) return;
  const { status, reason, heat_in_lungs: inLungs } = answer, label = labelText(answer);
  $("name").textContent = answer.file;
  $("label").replaceChildren(label ? make("small", "", "Labelled ") : "", label || "No answer");
  $("label").className = label === model.positive ? "found" : "";
  $("reason").hidden = status === "ok";
  $("reason").className = `callout ${status}`;
  $("reason").replaceChildren(make("strong", "", STATUS[status] ?? ""), make("span", "", reason));
  $("probabilities").replaceChildren(...(label ? model.classes.map((name) => bar(name, answer, model)) : []));
  $("threshold").hidden = !label || model.threshold === null;
  $("threshold").textContent =
    `The mark is the threshold: from ${percent(model.threshold)} up, a film is labelled ${model.positive}.`;
  $("heat-note").hidden = !label;
  $("share").textContent = !answer.pictures?.outline ? "The lungs could not be outlined."
    : inLungs === null ? "The heat map is blank."
    : prose(`${Math.round(100 * inLungs)} % of the heat lies in the lungs.`);
}

function bar(name, answer, model) {
  const share = answer.probabilities[name], track = make("span", "track", make("span", "fill"));
  track.style.setProperty("--share", share);
  if (Object.hasOwn(model.thresholds, name)) {
    track.append(make("span", "mark"));
    track.style.setProperty("--threshold", model.thresholds[name]);
  }
  const flag = answer.uncertain.includes(name) ? make("span", "chip uncertain", "Uncertain") : "";
  const chosen = answer.label.split("|").includes(name);
  return make("div", chosen ? "chosen" : "", make("dt", "", name, flag), make("dd", "", percent(share), track));
}

function showPictures(pictures) {
  $("film").hidden = !pictures;
  $("blank").hidden = Boolean(pictures);
  if (pictures) $("film").src = pictures.film;
  else $("film").removeAttribute("src");
  for (const layer of ["heat", "outline"]) {
    $(layer).setAttribute("href", pictures?.[layer] ?? "");
    $(`show-${layer}`).disabled = !pictures?.[layer];
  }
  heats = pictures?.heats ?? {};
  $("heat-for").value = pictures?.heat_for;
  showLayers();
}

export function showLayers() {
  if (Object.hasOwn(heats, $("heat-for").value)) $("heat").setAttribute("href", heats[$("heat-for").value]);
  for (const layer of ["heat", "outline"]) {
    const box = $(`show-${layer}`);
    $(layer).style.display = box.checked && !box.disabled ? "" : "none";
  }
}

// With the film's own proportions the layers are letterboxed exactly as it is.
$("film").addEventListener("load", ({ target: film }) =>
  $("layers").setAttribute("viewBox", `0 0 ${film.naturalWidth} ${film.naturalHeight}`));

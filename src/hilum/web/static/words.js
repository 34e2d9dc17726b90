// How numbers, labels and statuses are put into words.

export const NO_FINDING = "No Finding"; // as a sheet spells it

export const STATUS = {
  uncertain: "Uncertain",
  rejected: "Rejected",
  unreadable: "Unreadable",
  failed: "Not answered",
};

// A line must not break between a number and its percent sign.
export const prose = (text) => text.replaceAll(" %", "\u00a0%");

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

// Rounding must not claim certainty.
export function percent(share) {
  if (share > 0.999) return prose(">99.9 %");
  if (share < 0.001) return prose("<0.1 %");
  return prose(`${(100 * share).toFixed(1)} %`);
}

export const hasLabel = (answer) => answer?.status === "ok" || answer?.status === "uncertain";

// The class, or the findings, that a label names.
export function namesIn(label, model) {
  const written = model.findings ? label.split("|") : [label];
  return model.classes.filter((name) => written.includes(name));
}

export const labelText = (label) => (label && label !== NO_FINDING ? label.replaceAll("|", ", ") : "No finding");

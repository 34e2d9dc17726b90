// Finding and making elements. Names and notes only ever become text nodes.

export const $ = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// A screen reader announces a status again whenever it is set, even to the same words.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function download(blob, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

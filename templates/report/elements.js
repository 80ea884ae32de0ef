// Text only ever enters the page as text nodes, so nothing from a report becomes markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const byId = (id) => document.getElementById(id);
const bar = (part, whole) =>
  html("span", { class: "bar", "aria-hidden": true }, html("span", { style: `width: ${(100 * part) / (whole || 1)}%` }));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function table(headings, rows) {
  // A narrow window shows each cell beside its heading.
  const line = (cells) => html("tr", {}, cells.map((cell, at) => html("td", { "data-heading": headings[at] }, cell)));
  const head = html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, rows.map(line)));
}

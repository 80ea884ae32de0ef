const { findings, runs, held } = JSON.parse(byId("data").textContent);
const findingById = new Map(findings.flatMap((finding) => [finding.id, ...finding.other_ids].map((id) => [id, finding])));
const list = byId("list");
let shown = [];
let chosen = null;

const filterValues = () => Object.fromEntries(Object.keys(DEFAULTS).map((key) => [key, byId(key).value]));

for (const finding of findings) {
  const names = finding.table.rows.flatMap((row) => [row.api, ...row.aliases]);
  finding.apis = new Set(finding.table.rows.map((row) => row.api));
  finding.words = [finding.id, ...finding.other_ids, finding.symptom, ...names, ...finding.sources.map((source) => source.name)].join(" ").toLowerCase();
  finding.item = html("li", { id: `finding-${finding.id}`, role: "option", "aria-selected": false },
    html("div", {}, badge(finding), html("span", { class: "name" }, finding.example ?? names[0])),
    html("div", { class: "quiet" }, `${count(finding.table.rows.length, "API")} · ${finding.symptom}`));
  finding.item.onclick = () => visit(finding);
}

function choose(finding, absence = "No finding to show.") {
  chosen?.item.setAttribute("aria-selected", false);
  chosen = finding;
  list.setAttribute("aria-activedescendant", finding?.item.id ?? "");
  byId("detail").replaceChildren(...(finding ? findingDetail(finding, searchWords(byId("search").value)) : [html("p", { class: "quiet" }, absence)]));
  byId("detail").scrollTop = 0;
  finding?.item.setAttribute("aria-selected", true);
  finding?.item.scrollIntoView({ block: "nearest" });
}

function visit(finding) {
  if (finding === chosen) return;
  history.pushState(null, "", addressOf(finding.id, filterValues()));
  choose(finding);
}

function showList() {
  const values = filterValues();
  shown = findings.filter((finding) => hiders(finding, values).length === 0);
  list.replaceChildren(...shown.map((finding) => finding.item));
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${count(findings.length, "finding")}`;
  const hidden = findings.map((finding) => hiders(finding, values)).filter((keys) => values.search && keys.length > 0 && !keys.includes("search"));
  const labels = new Set(hidden.flat().map((key) => byId(key).ariaLabel.toLowerCase()));
  byId("hint").hidden = hidden.length === 0;
  byId("hint").textContent = `Show ${hidden.length} more, hidden by ${[...labels].join(" and ")}`;
}

function onFilter() {
  showList();
  choose(shown.includes(chosen) ? chosen : shown[0]);
  history.replaceState(null, "", addressOf(chosen?.id ?? "", filterValues()));
}

function followAddress() {
  const { id, values } = readAddress();
  for (const [view, isOn] of [["findings", id !== "runs"], ["runs", id === "runs"]]) {
    byId(`${view}-view`).hidden = !isOn;
    byId(`to-${view}`).ariaCurrent = isOn ? "page" : null;
  }
  if (id === "runs") return;
  const wanted = findingById.get(id);
  for (const key of wanted ? hiders(wanted, values) : []) values[key] = "";
  for (const key of Object.keys(DEFAULTS)) byId(key).value = values[key];
  showList();
  const isList = ["", "findings"].includes(id);
  choose(isList ? shown[0] : wanted, isList ? undefined : `This report has no finding ${id}.`);
}

function move(event) {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (event.key === "Enter") byId("detail").focus();
  if (!step || !shown.length) return;
  event.preventDefault();
  visit(shown[Math.min(shown.length - 1, Math.max(0, shown.indexOf(chosen) + step))]);
}

fillFilters();
const open = findings.filter((finding) => OPEN.includes(finding.standing));
const apis = new Set(open.flatMap((finding) => [...finding.apis]));
byId("totals").textContent = `${count(open.length, "open finding")} in ${count(apis.size, "API")}${held ? ` · ${held} held back` : ""}`;
byId("runs-view").append(...(runs.length ? runs.map(runDetail) : [html("p", { class: "quiet" }, "No run is on record.")]));
byId("filters").oninput = onFilter;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("hint").onclick = () => {
  for (const key of Object.keys(FILTERS)) byId(key).value = "";
  onFilter();
};
byId("search").onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  list.focus();
};
byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
list.onkeydown = move;
onpopstate = followAddress;
onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
};
followAddress();

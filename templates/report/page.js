const { findings, runs, held } = JSON.parse(byId("data").textContent);
const list = byId("list");
let shown = [];
let chosen = null;

for (const finding of findings) {
  const names = finding.table.rows.flatMap((row) => [row.api, ...row.aliases]);
  finding.standing = finding.severity === "set aside" || finding.is_dismissed ? "aside" : finding.is_fixed ? "fixed" : "open";
  finding.words = [finding.id, finding.symptom, ...names, ...finding.sources.map((source) => source.name)].join(" ").toLowerCase();
  finding.item = html("li", { id: `finding-${finding.id}`, role: "option", "aria-selected": false },
    html("div", {}, badge(finding), html("span", { class: "name" }, finding.example ?? names[0])),
    html("div", { class: "quiet" }, `${count(finding.table.rows.length, "API")} · ${finding.symptom}`));
  finding.item.onclick = () => choose(finding, true);
}

function choose(finding, isLinked) {
  chosen?.item.setAttribute("aria-selected", false);
  chosen = finding;
  list.setAttribute("aria-activedescendant", finding?.item.id ?? "");
  byId("detail").replaceChildren(...(finding ? findingDetail(finding) : [html("p", { class: "quiet" }, "No finding to show.")]));
  byId("detail").scrollTop = 0;
  if (!finding) return;
  finding.item.setAttribute("aria-selected", true);
  finding.item.scrollIntoView({ block: "nearest" });
  if (isLinked) history.replaceState(null, "", `#${finding.id}`);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const fits = (finding) => ["severity", "witness", "framework", "standing"].every((key) => ["", finding[key]].includes(byId(key).value));
  shown = findings.filter((finding) => fits(finding) && words.every((word) => finding.words.includes(word)));
  list.replaceChildren(...shown.map((finding) => finding.item));
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${count(findings.length, "finding")}`;
  choose(shown.includes(chosen) ? chosen : shown[0], false);
}

function followAddress() {
  const isRuns = location.hash === "#runs";
  for (const [view, isOn] of [["findings", !isRuns], ["runs", isRuns]]) {
    byId(`${view}-view`).hidden = !isOn;
    isOn ? byId(`to-${view}`).setAttribute("aria-current", "page") : byId(`to-${view}`).removeAttribute("aria-current");
  }
  const linked = findings.find((finding) => `#${finding.id}` === location.hash);
  if (linked && !shown.includes(linked)) {
    byId("filters").reset();
    byId("standing").value = "";
    filter();
  }
  if (linked) choose(linked, false);
}

function move(event) {
  const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (event.key === "Enter") byId("detail").focus();
  if (!step || !shown.length) return;
  event.preventDefault();
  choose(shown[Math.min(shown.length - 1, Math.max(0, shown.indexOf(chosen) + step))], true);
}

for (const key of ["severity", "witness", "framework"]) {
  const values = new Set(findings.map((finding) => finding[key]).filter((value) => value !== "set aside"));
  byId(key).append(...[...values].map((value) => html("option", {}, value)));
}
const open = findings.filter((finding) => finding.standing === "open");
const apis = new Set(open.flatMap((finding) => finding.table.rows.map((row) => row.api)));
byId("totals").textContent = `${count(open.length, "open finding")} in ${count(apis.size, "API")}${held ? ` · ${held} held back` : ""}`;
byId("runs-view").append(...(runs.length ? runs.map(runDetail) : [html("p", { class: "quiet" }, "No run is on record.")]));
byId("filters").oninput = filter;
byId("filters").onsubmit = (event) => event.preventDefault();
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
onhashchange = followAddress;
onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
};
filter();
followAddress();

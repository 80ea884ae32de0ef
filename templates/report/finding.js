const badge = (finding) =>
  finding.standing === "live"
    ? html("span", { class: `badge ${finding.severity}` }, finding.severity)
    : html("span", { class: `badge ${finding.standing}` }, finding.standing);
const findingLink = (finding, text) => html("a", { href: `#${finding.id}` }, text);
const linked = (text) => (/^https?:\/\//.test(text) ? html("a", { href: text, rel: "noreferrer" }, text) : findingById.has(text) ? findingLink(findingById.get(text), text) : text);
const sourceList = (sources) =>
  sources.flatMap(({ name, url }, at) => [at > 0 && ", ", url ? html("a", { href: url, rel: "noreferrer" }, name) : name]);

function facts(pairs) {
  const given = pairs.filter(([, value]) => value && value.length !== 0);
  return html("dl", {}, given.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

// A release fails if any API that counts does.
function releaseStrip({ columns, rows }) {
  const counted = rows.some((row) => !row.set_aside) ? rows.filter((row) => !row.set_aside) : rows;
  const state = (at) => ["fails", "passes"].find((word) => counted.some((row) => row.cells[at] === word));
  return html("ol", { id: "strip", "aria-label": "Releases, the oldest first" },
    columns.map((name, at) => state(at) && html("li", { class: state(at) }, `${name} ${state(at)}`)));
}

function releaseTable({ columns, rows }) {
  const name = (row) => [
    html("span", { class: "name", title: row.aliases.join("\n") }, row.api),
    row.private && html("span", { class: "quiet" }, " private"),
    row.set_aside && html("div", { class: "quiet" }, `Set aside: ${row.set_aside}`),
  ];
  const cells = (row) => row.cells.map((cell) => html("span", { class: cell || "quiet" }, cell || "not run"));
  return table(["API", "Shown in", ...columns], rows.map((row) => [name(row), `${row.shown} runs`, ...cells(row)]));
}

function copyButton(script) {
  const button = html("button", { id: "copy", type: "button", "aria-live": "polite" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(script.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(script);
      button.textContent = "Selected; press Ctrl+C";
    }
  };
  return button;
}

// One API's input, result, script and stack.
function caseView(finding, { call, trigger, detail, script, stack }) {
  const text = html("pre", { id: "script", tabindex: 0 }, script);
  return [
    facts([
      ["Input", call && html("code", {}, call)],
      ["Unusual in it", trigger?.join(", ")],
      ["Result", detail || finding.symptom],
      ["Expected", finding.expected],
    ]),
    html("h3", {}, "Script ", copyButton(text)), text,
    stack.length > 0 && [html("h3", {}, "Native stack"), html("pre", { id: "stack", tabindex: 0 }, stack.join("\n"))],
  ].flat().filter(Boolean);
}

// It starts at the API that was searched for.
function caseChooser(finding, words) {
  const { cases } = finding;
  const label = (it) => (cases.some((other) => other !== it && other.api === it.api) ? `${it.api}, from ${it.reports[0]?.name}` : it.api);
  const choice = html("select", { id: "script-api", "aria-label": "API" }, cases.map((it) => html("option", {}, label(it))));
  const shown = html("div");
  const fit = (it) => words.filter((word) => it.names.some((name) => name.toLowerCase().includes(word))).length
    + words.filter((word) => it.names.some((name) => name.toLowerCase().endsWith(word))).length + (it.api === finding.example) / 2;
  choice.selectedIndex = cases.reduce((best, it, at) => (fit(it) > fit(cases[best]) ? at : best), 0);
  choice.onchange = () => shown.replaceChildren(...caseView(finding, cases[choice.selectedIndex]));
  choice.onchange();
  return [html("p", {}, choice), shown];
}

function findingDetail(finding, words) {
  const duplicate = ([id, why]) => html("div", {}, linked(id), `: ${why}`);
  return [
    html("h2", {}, finding.title),
    html("p", { class: "quiet" }, badge(finding), html("code", {}, finding.id), ` · ${finding.kind}`,
      finding.sources.length > 0 && " · from ", sourceList(finding.sources)),
    facts([
      ["Standing", [finding.standing, finding.note && ": ", finding.note && linked(finding.note)]],
      ["Releases", releaseStrip(finding.table)],
      ["Stage", finding.stage && [STAGES[finding.stage], finding.pass && `, ${finding.pass}`]],
      ["May be the same", finding.duplicates.map(duplicate)],
    ]),
    caseChooser(finding, words),
    html("h3", {}, "Family"), familyView(finding),
    html("h3", {}, "APIs by release"), releaseTable(finding.table),
  ].flat();
}

const MARKS = { affected: "●", unaffected: "○", inconclusive: "◇" };
const MOST_DRAWN = { affected: 14, unaffected: 5, inconclusive: 2 };

const badge = (finding) =>
  finding.is_fixed || finding.is_dismissed
    ? html("span", { class: "badge fixed" }, finding.is_fixed ? "fixed" : "dismissed")
    : html("span", { class: `badge ${finding.severity}` }, finding.severity);

// The search's own record, with the APIs that later runs added.
function familyOf(finding) {
  const culprit = finding.family?.culprit || finding.table.rows[0]?.api || "";
  const listed = new Set(finding.table.rows.map((row) => row.api));
  // A sibling that is affected and not listed has another symptom, and so another finding.
  const tried = (finding.family?.members ?? []).filter((member) => listed.has(member.api) === (member.verdict === "affected"));
  const added = [...listed].filter((api) => api !== culprit && !tried.some((member) => member.api === api));
  const members = [...tried, ...added.map((api) => ({ api, verdict: "affected" }))];
  return { culprit, members, verdict: listed.has(culprit) ? "affected" : "unaffected" };
}

function familyPicture(finding) {
  const { culprit, members, verdict } = familyOf(finding);
  if (!members.length) return html("p", { class: "quiet" }, "No sibling has been tried.");
  const having = (wanted) => members.filter((member) => member.verdict === wanted);
  const drawn = Object.keys(MARKS).flatMap((kind) => having(kind).slice(0, MOST_DRAWN[kind]));
  const tally = Object.keys(MARKS).map((kind) => `${having(kind).length} ${kind}`).join(", ");
  const short = (name) => (name.length > 52 ? `…${name.slice(-51)}` : name);
  const branch = (member, at) => {
    const y = 40 + 21 * at;
    const similarity = member.similarity === undefined ? [] : [
      svg("rect", { class: "track", x: 660, y: y - 4, width: 140, height: 7, rx: 3 }),
      svg("rect", { class: "solid", x: 660, y: y - 4, width: 140 * member.similarity, height: 7, rx: 3 }),
      svg("text", { x: 810, y: y + 4 }, member.similarity.toFixed(2)),
    ];
    return svg("g", { class: member.verdict },
      svg("path", { class: "link", d: `M 5 22 Q 5 ${y} 92 ${y}` }),
      svg("text", { class: "solid", x: 96, y: y + 4 }, MARKS[member.verdict]),
      svg("text", { x: 114, y: y + 4 }, short(member.api), svg("title", {}, member.api)),
      svg("text", { class: "solid", x: 545, y: y + 4 }, member.verdict),
      similarity);
  };
  return [
    svg("svg", { viewBox: `0 0 860 ${34 + 21 * drawn.length}`, role: "img", "aria-label": `Siblings of ${culprit}: ${tally}` },
      svg("text", { class: `solid ${verdict}`, x: 1, y: 16 }, MARKS[verdict]),
      svg("text", { x: 18, y: 16, "font-weight": 700 }, short(culprit)),
      svg("text", { class: "solid quiet", x: 660, y: 16 }, "similarity"),
      drawn.map(branch)),
    html("p", { class: "quiet" }, `${tally}${drawn.length < members.length ? "; the nearest of each are drawn" : ""}.`),
  ];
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

function scriptBox(finding) {
  const choice = html("select", { id: "script-api", "aria-label": "API" }, finding.table.rows.map((row) => html("option", {}, row.api)));
  const script = html("pre", { id: "script", tabindex: 0 });
  const copy = html("button", { id: "copy", type: "button", "aria-live": "polite" });
  choice.selectedIndex = Math.max(0, finding.table.rows.findIndex((row) => row.api === finding.example));
  choice.onchange = () => {
    script.textContent = finding.scripts[choice.selectedIndex] ?? "";
    copy.textContent = "Copy";
  };
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(script.textContent);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(script);
      copy.textContent = "Selected; press Ctrl+C";
    }
  };
  choice.onchange();
  return [html("div", {}, choice, " ", copy), script];
}

function findingDetail(finding) {
  const source = ({ name, url }, at) => [at > 0 && ", ", url ? html("a", { href: url, rel: "noreferrer" }, name) : name];
  return [
    html("h2", {}, finding.title),
    html("p", { class: "quiet" }, badge(finding), html("code", {}, finding.id), ` · ${finding.witness} witness`,
      finding.sources.length > 0 && " · from ", finding.sources.flatMap(source)),
    html("p", {}, html("b", {}, "Expected: "), finding.expected),
    html("h3", {}, "Family"), familyPicture(finding),
    html("h3", {}, "APIs by release"), releaseTable(finding.table),
    html("h3", {}, "Script"), scriptBox(finding),
    finding.stack?.length ? [html("h3", {}, "Native stack"), html("pre", { tabindex: 0 }, finding.stack.join("\n"))] : [],
  ].flat();
}

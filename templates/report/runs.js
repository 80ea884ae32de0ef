const bar = (part, whole) =>
  html("span", { class: "bar", "aria-hidden": true }, html("span", { style: `width: ${(100 * part) / (whole || 1)}%` }));

function funnel({ read, run, reproduced, with_findings, reasons }) {
  if (!read) return [];
  const stages = [["Read", read], ["Held a script that ran", run], ["Reproduced", reproduced], ["Led to findings", with_findings]];
  const stops = Object.entries(reasons).sort((a, b) => b[1] - a[1]);
  const rows = (pairs) => pairs.map(([name, number]) => [name.replaceAll("_", " "), number, bar(number, read)]);
  return [
    html("div", {}, html("h3", {}, "From reports to findings"), table(["Stage", "Reports", "Share"], rows(stages))),
    stops.length > 0 && html("div", {}, html("h3", {}, "Where the others stopped"), table(["Reason", "Reports", "Share"], rows(stops))),
  ];
}

function coverage(namespaces) {
  const entries = Object.entries(namespaces).sort((a, b) => b[1].apis - a[1].apis);
  const row = ([name, { apis, seeded, tested }]) => [html("span", { class: "name" }, name), apis, seeded, tested, bar(tested, apis)];
  const headings = ["Namespace", "APIs", "With a valid call", "Tested", "Share"];
  return entries.length > 0 && html("div", {}, html("h3", {}, "API coverage"), table(headings, entries.map(row)));
}

function runDetail(run, at) {
  const summary = html("summary", {}, html("b", {}, `${run.command} on ${run.subject}`),
    html("span", { class: "quiet" }, ` · ${run.started.slice(0, 16).replace("T", " ")} · ${count(run.tests, "test")} · ${count(run.findings.length, "finding")}`));
  return html("details", at === 0 ? { open: "" } : {}, summary, html("div", { class: "beside" }, funnel(run.funnel), coverage(run.coverage)));
}

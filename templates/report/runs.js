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
  const sum = (key) => entries.reduce((total, [, counts]) => total + counts[key], 0);
  const total = ["Total", { apis: sum("apis"), seeded: sum("seeded"), tested: sum("tested") }];
  const headings = ["Namespace", "APIs", "With a valid call", "Tested", "Share"];
  return entries.length > 0 && html("div", {}, html("h3", {}, "API coverage"), table(headings, [total, ...entries].map(row)));
}

function runFindings(ids) {
  const own = new Set(ids.map((id) => findingById.get(id)).filter(Boolean));
  const item = (finding) => html("li", {}, findingLink(finding, finding.title), finding.sources.length > 0 && " from ", sourceList(finding.sources));
  return own.size > 0 && html("div", {}, html("h3", {}, "Findings"), html("ul", {}, [...own].map(item)));
}

function runDetail(run, at) {
  const started = run.started && `${run.started.slice(0, 16).replace("T", " ")} UTC`;
  const summary = html("summary", {}, html("b", {}, `${run.command} on ${run.subject}`),
    html("span", { class: "quiet" }, ` · ${started} · ${count(run.tests, "test")} · ${count(run.findings.length, "finding")}`));
  return html("details", at === 0 ? { open: "" } : {}, summary,
    html("div", { class: "beside" }, funnel(run.funnel), coverage(run.coverage)), runFindings(run.findings));
}

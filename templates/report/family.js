const MARKS = { affected: "●", unaffected: "○", inconclusive: "◇" };
const MOST_LISTED = { affected: 14, unaffected: 5, inconclusive: 2 };

// The finding that the same search made of `api`, which had another symptom.
const findingOf = (api, finding) =>
  findings.find((other) => other !== finding && other.apis.has(api) && other.sources.some(({ name }) => finding.sources.some((own) => own.name === name)));

// The search's own record, with the APIs that later runs added.
function familyOf(finding) {
  const culprit = finding.family?.culprit || finding.table.rows[0].api;
  const tried = (finding.family?.members ?? []).map((member) => (finding.apis.has(member.api) ? { ...member, verdict: "affected" } : member));
  const added = [...finding.apis].filter((api) => api !== culprit && !tried.some((member) => member.api === api));
  const members = [...tried, ...added.map((api) => ({ api, verdict: "affected" }))];
  const total = (verdict) => {
    const listed = (from) => from.filter((member) => member.verdict === verdict).length;
    return Math.max(listed(members), listed(tried) + (finding.family?.unlisted?.[verdict] ?? 0));
  };
  return { culprit, members, total };
}

function familyMember({ api, verdict, similarity }, finding) {
  const elsewhere = !finding.apis.has(api) && verdict !== "unaffected" && findingOf(api, finding);
  const state = elsewhere ? "affected" : verdict;
  return html("li", {},
    html("span", { class: state ?? "quiet", "aria-hidden": true }, MARKS[state] ?? "·"),
    html("span", { class: "name" }, api),
    elsewhere ? findingLink(elsewhere, `fails otherwise: ${elsewhere.id}`) : html("span", { class: state ?? "quiet" }, state ?? "not in this finding"),
    similarity !== undefined && html("span", { title: `Similarity ${similarity.toFixed(2)}` }, bar(similarity, 1)));
}

function familyView(finding) {
  const { culprit, members, total } = familyOf(finding);
  const verdicts = Object.keys(MARKS);
  const listed = verdicts.flatMap((verdict) => members.filter((member) => member.verdict === verdict).slice(0, MOST_LISTED[verdict]));
  const tried = verdicts.reduce((sum, verdict) => sum + total(verdict), 0);
  const tally = `${count(tried, "sibling")}: ${verdicts.map((verdict) => `${total(verdict)} ${verdict}`).join(", ")}`;
  const root = { api: culprit, verdict: finding.apis.has(culprit) ? "affected" : undefined };
  return [
    html("ul", { id: "family" }, [root, ...listed].map((member) => familyMember(member, finding))),
    html("p", { id: "tally", class: "quiet" },
      tried ? `${tally}. ${listed.length < tried ? "The nearest of each are listed. " : ""}A bar shows the similarity to the first API.` : "No sibling has been tried."),
  ];
}

const STAGES = {
  dynamo: "Dynamo", meta: "Fake tensors", aot: "AOTAutograd", inductor: "Inductor", export: "torch.export",
  func: "Function transforms", graph: "TensorFlow graphs", xla: "XLA", tflite: "TFLite",
};
const OPEN = ["live", "regression", "known"];

// For each filter, the values that a finding has.
const FILTERS = {
  standing: (finding) => [finding.standing, ...(OPEN.includes(finding.standing) ? ["open"] : [])],
  kind: (finding) => [finding.kind],
  severity: (finding) => [finding.severity],
  reach: ({ table }) => [table.rows.some((row) => !row.private) ? "public APIs" : "private APIs only"],
  stage: (finding) => [STAGES[finding.stage] ?? "No transform"],
  release: ({ table }) => table.columns.filter((_, at) => table.rows.some((row) => row.cells[at] === "fails")),
  framework: (finding) => [finding.framework],
};
const DEFAULTS = { search: "", ...Object.fromEntries(Object.keys(FILTERS).map((key) => [key, ""])), standing: "open" };

// People write an operator in several ways.
const searchWords = (search) =>
  search.toLowerCase().split(/\s+/).filter(Boolean).map((word) => word.replace(/^f\./, "functional.").replace(/^(aten|prims)::(\w+).*/, "$2"));

// The keys of the filters that hide `finding`.
function hiders(finding, values) {
  const keys = Object.keys(FILTERS).filter((key) => values[key] && !FILTERS[key](finding).includes(values[key]));
  return searchWords(values.search).every((word) => finding.words.includes(word)) ? keys : [...keys, "search"];
}

function fillFilters() {
  for (const [key, valuesOf] of Object.entries(FILTERS)) {
    const values = new Set([DEFAULTS[key], ...findings.flatMap(valuesOf)].filter(Boolean));
    byId(key).append(...[...values].map((value) => html("option", {}, value)));
  }
}

// The address holds the view: `#runs`, or a finding's id and the filters that are not at their defaults.
function readAddress() {
  const [, id, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { id, values: { ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(query)) } };
}

function addressOf(id, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([key, value]) => value !== DEFAULTS[key])).toString();
  return `#${id}${query && `?${query}`}`;
}

// The fake's repositories, and GitHub's endpoints over them. A token is its account's login.
import { shaped } from "./openapi.js";

const WRITERS = ["maintainer", "bot"];
const MOST_CHARACTERS = 65536;
export const clock = { ahead: 0, now: () => Date.now() + 1000 * clock.ahead };
const now = () => `${new Date(clock.now()).toISOString().slice(0, 19)}Z`;
const user = (login) => shaped("simple-user", { login, type: login.endsWith("[bot]") ? "Bot" : "User" });

export class Refusal {
  constructor(status, message) {
    Object.assign(this, { status, message });
  }
}
const refuse = (status, message) => {
  throw new Refusal(status, message);
};

export const gists = {};
export const repositories = [];
const lists = () => Object.fromEntries("issues comments releases tags checks reactions pushes secrets".split(" ").map((name) => [name, []]));
// With `installation`, only that installation's token reads it. With `is_foreign`, the bot may not write there.
export const repository = (name) =>
  repositories.find((repo) => repo.name === name) ??
  repositories[repositories.push({ name, id: repositories.length, private: false, has_issues: true, has_cursors: true, ...lists() }) - 1];

export function addIssue(repo, login, { labels = [], ...fields }) {
  const number = repo.issues.length + 1;
  const html_url = `https://github.com/${repo.name}/${fields.pull_request ? "pull" : "issues"}/${number}`;
  const issue = { number, html_url, user: user(login), state: "open", body: null, comments: 0, created_at: now(), updated_at: now() };
  repo.issues.push({ ...issue, labels: labels.map((name) => ({ name })), ...fields });
  return repo.issues.at(-1);
}

function issueOf(repo, number) {
  const issue = repo.issues[number - 1] ?? refuse(404, "Not Found");
  return issue.deleted ? refuse(410, "This issue was deleted") : issue;
}

function checked(fields) {
  if ([...(fields.body ?? "")].length > MOST_CHARACTERS || fields.title?.length > 256) refuse(422, "Validation Failed");
  return fields;
}

const liveComments = (repo) => repo.comments.filter((comment) => !comment.deleted && !repo.issues[comment.number - 1].deleted);
const commentOf = (repo, id) => liveComments(repo).find((comment) => comment.id === +id) ?? refuse(404, "Not Found");
const asIssue = ({ timeline, pull, ...issue }) => shaped("issue", issue);
const asComment = (comment) => shaped("issue-comment", comment);

function updatedSince(items, query) {
  const recent = items.filter((item) => item.updated_at >= (query.get("since") ?? ""));
  return query.get("sort") === "updated" ? recent.sort((a, b) => (a.updated_at > b.updated_at) - (a.updated_at < b.updated_at)) : recent;
}

function search({ query }) {
  const words = query.get("q").split(/[ ()]+/).filter(Boolean);
  const terms = words.filter((word) => !word.includes(":") && word !== "OR");
  const texts = (repo, issue) =>
    words.includes("in:comments") ? liveComments(repo).filter((it) => it.number === issue.number).map((it) => it.body) : [issue.title];
  const matching = (repo) => repo.issues.filter((it) => !it.deleted && !it.pull_request && terms.some((term) => texts(repo, it).join().includes(term)));
  // An `OR` outside brackets escapes `repo:`.
  const isLoose = query.get("q").replace(/\(.*\)/, "").includes(" OR ");
  const found = (isLoose ? repositories : [repository(words[0].slice("repo:".length))]).flatMap(matching);
  const items = found.slice(0, 100).map((issue) => shaped("issue-search-result-item", { ...asIssue(issue), body: issue.body ?? "" }));
  return { total_count: found.length, incomplete_results: false, search_type: "lexical", items };
}

function addComment({ repo, login, sent }, number) {
  const issue = issueOf(repo, number);
  if (issue.locked && login !== "maintainer") refuse(403, "Unable to create comment because issue is locked.");
  const id = repo.comments.length + 1;
  const urls = { html_url: `${issue.html_url}#issuecomment-${id}`, issue_url: `https://api.github.com/repos/${repo.name}/issues/${number}` };
  repo.comments.push({ id, number: +number, user: user(login), created_at: now(), updated_at: now(), ...urls, ...checked(sent) });
  Object.assign(issue, { comments: issue.comments + 1, updated_at: now() });
  return asComment(repo.comments.at(-1));
}

function react({ repo, login, sent }, id) {
  const reaction = `${commentOf(repo, id).id} ${login} ${sent.content}`;
  if (!repo.reactions.includes(reaction)) repo.reactions.push(reaction);
  return shaped("reaction", sent);
}

function pull({ repo }, number) {
  const { title, body, pull: { base, head, pushed_at } = refuse(404, "Not Found") } = issueOf(repo, number);
  const least = shaped("pull-request", {});
  const side = (sha, ref) => ({ ...least.head, sha, ref, repo: shaped("repository", { full_name: repo.name, pushed_at }) });
  return { ...least, title, body, base: side(base, "main"), head: side(head, "fix") };
}

const installation = (id) => shaped("installation", { id });
const pushed = (repo, list, item) => (repo[list].push(item), item);

/** Method, path (under a repository unless it starts with a slash), and handler. A list is given with its shaper. */
export const endpoints = [
  ["GET", "/user", ({ login }) => (login.endsWith("[bot]") ? refuse(403, "Resource not accessible by integration") : shaped("public-user", { login }))],
  ["GET", "/search/issues", search],
  ["GET", "/gists/(\\w+)", (_, id) => ({ files: gists[id] ?? refuse(404, "Not Found") })],
  ["GET", "/app/installations", () => [[1, 2], installation]],
  ["POST", "/app/installations/(\\d+)/access_tokens", (_, id) => ({ token: `installation-${id}`, expires_at: "2999-01-01T00:00:00Z", permissions: {} })],
  ["GET", "installation", ({ repo }) => installation(repo.installation ?? refuse(404, "Not Found"))],
  ["GET", "", ({ repo }) => shaped("full-repository", { private: repo.private, has_issues: repo.has_issues })],
  ["GET", "issues", ({ repo, query }) => {
    const own = repo.issues.filter((issue) => !issue.deleted && [null, issue.user.login].includes(query.get("creator")));
    return [updatedSince(own, query), asIssue];
  }],
  ["POST", "issues", ({ repo, login, sent }) => (repo.has_issues ? asIssue(addIssue(repo, login, checked(sent))) : refuse(410, "Issues are disabled for this repo"))],
  ["GET", "issues/(\\d+)", ({ repo }, number) => asIssue(issueOf(repo, number))],
  ["PATCH", "issues/(\\d+)", ({ repo, sent }, number) => asIssue(Object.assign(issueOf(repo, number), checked(sent), { updated_at: now() }))],
  ["GET", "issues/(\\d+)/timeline", ({ repo }, number) => [issueOf(repo, number).timeline ?? [], (event) => shaped("state-change-issue-event", { ...event, performed_via_github_app: null })]],
  ["GET", "issues/comments", ({ repo, query }) => [updatedSince(liveComments(repo), query), asComment]],
  ["GET", "issues/(\\d+)/comments", ({ repo }, number) => [liveComments(repo).filter((it) => it.number === issueOf(repo, number).number), asComment]],
  ["POST", "issues/(\\d+)/comments", addComment],
  ["PATCH", "issues/comments/(\\d+)", ({ repo, sent }, id) => asComment(Object.assign(commentOf(repo, id), checked(sent), { updated_at: now() }))],
  ["POST", "issues/comments/(\\d+)/reactions", react],
  ["GET", "collaborators/([^/]+)/permission", (_, login) => {
    const permission = WRITERS.includes(login) ? "write" : "read";
    return { permission, role_name: permission, user: null };
  }],
  ["GET", "pulls/(\\d+)", pull],
  ["GET", "actions/secrets", ({ repo }) => ({ total_count: repo.secrets.length, secrets: repo.secrets.map((name) => shaped("actions-secret", { name })) })],
  ["GET", "(?:actions/organization-|environments/[^/]+/)secrets", () => ({ total_count: 0, secrets: [] })],
  ["GET", "activity", ({ repo }) => [repo.pushes, (push) => shaped("activity", push)]],
  ["GET", "releases", ({ repo }) => [repo.releases, (release) => release]],
  ["GET", "releases/tags/(.+)", ({ repo }, tag) => repo.releases.find((it) => it.tag_name === tag) ?? refuse(404, "Not Found")],
  ["GET", "git/matching-refs/tags/v", ({ repo }) => [repo.tags, ([name, sha]) => shaped("git-ref", { ref: `refs/tags/${name}`, object: { type: "commit", sha, url: "" } })]],
  ["GET", "compare/(\\w+)\\.\\.\\.\\w+", ({ repo }, base) => shaped("commit-comparison", { merge_base_commit: shaped("commit", { sha: repo.merge_base ?? base }) })],
  ["POST", "releases", ({ repo, sent }) => pushed(repo, "releases", shaped("release", { ...sent, published_at: now() }))],
  ["GET", "commits/(\\w+)/check-runs", ({ repo }) => ({ total_count: repo.checks.length, check_runs: repo.checks })],
  ["POST", "check-runs", ({ repo, sent }) =>
    pushed(repo, "checks", shaped("check-run", { ...sent, output: { ...shaped("check-run", {}).output, ...sent.output } }))],
];

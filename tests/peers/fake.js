// GitHubs that fail on request, on loopback. It starts one at once and one for each line of its standard input,
// prints their addresses, and ends with that input. They share the description, which takes seconds to load.
// Paths under /_ steer it; all other traffic is checked against GitHub's OpenAPI description.
import { createHash, generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { shaped, violations, webhook, webhookViolations } from "./openapi.js";

async function start(number) {
  // Under another name the module is loaded anew, with no repositories.
  const { Refusal, addIssue, clock, endpoints, gists, repositories, repository } = await import(`./world.js?${number}`);
  const faults = [];
  const invalid = [];
  const traffic = [];
  let countdown = null;

  const controls = {
    // {request: a pattern, times, status, message, headers, carried_out, silent, hangs_up}
    fault: (fault) => faults.push({ times: 1, ...fault }),
    // Ends all faults, and gives those that have struck.
    calm: () => faults.splice(0).filter((fault) => fault.has_struck),
    clock: (ahead) => (clock.ahead = ahead),
    key: () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }),
    asset: ({ repo, fields }) => repository(repo).releases[0].assets.push(shaped("release-asset", fields)),
    // The requests since the last time.
    traffic: () => traffic.splice(0),
    violations: () => invalid,
    // Answers once so many more requests have been carried out.
    after: (requests) => new Promise((done) => (countdown = { requests, done })),
    release: () => countdown?.done(),
    gist: ({ id, files }) => (gists[id] = files),
    look: ({ repo }) => repository(repo),
    set: ({ repo, issue, comment, fields }) => {
      const { issues, comments } = repository(repo);
      return Object.assign(issue ? issues[issue - 1] : comment ? comments[comment - 1] : repository(repo), fields);
    },
    issue: ({ repo, fields }) => addIssue(repository(repo), "stranger", fields),
    // `count` issues in turn from `issues`, `per_second` of them with each time.
    fill: ({ repo, issues, count, per_second }) => {
      for (let at = 0; at < count; at++) {
        const updated_at = `${new Date(1.6e12 + 1000 * Math.floor(at / per_second)).toISOString().slice(0, 19)}Z`;
        addIssue(repository(repo), "stranger", { ...issues[at % issues.length], updated_at });
      }
    },
    webhook: ({ name, fields }) => {
      const payload = webhook(name, fields);
      invalid.push(...webhookViolations(name, payload));
      return payload;
    },
  };

  // Links name a repository by its number. Those of an issue list may also hold a cursor.
  function page(url, repo, [all, shape]) {
    const size = Math.min(100, +(url.searchParams.get("per_page") ?? 30));
    const [number, after] = [+(url.searchParams.get("page") ?? 1), url.searchParams.get("after")];
    if (number >= 100 && !after) throw new Refusal(422, "Pagination with the page parameter is not supported for large datasets");
    const cursor = (issue) => `${issue.updated_at}_${`${issue.number}`.padStart(9, "0")}`;
    const items = after ? all.filter((issue) => cursor(issue) > after) : all.slice((number - 1) * size);
    const next = new URL(url);
    next.pathname = `/api/v3${repo ? url.pathname.replace(`/repos/${repo.name}`, `/repositories/${repo.id}`) : url.pathname}`;
    next.searchParams.set("page", number + 1);
    if (items.length > size && repo?.has_cursors && url.pathname.endsWith("/issues")) next.searchParams.set("after", cursor(items[size - 1]));
    return { status: 200, headers: items.length > size ? { link: `<${next}>; rel="next"` } : {}, body: items.slice(0, size).map(shape) };
  }

  function carryOut(method, url, login, sent) {
    if (login === "expired" || (!login && method !== "GET")) throw new Refusal(401, "Bad credentials");
    const [, name, rest = ""] = url.pathname.match(/^\/repos\/([^/]+\/[^/]+)(?:\/(.*))?$/) ?? [];
    const repo = name && repository(name);
    if (repo?.installation && login.startsWith("installation-") && login !== `installation-${repo.installation}`) throw new Refusal(404, "Not Found");
    if (repo?.is_foreign && login === "bot" && method !== "GET") throw new Refusal(403, "Resource not accessible by integration");
    for (const [verb, path, handle] of endpoints) {
      const found = verb === method && (name ? rest : url.pathname).match(`^${path}$`);
      if (!found) continue;
      const body = handle({ repo, login, sent, query: url.searchParams }, ...found.slice(1));
      return Array.isArray(body) ? page(url, repo, body) : { status: method === "POST" ? 201 : 200, headers: {}, body };
    }
    throw new Refusal(404, "Not Found");
  }

  function answer({ method, headers }, url, sent) {
    let result;
    try {
      result = carryOut(method, url, headers.authorization?.split(" ")[1] ?? "", sent);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      result = { status: error.status, headers: {}, body: { message: error.message } };
    }
    // The description has no word of cursors.
    url.searchParams.delete("after");
    invalid.push(...violations(method, url, sent, result.status, result.body).map((fault) => `${method} ${url.pathname}: ${fault}`));
    const etag = `W/"${createHash("sha1").update(JSON.stringify(result.body)).digest("hex")}"`;
    return headers["if-none-match"] === etag ? { status: 304 } : { ...result, headers: { ...result.headers, etag } };
  }

  const server = createServer(async (request, response) => {
    // As on an Enterprise server, the API is under a path.
    const url = new URL(request.url, `http://${request.headers.host}`);
    url.pathname = url.pathname.replace(/^\/api\/v3/, "").replace(/^\/repositories\/(\d+)/, (_, id) => `/repos/${repositories[id].name}`);
    const sent = await json(request).catch(() => undefined);
    if (url.pathname.startsWith("/_")) return response.end(JSON.stringify((await controls[url.pathname.slice(2)](sent)) ?? null));
    if (url.pathname.startsWith("/raw/")) return response.end(request.headers.authorization ? "" : gists[url.pathname.slice(5)]);
    if (!sent && request.method !== "GET") return response.destroy();
    const line = `${request.method} ${url.pathname}`;
    const fault = faults.find((fault) => fault.times > 0 && line.match(fault.request));
    if (fault) Object.assign(fault, { times: fault.times - 1, has_struck: true });
    const real = fault && !fault.carried_out ? null : answer(request, url, sent);
    const { status = 500, headers, body } = fault ? { ...fault, body: { message: fault.message ?? "Trouble" } } : real;
    traffic.push({ request: line, status, at: clock.now(), has_landed: real?.status < 300, login: request.headers.authorization?.split(" ")[1] });
    if (countdown && --countdown.requests <= 0) countdown.done();
    if (fault?.hangs_up) response.destroy();
    else if (!fault?.silent) response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/api/v3`));
}

let count = 0;
await start(count);
for await (const _ of createInterface(process.stdin)) await start(++count);
process.exit();

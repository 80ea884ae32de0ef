// GitHubs that fail on request, on loopback. It starts one at once and one for each line of its standard input,
// prints their addresses, and ends with that input. They share the description, which takes seconds to load.
// Paths under /_ steer it; all other traffic is checked against GitHub's OpenAPI description.
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { violations, webhook, webhookViolations } from "./openapi.js";

async function start(number) {
  // Under another name the module is loaded anew, with no repositories.
  const { Refusal, addIssue, endpoints, gists, repository } = await import(`./world.js?${number}`);
  const faults = [];
  const invalid = [];
  const traffic = [];
  let countdown = null;

  const controls = {
    // {request: a pattern, times, status, message, headers, carried_out, silent}
    fault: (fault) => faults.push({ times: 1, ...fault }),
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

  function page(url, [items, shape]) {
    const size = Math.min(100, +(url.searchParams.get("per_page") ?? 30));
    const number = +(url.searchParams.get("page") ?? 1);
    if (number >= 100) throw new Refusal(422, "Pagination with the page parameter is not supported for large datasets");
    const next = new URL(url);
    next.searchParams.set("page", number + 1);
    const headers = items.length > number * size ? { link: `<${next}>; rel="next"` } : {};
    return { status: 200, headers, body: items.slice((number - 1) * size, number * size).map(shape) };
  }

  function carryOut(method, url, login, sent) {
    if (login === "expired" || (!login && method !== "GET")) throw new Refusal(401, "Bad credentials");
    const [, name, rest = ""] = url.pathname.match(/^\/repos\/([^/]+\/[^/]+)(?:\/(.*))?$/) ?? [];
    for (const [verb, path, handle] of endpoints) {
      const found = verb === method && (name ? rest : url.pathname).match(`^${path}$`);
      if (!found) continue;
      const body = handle({ repo: name && repository(name), login, sent, query: url.searchParams }, ...found.slice(1));
      return Array.isArray(body) ? page(url, body) : { status: method === "POST" ? 201 : 200, headers: {}, body };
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
    invalid.push(...violations(method, url, sent, result.status, result.body).map((fault) => `${method} ${url.pathname}: ${fault}`));
    const etag = `W/"${createHash("sha1").update(JSON.stringify(result.body)).digest("hex")}"`;
    return headers["if-none-match"] === etag ? { status: 304 } : { ...result, headers: { ...result.headers, etag } };
  }

  const server = createServer(async (request, response) => {
    // As on an Enterprise server, the API is under a path.
    const url = new URL(request.url.replace(/^\/api\/v3/, ""), `http://${request.headers.host}`);
    const sent = await json(request).catch(() => undefined);
    if (url.pathname.startsWith("/_")) return response.end(JSON.stringify((await controls[url.pathname.slice(2)](sent)) ?? null));
    if (!sent && request.method !== "GET") return response.destroy();
    const line = `${request.method} ${url.pathname}`;
    const fault = faults.find((fault) => fault.times > 0 && line.match(fault.request));
    if (fault) fault.times--;
    const real = fault && !fault.carried_out ? null : answer(request, url, sent);
    const { status = 500, headers, body } = fault ? { ...fault, body: { message: fault.message ?? "Trouble" } } : real;
    traffic.push({ request: line, status, at: Date.now() });
    if (countdown && --countdown.requests <= 0) countdown.done();
    if (!fault?.silent) response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/api/v3`));
}

let count = 0;
await start(count);
for await (const _ of createInterface(process.stdin)) await start(++count);
process.exit();

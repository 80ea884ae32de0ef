// The independent emulator, on loopback. It prints its address, writes an App's key to the file that it is
// given, and ends with its standard input.
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { createEmulator } from "emulate";

const port = await new Promise((done) => {
  const probe = createServer().listen(0, "127.0.0.1", () => {
    const free = probe.address().port;
    probe.close(() => done(free));
  });
});
const logins = ["maintainer", "stranger"];
const permissions = { checks: "write", contents: "read", issues: "write", metadata: "read", pull_requests: "write" };
const installations = [{ installation_id: 1, account: "maintainer", repository_selection: "all" }];
const github = await createEmulator({
  service: "github",
  port,
  baseUrl: `http://127.0.0.1:${port}`,
  seed: {
    tokens: Object.fromEntries(logins.map((login) => [login, { login, scopes: ["repo", "user"] }])),
    github: {
      users: logins.map((login) => ({ login })),
      repos: ["torch", "bugs"].map((name) => ({ owner: "maintainer", name, auto_init: true })),
      apps: [{ app_id: 7, slug: "kinfuzz", name: "kinfuzz", permissions, installations }],
    },
  },
});
writeFileSync(process.argv[2], github.generatedSecrets[0].value);
console.log(github.url);
process.stdin.resume().on("end", () => process.exit());

// The library refuses to run on an Enterprise server.
process.env.GITHUB_SERVER_URL = "http://github.localhost";
const client = require("@actions/artifact").default;

const { INPUT_NAME: name, INPUT_PATTERN: pattern, INPUT_PATH: path } = process.env;
client.listArtifacts().then(async ({ artifacts }) => {
  const wanted = artifacts.filter((it) => (name ? it.name === name : it.name.startsWith(pattern.replace("*", ""))));
  if (name && !wanted.length) throw new Error(`no artifact ${name}`);
  for (const it of wanted) await client.downloadArtifact(it.id, { path: name ? path : `${path}/${it.name}` });
});

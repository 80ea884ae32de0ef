// The library refuses to run on an Enterprise server.
process.env.GITHUB_SERVER_URL = "http://github.localhost";
const client = require("@actions/artifact").default;
const { readdirSync } = require("node:fs");

const { INPUT_NAME: name, INPUT_PATH: path } = process.env;
const files = readdirSync(path, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
client.uploadArtifact(name, files.map((file) => `${file.parentPath}/${file.name}`), path);

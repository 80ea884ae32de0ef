// GitHub's OpenAPI description, as a judge of traffic and a source of well-formed objects.
import { readFileSync } from "node:fs";
import Ajv from "ajv";

const file = new URL("node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
const description = JSON.parse(readFileSync(file));
const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
const validators = new Map();

const resolved = (node) => (node?.$ref ? node.$ref.split("/").slice(1).reduce((at, key) => at[key], description) : node);

// With references filled in, and OpenAPI's `nullable` as JSON Schema says it.
function plain(node) {
  if (Array.isArray(node)) return node.map(plain);
  if (!node || typeof node !== "object") return node;
  const { nullable, example, discriminator, ...rest } = resolved(node);
  const schema = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, plain(value)]));
  return nullable === true ? { anyOf: [{ type: "null" }, schema] } : schema;
}

function fault(schema, value) {
  if (!validators.has(schema)) validators.set(schema, ajv.compile(plain(schema)));
  const validate = validators.get(schema);
  return validate(value) ? [] : [ajv.errorsText(validate.errors)];
}

function least(node) {
  const schema = resolved(node);
  if (schema.nullable) return null;
  if (schema.format === "date-time") return "2020-01-01T00:00:00Z";
  if (schema.enum) return schema.enum[0];
  if (schema.allOf) return Object.assign({}, ...schema.allOf.map(least));
  if (schema.oneOf ?? schema.anyOf) return least((schema.oneOf ?? schema.anyOf)[0]);
  const object = () => Object.fromEntries((schema.required ?? []).map((key) => [key, least(schema.properties[key])]));
  return { string: "", integer: 1, number: 1, boolean: false, array: [] }[schema.type] ?? object();
}

const skeletons = {};
/** An object of the named schema, with `fields` over the least that it requires. */
export const shaped = (name, fields) => ({ ...(skeletons[name] ??= least(description.components.schemas[name])), ...fields });

// A fixed part wins over a parameter, as in `issues/comments`.
const routes = Object.keys(description.paths)
  .sort((a, b) => a.split("{").length - b.split("{").length)
  .map((path) => [new RegExp(`^${path.replace("matching-refs/{ref}", "matching-refs/.+").replace(/\{[^}]+\}/g, "[^/]+")}$`), description.paths[path]]);

/** What in one exchange the description does not allow. */
export function violations(method, url, sent, status, answer) {
  const operation = routes.find(([pattern]) => pattern.test(url.pathname))?.[1][method.toLowerCase()];
  if (!operation) return ["no such operation"];
  const faults = [];
  for (const [name, text] of url.searchParams) {
    const parameter = (operation.parameters ?? []).map(resolved).find((known) => known.name === name);
    const value = parameter?.schema.type === "integer" ? Number(text) : text;
    faults.push(...(parameter ? fault(parameter.schema, value) : [`no parameter ${name}`]));
  }
  const json = (part) => resolved(part)?.content?.["application/json"]?.schema;
  if (sent) faults.push(...fault(json(operation.requestBody), sent));
  if (status < 300) faults.push(...(operation.responses[status] ? fault(json(operation.responses[status]), answer) : [`status ${status}`]));
  return faults;
}

export const webhookViolations = (name, payload) =>
  fault(description["x-webhooks"][name].post.requestBody.content["application/json"].schema, payload);

/** The least payload of a webhook, with `fields` merged into its parts. */
export function webhook(name, fields) {
  const payload = least(description["x-webhooks"][name].post.requestBody.content["application/json"].schema);
  for (const [key, part] of Object.entries(fields)) payload[key] = { ...payload[key], ...part };
  return payload;
}

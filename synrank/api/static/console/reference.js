// Renders openapi.json as the /docs page.

import { createElement } from "./dom.js";

const spec = await (await fetch("openapi.json")).json();
const getSchemaName = (schema) => schema.$ref?.split("/").pop();

function renderType(schema = {}) {
  if (schema.$ref) return createElement("a", { href: `#${getSchemaName(schema)}` }, getSchemaName(schema));
  if (schema.anyOf) return schema.anyOf.map((variant, position) => [position > 0 && " | ", renderType(variant)]);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.type === "array") return ["[", renderType(schema.items), "]"];
  if (schema.additionalProperties) return ["{name: ", renderType(schema.additionalProperties), "}"];
  return schema.type ?? "any";
}

function renderFields({ properties, required = [] }) {
  const renderFieldRow = ([name, field]) => createElement("tr", {},
    createElement("th", {}, createElement("code", {}, name), required.includes(name) && " *"),
    createElement("td", {}, renderType(field)),
    createElement("td", {}, field.description, field.default != null && createElement("span", { class: "muted" }, ` Default: ${JSON.stringify(field.default)}`)));
  return createElement("table", { class: "fields" }, Object.entries(properties).map(renderFieldRow));
}

function renderOperation(path, method, { summary, parameters, requestBody, responses }) {
  const bodySchema = requestBody?.content["application/json"]?.schema;
  const responseSchema = responses[200].content?.["application/json"].schema;
  const queryParameters = parameters.filter((parameter) => parameter.in === "query").map((parameter) => parameter.name);
  return createElement("details", { class: "operation" },
    createElement("summary", {}, createElement("code", {}, createElement("b", {}, method.toUpperCase()), " ", path), createElement("span", { class: "muted" }, summary)),
    queryParameters.length > 0 && createElement("p", {}, `Query string, as in the POST body: ${queryParameters.join(", ")}`),
    bodySchema && (bodySchema.$ref ? renderFields(spec.components.schemas[getSchemaName(bodySchema)]) : createElement("p", {}, "Body: ", renderType(bodySchema))),
    createElement("p", {}, "Reply: ", renderType(responseSchema)));
}

document.querySelector("main").append(
  createElement("h1", {}, "HTTP API"),
  createElement("p", { class: "muted" }, "If the service has keys, send one as “Authorization: Bearer KEY”. A * marks a required field."),
  ...Object.entries(spec.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, definition]) => renderOperation(path, method, definition))),
  createElement("h1", {}, "Schemas"),
  ...Object.entries(spec.components.schemas).map(([name, schema]) => createElement("section", { id: name, class: "schema" }, createElement("h2", {}, name), renderFields(schema))),
);

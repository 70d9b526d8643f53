import { ResourceNotFoundError } from "@modelcontextprotocol/server";
import { PNG } from "./content.js";

const FIXED = [
  { uri: "test://static-text", mimeType: "text/plain", text: "Fixed text" },
  { uri: "test://static-binary", mimeType: "image/png", blob: PNG },
  { uri: "test://watched-resource", mimeType: "text/plain", text: "Never changes" },
];

export const resources = FIXED.map(({ uri, mimeType }) => ({ uri, mimeType, name: uri, description: uri }));
export const resourceTemplates = [{ uriTemplate: "test://template/{id}/data", name: "record" }];

export function read(uri) {
  const id = uri.match(/^test:\/\/template\/([^/]+)\/data$/)?.[1];
  if (id) return { uri, mimeType: "application/json", text: JSON.stringify({ id }) };
  const fixed = FIXED.find((resource) => resource.uri === uri);
  if (!fixed) throw new ResourceNotFoundError(uri);
  return fixed;
}

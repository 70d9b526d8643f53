// Small builders for the values that the scenarios expect.

/** One grey pixel. */
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";
/** Two samples of silence. */
const WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA==";

export const image = { type: "image", mimeType: "image/png", data: PNG };
export const audio = { type: "audio", mimeType: "audio/wav", data: WAV };

export const text = (text) => ({ type: "text", text });
export const embedded = (uri, text) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text } });
export const fromUser = (content) => ({ role: "user", content });
export const says = (words) => ({ content: [text(words)] });

export const form = (message, properties) => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties, required: Object.keys(properties) } },
});
export const sample = (prompt) => ({
  method: "sampling/createMessage",
  params: { messages: [fromUser(text(prompt))], maxTokens: 100 },
});
export const roots = { method: "roots/list", params: {} };

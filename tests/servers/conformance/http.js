// The HTTP side that the servers built on the TypeScript SDK have in common.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

/** Serves on a free loopback port, and prints the URL. */
export function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1", () => {
    console.log(`listening on http://127.0.0.1:${server.address().port}/mcp`);
  });
}

/** A fetch handler that gives each session its own server and its own `Transport`. */
export function withSessions(Transport, makeServer) {
  const sessions = new Map();
  return async (request) => {
    const id = request.headers.get("mcp-session-id");
    if (id !== null) {
      return sessions.get(id)?.handleRequest(request) ?? new Response("no such session", { status: 404 });
    }
    const transport = new Transport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => sessions.set(opened, transport),
      onsessionclosed: (closed) => sessions.delete(closed),
    });
    await makeServer().connect(transport);
    return transport.handleRequest(request);
  };
}
